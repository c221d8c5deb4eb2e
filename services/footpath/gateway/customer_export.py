"""Showing a customer all that is held on them."""

import datetime as dt
from typing import Any

import polars as pl

from footpath.gateway.people import NO_SUCH_CUSTOMER, former_links, people_of, pseudonym_of
from footpath.gateway.results.customers import histories_of
from footpath.gateway.results.feed import look_up_many
from footpath.gateway.results.published import reading_results
from footpath.gateway.storage.pushes import flush_pushes
from footpath.gateway.venues import places_of
from footpath.shared.database import Row
from footpath.shared.errors import NotFoundError
from footpath.shared.pseudonyms import as_text
from footpath.shared.runtime import Runtime
from footpath.shared.schemas import CustomerExport
from footpath.shared.sightings import read_sightings
from footpath.shared.stays import SECOND_US, STATED, attribute_names


def _moment(time_us: int | None, is_local: bool = False) -> str | None:
    if time_us is None:
        return None
    epoch = dt.datetime(1970, 1, 1, tzinfo=None if is_local else dt.UTC)
    return (epoch + dt.timedelta(microseconds=time_us)).isoformat()


def _sightings(runtime: Runtime, venue: Row, devices: pl.Series) -> list[dict[str, Any]]:
    flush_pushes(runtime, venue.id)
    heard = read_sightings(runtime, venue.id, pl.col("device").is_in(devices.implode()))
    sensor = pl.col("sensor").cast(pl.String)
    if places := places_of(runtime, venue):
        sensors = heard["sensor"].unique().cast(pl.String)
        private = sensors.filter(places.hides(sensors.to_list()))
        sensor = pl.when(~sensor.is_in(private.implode())).then(sensor)
    heard = heard.with_columns(as_text(heard["device"]), sensor).sort("time_us")
    return [
        {
            "device": row["device"],
            "sensor": row["sensor"],
            "time": _moment(row["time_us"], row["time_is_local"]),
            "end": _moment(row["end_us"], row["end_is_local"]),
            "dwell_seconds": row["dwell_us"] and row["dwell_us"] / SECOND_US,
            "rssi": row["rssi"],
        }
        for row in heard.iter_rows(named=True)
    ]


def _stays(runtime: Runtime, venue: Row, customer_id: str) -> list[dict[str, Any]]:
    history = histories_of(runtime.database, venue.id, [customer_id])["history"]
    with reading_results(runtime, venue.id) as published:
        names, stays = published.spec.places.names, published.stays_in(history)
    return [
        {"place": names[place], "start": _moment(start_us), "end": _moment(end_us)}
        for _, place, start_us, end_us in stays.rows()
    ]


def export_customer(runtime: Runtime, venue: Row, customer_id: str) -> CustomerExport:
    rows = people_of(runtime, venue).filter(customer_id=customer_id).collect()
    found = look_up_many(runtime.database, venue, [customer_id])
    who = pl.Series([pseudonym_of(runtime, venue, customer_id, rows)], dtype=pl.UInt64)
    former = former_links(runtime, venue).filter(pl.col("visitor").is_in(who.implode()))
    if rows.is_empty() and former.is_empty() and found.missing:
        raise NotFoundError(NO_SUCH_CUSTOMER)
    # A device that is now someone else's is not theirs to see.
    unowned = former.lazy().join(people_of(runtime, venue), "device", "anti").collect()
    devices = pl.concat([rows["device"].drop_nulls(), unowned["device"]])
    devices = devices if rows.height or former.height else who
    return CustomerExport(
        customer_id=customer_id,
        pseudonym=as_text(who).item(),
        devices=as_text(devices).to_list(),
        stated={name: rows[STATED + name][0] for name in attribute_names(rows) if rows.height},
        answer=found.items[0] if found.items else None,
        stays=_stays(runtime, venue, customer_id) if found.items else [],
        sightings=_sightings(runtime, venue, devices),
    )
