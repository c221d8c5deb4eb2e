"""Venues and their settings."""

import time

import sqlalchemy as sa

from footpath.gateway.venues.hidden_names import HiddenNames
from footpath.shared.domain.places import Places
from footpath.shared.errors import NotFoundError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import ResultKind, Venue
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.storage.database import Database, Row, new_id
from footpath.shared.storage.tables import parts, venues


def no_such_venue(name: str) -> NotFoundError:
    return NotFoundError(f"There is no venue {name!r}. Create it with PUT /v1/venues/{name}.")


def find_venue(database: Database, name: str) -> Row:
    if venue := database.first(venues.select().where(venues.c.name == name)):
        return venue
    raise no_such_venue(name)


def this(venue_id: str) -> sa.Update:
    """An update of one venue."""
    return venues.update().where(venues.c.id == venue_id)


def lock_venue(connection: sa.Connection, venue_id: str) -> Row:
    """The venue as it is now. Others who change it wait until the transaction ends."""
    query = venues.select().where(venues.c.id == venue_id).with_for_update(key_share=True)
    if venue := connection.execute(query).first():
        return venue
    raise NotFoundError("The venue was deleted.")


def take_numbers(connection: sa.Connection, venue_id: str, counter: str, count: int) -> range:
    """The next numbers of a counter. The venue is locked, so they become visible in order."""
    taking = this(venue_id).values({counter: venues.c[counter] + count})
    last = connection.execute(taking.returning(venues.c[counter])).scalar_one()
    return range(last - count + 1, last + 1)


def stored_sightings(venue_id: str) -> sa.Select:
    """A query for their number."""
    total = sa.func.coalesce(sa.func.sum(parts.c.rows), 0)
    return sa.select(total).where(parts.c.venue_id == venue_id, parts.c.kind == "sightings")


def settings_of(venue: Row) -> VenueSettings:
    return VenueSettings.model_validate(venue.settings)


def places_of(runtime: Runtime, venue: Row) -> Places | None:
    return venue.places_key and Places.model_validate_json(runtime.store.get(venue.places_key))


def hidden_names(runtime: Runtime, venue: Row) -> HiddenNames:
    return HiddenNames(places_of(runtime, venue))


def withheld_results(venue: Row) -> list[ResultKind]:
    marks: dict[ResultKind, int] = {
        "findings": venue.findings_withheld_to,
        "predictions": venue.predictions_withheld_to,
    }
    return [
        kind for kind, mark in marks.items() if venue.result_job_id and mark > venue.analysed_part
    ]


def create_venue(database: Database, name: str) -> bool:
    """Whether the venue is new."""
    row = {"id": new_id(), "name": name, "settings": {}, "created_at": time.time()}
    return bool(database.write(database.insert(venues).values(row).on_conflict_do_nothing()))


def describe_venue(runtime: Runtime, venue: Row) -> Venue:
    settings = settings_of(venue)
    if settings.patterns.named:
        settings = hidden_names(runtime, venue).strip_settings(settings)
    return Venue(
        name=venue.name,
        settings=settings,
        places=venue.places and venue.places["places"],
        customers=venue.people and venue.people["customers"],
        sightings=runtime.database.all(stored_sightings(venue.id))[0][0],
        model_version=venue.result_job_id,
        withheld=withheld_results(venue),
    )


def list_venues(runtime: Runtime, only: str | None) -> list[Venue]:
    query = venues.select().where(*[venues.c.name == only] if only else []).order_by(venues.c.name)
    return [describe_venue(runtime, venue) for venue in runtime.database.all(query)]
