"""Erasing a person or a venue."""

import polars as pl
import sqlalchemy as sa

from footpath.gateway.jobs.queue import active_analyses
from footpath.gateway.people.records import NO_SUCH_CUSTOMER, editing_people, pseudonym_of
from footpath.gateway.predictions.records import remove_customers
from footpath.gateway.predictions.withholding import withhold
from footpath.gateway.sightings.purges import erased_people, record_purge
from footpath.gateway.sightings.pushes import flush_pushes
from footpath.gateway.upkeep.sweep import sweep_venue
from footpath.gateway.venues.records import lock_venue
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.sightings import read_stays
from footpath.shared.errors import InputError, NotFoundError
from footpath.shared.reading.cells import tidy, without_placeholders
from footpath.shared.runtime import Runtime
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs, keys, venues

# The models of these methods are made of customers' own counts or paths.
_KEEP_EXAMPLES = ("svm", "fuzzy-knn")


def erase(runtime: Runtime, venue: Row, *, customer_id: str | None = None, device: str = "") -> str:
    """Erase a customer, or a device and the customer who owns it. Returns their pseudonym."""
    with editing_people(runtime, venue.id) as edit:
        if customer_id is None:
            who = _pseudonym_of_device(runtime, venue, device)
        else:
            who = pseudonym_of(runtime, venue, customer_id, edit.people)
        hashes = _one_person(who, edit.people, edit.former)
        is_listed = who in edit.people["visitor"] or who in edit.former["visitor"]
        is_known = is_listed or who in erased_people(edit.connection, venue.id)
        if customer_id is not None and not is_known and customer_id != f"v{who:016x}":
            raise NotFoundError(NO_SUCH_CUSTOMER)
        record_purge(edit.connection, venue.id, "person", hashes)
        _withhold_what_they_shaped(runtime, edit.connection, edit.venue, hashes)
        named = pl.col("device", "visitor").is_in(hashes.implode()).fill_null(False)
        theirs = pl.any_horizontal(named)
        ids = {*edit.people.filter(theirs)["customer_id"], *as_text(hashes)}
        remove_customers(edit.connection, venue.id, list(ids))
        if is_listed or len(hashes) > 1:
            edit.people, edit.former = edit.people.filter(~theirs), edit.former.filter(~theirs)
    flush_pushes(runtime, venue.id)
    sweep_venue(runtime, venue.id)
    runtime.database.forget_deleted()
    return f"v{who:016x}"


def _pseudonym_of_device(runtime: Runtime, venue: Row, device: str) -> int:
    written = pl.select(without_placeholders(tidy(pl.lit(device)))).to_series()
    if written.item() is None:
        raise InputError("device: this is a blank or a placeholder, so nobody was erased.")
    return runtime.pseudonyms(venue.id).devices(written).item()


def _one_person(who: int, people: pl.DataFrame, former: pl.DataFrame) -> pl.Series:
    """The pseudonyms of a customer's or a device's ids and devices, past ones too.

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
    """The pseudonyms, and those that share a row with one of them."""
    rows = links.select("device", "visitor")
    rows = rows.filter(pl.any_horizontal(pl.all().is_in(pseudonyms.implode())))
    return pl.concat([pseudonyms, *rows]).drop_nulls().unique()


def _withhold_what_they_shaped(
    runtime: Runtime, connection: sa.Connection, venue: Row, pseudonyms: pl.Series
) -> None:
    """Findings count the person. Predictions are withheld too if the model keeps examples."""
    running = active_analyses(venue.id)
    theirs = pl.col("visitor").is_in(pseudonyms.implode())
    if connection.scalar(running) or read_stays(runtime.store, connection, venue.id, theirs).height:
        current = (jobs.c.id == venue.result_job_id) | jobs.c.id.in_(running)
        method = jobs.c.spec[("settings", "model", "method")].as_string()
        exposed = sa.select(jobs.c.id).where(current, method.in_(_KEEP_EXAMPLES))
        withhold(connection, venue, predictions=bool(connection.scalar(exposed)))


def delete_venue(runtime: Runtime, venue: Row) -> None:
    with runtime.database.transaction() as connection:
        lock_venue(connection, venue.id)
        # A later venue of the same name must not be open to them.
        connection.execute(keys.delete().filter_by(venue=venue.name))
        connection.execute(venues.delete().filter_by(id=venue.id))
    runtime.store.delete_folder(venue.id)
    runtime.database.forget_deleted()
