"""Showing a customer all that is held on them."""

import datetime as dt
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl
import sqlalchemy as sa

from footpath.gateway.people.records import (
    NO_SUCH_CUSTOMER,
    former_links,
    people_of,
    pseudonym_of,
    stored_people,
)
from footpath.gateway.predictions.feed import look_up_many
from footpath.gateway.predictions.published import reading_results
from footpath.gateway.sightings.pushes import flush_pushes
from footpath.gateway.venues.records import places_of
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.sightings import read_sightings, read_stays
from footpath.shared.domain.stays import SECOND_US, STATED, attribute_names
from footpath.shared.errors import NotFoundError, WithheldError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import CustomerExport, CustomerRecord
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import customers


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


def _stays(
    runtime: Runtime, venue: Row, customer_id: str, pseudonyms: pl.Series
) -> list[dict[str, Any]]:
    """Someone who left the list has no history, but stays are published under their pseudonyms."""
    if not venue.result_job_id:
        return []
    with reading_results(runtime, venue.id, None) as published:
        packed = sa.select(customers.c.history).filter_by(
            venue_id=venue.id, customer_id=customer_id
        )
        if history := published.connection.scalar(packed):
            stays = published.stays_in(pl.Series([history]))
        else:
            theirs = pl.col("visitor").is_in(pseudonyms.implode()) & published.may_be_shown
            stays = read_stays(runtime.store, published.connection, venue.id, theirs)
        names = published.spec.places.names
    return [
        {"place": names[place], "start": _moment(start_us), "end": _moment(end_us)}
        for start_us, end_us, place in sorted(stays.select("start_us", "end_us", "place").rows())
    ]


@dataclass
class Person:
    pseudonym: pl.Series
    devices: pl.Series
    # Their rows of the people file. There are none if they have left it, or never were in it.
    rows: pl.DataFrame


def _find_person(runtime: Runtime, venue: Row, customer_id: str) -> Person:
    rows = stored_people(runtime, venue, pl.col("customer_id") == customer_id)
    who = pl.Series([pseudonym_of(runtime, venue, customer_id, rows)], dtype=pl.UInt64)
    former = former_links(runtime, venue).filter(pl.col("visitor").is_in(who.implode()))
    if rows.is_empty() and former.is_empty():
        served = customers.select().filter_by(venue_id=venue.id, customer_id=customer_id)
        if not runtime.database.first(served.filter_by(deleted_at=None)):
            raise NotFoundError(NO_SUCH_CUSTOMER)
        return Person(who, who, rows)
    # A device that is now someone else's is not theirs to see.
    unowned = former.lazy().join(people_of(runtime, venue), "device", "anti").collect()
    return Person(who, pl.concat([rows["device"].drop_nulls(), unowned["device"]]), rows)


def describe_record(runtime: Runtime, venue: Row, customer_id: str) -> CustomerRecord:
    person = _find_person(runtime, venue, customer_id)
    return CustomerRecord(
        customer_id=customer_id, listed=person.rows.height > 0, devices=len(person.devices)
    )


def export_customer(runtime: Runtime, venue: Row, customer_id: str) -> CustomerExport:
    person, answers = _find_person(runtime, venue, customer_id), []
    with suppress(WithheldError):
        answers = look_up_many(runtime.database, venue, [customer_id]).items
    rows = person.rows
    return CustomerExport(
        customer_id=customer_id,
        pseudonym=as_text(person.pseudonym).item(),
        devices=as_text(person.devices).to_list(),
        stated={name: rows[STATED + name][0] for name in attribute_names(rows) if rows.height},
        answer=answers[0] if answers else None,
        stays=_stays(runtime, venue, customer_id, pl.concat([person.pseudonym, person.devices])),
        sightings=_sightings(runtime, venue, person.devices),
    )
