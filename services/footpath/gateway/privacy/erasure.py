"""Erasing a person or a venue."""

import polars as pl
import sqlalchemy as sa
from fastapi.concurrency import run_in_threadpool

from footpath.gateway.access.tables import keys
from footpath.gateway.jobs.queue import active_jobs
from footpath.gateway.people.records import (
    NO_SUCH_CUSTOMER,
    editing_people,
    listed_id,
    pseudonym_of,
)
from footpath.gateway.predictions.records import remove_customers
from footpath.gateway.predictions.withholding import withhold
from footpath.gateway.privacy.logins import read_login_ties
from footpath.gateway.sightings.purges import erased_people, record_purge, wait_for_purges
from footpath.gateway.sightings.pushes import flush_pushes
from footpath.gateway.stays.query import StayReader
from footpath.gateway.upkeep.sweep import sweep_venue
from footpath.gateway.venues.records import lock_venue
from footpath.gateway.venues.tables import venues
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.errors import InputError, NotFoundError
from footpath.shared.reading.cells import as_login, tidy, without_placeholders
from footpath.shared.runtime import Runtime
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs

# The models of these methods are made of customers' own counts or paths.
_KEEP_EXAMPLES = ("svm", "fuzzy-knn")


def erase(
    runtime: Runtime,
    venue: Row,
    *,
    customer_id: str | None = None,
    device: str | None = None,
    login: str | None = None,
) -> str:
    """Erase a customer, or a device or login and whoever it belongs to. Return their pseudonym."""
    flush_pushes(runtime, venue.id)
    with editing_people(runtime, venue.id) as edit:
        ties = read_login_ties(runtime, edit.connection, venue.id, edit.people["device"])
        if customer_id is not None:
            customer_id = listed_id(runtime, edit.venue, customer_id)
            who = pseudonym_of(runtime, venue, customer_id, edit.people)
        else:
            who = _pseudonym_of_key(runtime, venue, device, login)
        if who in ties.shared:
            raise InputError("login: many devices share this one, so nobody was erased.")
        hashes = ties.complete(_one_person(ties.login_of(who), edit.people, edit.former))
        is_listed = who in edit.people["visitor"] or who in edit.former["visitor"]
        is_known = is_listed or who in erased_people(edit.connection, venue.id)
        if customer_id is not None and not is_known and customer_id != f"v{who:016x}":
            raise NotFoundError(NO_SUCH_CUSTOMER)
        _withhold_what_they_shaped(runtime, edit.connection, edit.venue, hashes)
        record_purge(edit.connection, venue.id, "person", hashes)
        named = pl.col("device", "visitor").is_in(hashes.implode()).fill_null(False)
        theirs = pl.any_horizontal(named)
        ids = {*edit.people.filter(theirs)["customer_id"], *as_text(hashes)}
        remove_customers(edit.connection, venue.id, list(ids))
        if is_listed or len(hashes) > 1:
            edit.people, edit.former = edit.people.filter(~theirs), edit.former.filter(~theirs)
    # Pushes that came meanwhile may be theirs.
    flush_pushes(runtime, venue.id)
    return f"v{who:016x}"


async def finish_erasure(runtime: Runtime, venue: Row) -> None:
    """Wait a while for the stored sightings and stays to go, then delete what is left over."""
    await wait_for_purges(runtime, venue.id)
    await run_in_threadpool(sweep_venue, runtime, venue.id)
    await run_in_threadpool(runtime.database.forget_deleted)


def _pseudonym_of_key(runtime: Runtime, venue: Row, device: str | None, login: str | None) -> int:
    pseudonyms = runtime.pseudonyms(venue.id)
    if device is not None:
        found = pseudonyms.devices(
            pl.select(without_placeholders(tidy(pl.lit(device)))).to_series()
        )
    else:
        found = pseudonyms.logins(pl.select(as_login(tidy(pl.lit(login)))).to_series())
    if found.item() is None:
        field = "login" if device is None else "device"
        raise InputError(f"{field}: this is a blank or a placeholder, so nobody was erased.")
    return found.item()


def _one_person(who: int, people: pl.DataFrame, former: pl.DataFrame) -> pl.Series:
    """Return the pseudonyms of a person's ids, devices and listed logins, past ones too.

    A past link is not followed to a device or an id that is now someone else's.
    """
    own = _linked(_linked(pl.Series([who], dtype=pl.UInt64), people), people)
    current = pl.concat([people["visitor"], people["device"].drop_nulls()]).implode()
    # The second turn goes from a device that has left the list, by its owner, to their others.
    for _ in range(1 if who in people["visitor"] or who in people["device"] else 2):
        past = _linked(own, former)
        own = pl.concat([own, past.filter(~past.is_in(current))]).unique()
    return own


def _linked(pseudonyms: pl.Series, links: pl.DataFrame) -> pl.Series:
    """Return the pseudonyms, and those that share a row with one of them."""
    rows = links.select("device", "visitor")
    rows = rows.filter(pl.any_horizontal(pl.all().is_in(pseudonyms.implode())))
    return pl.concat([pseudonyms, *rows]).drop_nulls().unique()


def _withhold_what_they_shaped(
    runtime: Runtime, connection: sa.Connection, venue: Row, pseudonyms: pl.Series
) -> None:
    """Withhold findings that count the person, and predictions if the model keeps examples."""
    running = active_jobs(venue.id, "analysis")
    if connection.scalar(running) or _may_be_in_results(runtime, connection, venue, pseudonyms):
        current = (jobs.c.id == venue.result_job_id) | jobs.c.id.in_(running)
        method = jobs.c.spec[("settings", "model", "method")].as_string()
        exposed = sa.select(jobs.c.id).where(current, method.in_(_KEEP_EXAMPLES))
        withhold(connection, venue, predictions=bool(connection.scalar(exposed)))


def _may_be_in_results(
    runtime: Runtime, connection: sa.Connection, venue: Row, pseudonyms: pl.Series
) -> bool:
    if not venue.result_job_id or not venue.stays_input:
        return bool(venue.result_job_id)
    theirs = pl.col("visitor").is_in(pseudonyms.implode())
    return StayReader(runtime, connection, venue.id).read(theirs).height > 0


def delete_venue(runtime: Runtime, venue: Row) -> None:
    with runtime.database.transaction() as connection:
        lock_venue(connection, venue.id)
        # A later venue of the same name must not be open to them.
        connection.execute(keys.delete().filter_by(venue=venue.name))
        connection.execute(venues.delete().filter_by(id=venue.id))
    runtime.store.delete_folder(venue.id)
    runtime.database.forget_deleted()
