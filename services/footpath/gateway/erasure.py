"""Erasing a person or a venue."""

import polars as pl

from footpath.gateway.jobs import active_analyses, reanalyse
from footpath.gateway.people import NO_SUCH_CUSTOMER, editing_people, pseudonym_of
from footpath.gateway.results.customers import remove_customers
from footpath.gateway.storage.purges import erased_people, record_purge
from footpath.gateway.storage.pushes import flush_pushes
from footpath.gateway.storage.sweep import sweep_venue
from footpath.gateway.venues import lock_venue
from footpath.shared.database import Row
from footpath.shared.errors import NotFoundError
from footpath.shared.pseudonyms import as_text
from footpath.shared.runtime import Runtime
from footpath.shared.tables import jobs, keys, venues

_KEEP_EXAMPLES = ("svm", "fuzzy-knn")


def erase(runtime: Runtime, venue: Row, *, customer_id: str | None = None, device: str = "") -> str:
    """Erase a customer, or a device and the customer who owns it. Returns their pseudonym."""
    with editing_people(runtime, venue.id) as edit:
        if customer_id is None:
            who = runtime.pseudonyms(venue.id).devices(pl.Series([device.strip()])).item()
        else:
            who = pseudonym_of(runtime, venue, customer_id, edit.people)
        named = pl.any_horizontal(pl.col("device", "visitor").eq_missing(pl.lit(who, pl.UInt64)))
        theirs = pl.col("visitor").is_in(edit.people.filter(named)["visitor"].implode())
        rows = edit.people.filter(theirs)
        is_known = rows.height or who in erased_people(edit.connection, venue.id)
        if customer_id is not None and not is_known and customer_id != f"v{who:016x}":
            raise NotFoundError(NO_SUCH_CUSTOMER)
        hashes = pl.concat(
            [pl.Series([who], dtype=pl.UInt64), rows["visitor"], rows["device"].drop_nulls()]
        )
        record_purge(edit.connection, venue.id, "person", hashes)
        remove_customers(edit.connection, venue.id, list({*rows["customer_id"], *as_text(hashes)}))
        edit.people = edit.people.filter(~theirs) if rows.height else edit.people
    flush_pushes(runtime, venue.id)
    sweep_venue(runtime, venue.id)
    _retire_model(runtime, venue)
    runtime.database.forget_deleted()
    return f"v{who:016x}"


def _retire_model(runtime: Runtime, venue: Row) -> None:
    """Some methods' models are made of customers' own counts or paths."""
    with runtime.database.transaction() as connection:
        venue = lock_venue(connection, venue.id)
        current = (jobs.c.id == venue.result_job_id) | jobs.c.id.in_(active_analyses(venue.id))
        method = jobs.c.spec[("settings", "model", "method")].as_string()
        if connection.execute(jobs.select().where(current, method.in_(_KEEP_EXAMPLES))).first():
            reanalyse(connection, venue)


def delete_venue(runtime: Runtime, venue: Row) -> None:
    with runtime.database.transaction() as connection:
        lock_venue(connection, venue.id)
        # A later venue of the same name must not be open to them.
        connection.execute(keys.delete().filter_by(venue=venue.name))
        connection.execute(venues.delete().filter_by(id=venue.id))
    runtime.store.delete_folder(venue.id)
    runtime.database.forget_deleted()
