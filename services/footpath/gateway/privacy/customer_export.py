"""Showing a customer all that is held on them."""

import datetime as dt
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from footpath.gateway.people.records import NO_SUCH_CUSTOMER, former_links, listed_id, pseudonym_of
from footpath.gateway.predictions.feed import look_up_many
from footpath.gateway.predictions.tables import customers
from footpath.gateway.privacy.logins import read_login_ties
from footpath.gateway.sightings.parts import read_sightings_of
from footpath.gateway.sightings.pushes import flush_pushes
from footpath.gateway.stays.query import StayReader
from footpath.gateway.venues.records import places_of
from footpath.shared.domain.clock import SECOND_US
from footpath.shared.domain.people import read_owners, read_people
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.stays import STATED, attribute_names
from footpath.shared.errors import NotFoundError, NotReadyError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import CustomerExport, CustomerRecord
from footpath.shared.storage.database import Row

_KEY = ("device", "is_login")


@dataclass
class Person:
    pseudonym: pl.Series
    devices: pl.Series
    logins: pl.Series
    # Their rows of the people file. There are none if they have left it, or never were in it.
    rows: pl.DataFrame


def _moment(time_us: int | None, is_local: bool = False) -> str | None:
    if time_us is None:
        return None
    epoch = dt.datetime(1970, 1, 1, tzinfo=None if is_local else dt.UTC)
    return (epoch + dt.timedelta(microseconds=time_us)).isoformat()


def _sightings(runtime: Runtime, venue: Row, person: Person) -> list[dict[str, Any]]:
    heard = read_sightings_of(runtime, venue.id, pl.concat([person.devices, person.logins]))
    # Another customer's device stays theirs, whoever logs in on it.
    listed = read_owners(runtime.store, venue.people_key)["device"]
    others = listed.filter(~listed.is_in(pl.concat([person.devices, person.logins]).implode()))
    heard = heard.filter(~pl.col("device").is_in(others.implode()))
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


def _stays(runtime: Runtime, venue: Row, pseudonyms: pl.Series) -> list[dict[str, Any]]:
    reader = StayReader.open(runtime, venue.id)
    names = dict(zip(reader.places.ids, reader.places.names, strict=True))
    stays = reader.read(pl.col("visitor").is_in(pseudonyms.implode())).sort("start_us")
    return [
        {"place": names[place_id], "start": _moment(start_us), "end": _moment(end_us)}
        for place_id, start_us, end_us in stays.select("place_id", "start_us", "end_us").rows()
    ]


def _find_person(runtime: Runtime, venue: Row, customer_id: str) -> Person:
    rows = read_people(runtime.store, venue.people_key, pl.col("customer_id") == customer_id)
    who = pl.Series([pseudonym_of(runtime, venue, customer_id, rows)], dtype=pl.UInt64)
    former = former_links(runtime, venue).filter(pl.col("visitor").is_in(who.implode()))
    if rows.is_empty() and former.is_empty():
        served = customers.select().filter_by(venue_id=venue.id, customer_id=customer_id)
        if not runtime.database.first(served.filter_by(deleted_at=None)):
            raise NotFoundError(NO_SUCH_CUSTOMER)
    listed = read_owners(runtime.store, venue.people_key)
    flush_pushes(runtime, venue.id)
    with runtime.database.snapshot() as connection:
        ties = read_login_ties(runtime, connection, venue.id, listed["device"])
    # A device that is now someone else's is not theirs to see.
    owned = pl.concat([rows.select(_KEY), former.join(listed, "device", "anti").select(_KEY)])
    logins = owned.filter("is_login")["device"]
    keys = owned["device"].drop_nulls()
    if rows.is_empty() and former.is_empty():
        # An unlisted visitor is a device, or a login.
        keys, logins = who, who.filter(who.is_in(ties.personal.implode()))
    theirs = ties.complete(keys).sort()
    is_login = theirs.is_in(logins.implode())
    return Person(who, theirs.filter(~is_login), theirs.filter(is_login), rows)


def describe_record(runtime: Runtime, venue: Row, customer_id: str) -> CustomerRecord:
    customer_id = listed_id(runtime, venue, customer_id)
    person = _find_person(runtime, venue, customer_id)
    return CustomerRecord(
        customer_id=customer_id, listed=person.rows.height > 0, devices=len(person.devices)
    )


def export_customer(runtime: Runtime, venue: Row, customer_id: str) -> CustomerExport:
    customer_id = listed_id(runtime, venue, customer_id)
    person, served = _find_person(runtime, venue, customer_id), []
    with suppress(NotReadyError):
        served = look_up_many(runtime.database, venue, [customer_id]).items
    rows = person.rows
    return CustomerExport(
        customer_id=customer_id,
        pseudonym=as_text(person.pseudonym).item(),
        devices=as_text(person.devices).to_list(),
        logins=as_text(person.logins).to_list(),
        stated={name: rows[STATED + name][0] for name in attribute_names(rows) if rows.height},
        answer=served[0] if served else None,
        # Once they have left the list, their stays are those of their devices and logins.
        stays=_stays(runtime, venue, pl.concat([person.pseudonym, person.devices, person.logins])),
        sightings=_sightings(runtime, venue, person),
    )
