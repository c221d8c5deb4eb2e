"""Erasing a person or a venue, and showing a customer all that is held on them."""

import datetime as dt
import re

import polars as pl

from footpath.gateway.feeds import flush_pushes
from footpath.gateway.people import editing_people, people_of
from footpath.gateway.results.customers import histories_of, remove_customers
from footpath.gateway.results.feed import look_up_many
from footpath.gateway.results.published import reading_results
from footpath.gateway.storage.purges import erased_people, record_purge
from footpath.gateway.storage.sweep import sweep_venue
from footpath.gateway.venues import lock_venue, places_of
from footpath.shared.database import Row
from footpath.shared.errors import NotFoundError
from footpath.shared.histories import unpack
from footpath.shared.pseudonyms import as_text
from footpath.shared.runtime import Runtime
from footpath.shared.schemas import CustomerExport
from footpath.shared.sightings import read_sightings
from footpath.shared.stays import STATED, attribute_names
from footpath.shared.tables import keys, venues

_NO_SUCH_CUSTOMER = "There is no such customer."


def _pseudonym(runtime: Runtime, venue: Row, customer_id: str, people: pl.DataFrame) -> int:
    """Someone who is not enrolled has their device's pseudonym for an id."""
    if (
        re.fullmatch("v[0-9a-f]{16}", customer_id)
        and not (people["customer_id"] == customer_id).any()
    ):
        return int(customer_id[1:], 16)
    return runtime.pseudonyms(venue.id).customers(pl.Series([customer_id])).item()


def erase(runtime: Runtime, venue: Row, *, customer_id: str | None = None, device: str = "") -> str:
    """Erase a customer, or a device and the customer who owns it. Returns their pseudonym."""
    with editing_people(runtime, venue.id) as edit:
        if customer_id is None:
            who = runtime.pseudonyms(venue.id).devices(pl.Series([device.strip()])).item()
        else:
            who = _pseudonym(runtime, venue, customer_id, edit.people)
        named = pl.any_horizontal(pl.col("device", "visitor").eq_missing(pl.lit(who, pl.UInt64)))
        theirs = pl.col("visitor").is_in(edit.people.filter(named)["visitor"].implode())
        rows = edit.people.filter(theirs)
        is_known = rows.height or who in erased_people(edit.connection, venue.id)
        if customer_id is not None and not is_known and customer_id != f"v{who:016x}":
            raise NotFoundError(_NO_SUCH_CUSTOMER)
        hashes = pl.concat(
            [pl.Series([who], dtype=pl.UInt64), rows["visitor"], rows["device"].drop_nulls()]
        )
        record_purge(edit.connection, venue.id, "person", hashes)
        remove_customers(edit.connection, venue.id, list({*rows["customer_id"], *as_text(hashes)}))
        edit.people = edit.people.filter(~theirs) if rows.height else edit.people
    flush_pushes(runtime, venue.id)
    sweep_venue(runtime, venue.id)
    runtime.database.forget_deleted()
    return f"v{who:016x}"


def delete_venue(runtime: Runtime, venue: Row) -> None:
    with runtime.database.transaction() as connection:
        lock_venue(connection, venue.id)
        # A later venue of the same name must not be open to them.
        connection.execute(keys.delete().filter_by(venue=venue.name))
        connection.execute(venues.delete().filter_by(id=venue.id))
    runtime.store.delete_folder(venue.id)
    runtime.database.forget_deleted()


def _moment(time_us: int | None, is_local: bool = False) -> str | None:
    if time_us is None:
        return None
    return (
        dt.datetime(1970, 1, 1, tzinfo=None if is_local else dt.UTC)
        + dt.timedelta(microseconds=time_us)
    ).isoformat()


def export_customer(runtime: Runtime, venue: Row, customer_id: str) -> CustomerExport:
    rows = people_of(runtime, venue).filter(customer_id=customer_id).collect()
    found = look_up_many(runtime.database, venue, [customer_id])
    if rows.is_empty() and found.missing:
        raise NotFoundError(_NO_SUCH_CUSTOMER)
    who = pl.Series([_pseudonym(runtime, venue, customer_id, rows)], dtype=pl.UInt64)
    devices = rows["device"].drop_nulls() if rows.height else who
    flush_pushes(runtime, venue.id)
    heard = read_sightings(runtime, venue.id, pl.col("device").is_in(devices.implode())).sort(
        "time_us"
    )
    if places := places_of(runtime, venue):
        sensors = heard["sensor"].unique().cast(pl.String).to_list()
        private = [
            s
            for s, at in zip(sensors, places.locate(sensors), strict=True)
            if at >= 0 and places.is_sensitive[at]
        ]
        heard = heard.with_columns(
            pl.when(~pl.col("sensor").cast(pl.String).is_in(private)).then("sensor")
        )
    stays = []
    if found.items:
        with reading_results(runtime, venue.id) as published:
            names = published.spec.places.names
        history = histories_of(runtime.database, venue.id, [customer_id])["history"].to_list()
        stays = [
            {"place": names[p], "start": _moment(a), "end": _moment(b)}
            for _, p, a, b in unpack(history).rows()
        ]
    return CustomerExport(
        customer_id=customer_id,
        pseudonym=as_text(who).item(),
        devices=as_text(devices).to_list(),
        stated={name: rows[STATED + name][0] for name in attribute_names(rows) if rows.height},
        answer=found.items[0] if found.items else None,
        stays=stays,
        sightings=[
            {
                "device": f"v{row['device']:016x}",
                "sensor": row["sensor"],
                "time": _moment(row["time_us"], row["time_is_local"]),
                "end": _moment(row["end_us"], row["end_is_local"]),
                "dwell_seconds": row["dwell_us"] and row["dwell_us"] / 1e6,
                "rssi": row["rssi"],
            }
            for row in heard.iter_rows(named=True)
        ],
    )
