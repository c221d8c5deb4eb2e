"""Finding, locking and updating a venue's row."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from footpath.gateway.venues.hidden_names import HiddenNames
from footpath.gateway.venues.tables import venues
from footpath.gateway.web.signals import coordinator_woken
from footpath.shared.domain.places import Places
from footpath.shared.errors import NotFoundError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import ResultKind
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.storage.database import Database, Row, new_id

# A burst of uploads is caught up with once, unless it lasts longer than this.
_LONGEST_BURST_SECONDS = 30


def no_such_venue(name: str) -> NotFoundError:
    return NotFoundError(f"There is no venue {name!r}. Create it with PUT /v1/venues/{name}.")


def create_venue(database: Database, name: str) -> bool:
    """Create the venue unless it exists, and return whether it is new."""
    row = {"id": new_id(), "name": name, "settings": {}, "created_at": time.time()}
    return bool(database.write(database.insert(venues).values(row).on_conflict_do_nothing()))


def find_venue(database: Database, name: str) -> Row:
    if venue := database.first(venues.select().where(venues.c.name == name)):
        return venue
    raise no_such_venue(name)


def read_venue(connection: sa.Connection, venue_id: str, *, lock: bool = False) -> Row:
    query = venues.select().where(venues.c.id == venue_id)
    if venue := connection.execute(
        query.with_for_update(key_share=True) if lock else query
    ).first():
        return venue
    raise NotFoundError("The venue was deleted.")


def lock_venue(connection: sa.Connection, venue_id: str) -> Row:
    """Return the venue as it is now. Others who lock it wait until the transaction ends."""
    return read_venue(connection, venue_id, lock=True)


@contextmanager
def changing_venue(database: Database, venue_id: str) -> Iterator[tuple[sa.Connection, Row]]:
    """Yield a transaction and the locked venue. Afterwards, wake the coordinator to act on it."""
    with database.transaction() as connection:
        yield connection, lock_venue(connection, venue_id)
    coordinator_woken.set()


def update_venue(venue_id: str) -> sa.Update:
    return venues.update().where(venues.c.id == venue_id)


def take_numbers(connection: sa.Connection, venue_id: str, counter: str, count: int) -> range:
    """Return a counter's next numbers. The venue is locked, so they become visible in order."""
    taking = update_venue(venue_id).values({counter: venues.c[counter] + count})
    last = connection.execute(taking.returning(venues.c[counter])).scalar_one()
    return range(last - count + 1, last + 1)


def note_input(connection: sa.Connection, venue_id: str, *, more_may_follow: bool = False) -> int:
    """Number a change to the locked venue's inputs, so that stays and predictions catch up."""
    now = time.time()
    soon = sa.func.coalesce(venues.c.catch_up_by, now + _LONGEST_BURST_SECONDS)
    noting = update_venue(venue_id).values(
        last_input=venues.c.last_input + 1, catch_up_by=soon if more_may_follow else now
    )
    return connection.execute(noting.returning(venues.c.last_input)).scalar_one()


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
        kind for kind, mark in marks.items() if venue.result_job_id and mark > venue.analysed_input
    ]
