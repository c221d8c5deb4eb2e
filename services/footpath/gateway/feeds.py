"""Vendors' live pushes: checked, pseudonymised and stored before they are acknowledged."""

import hashlib
import hmac
import time
from collections.abc import Mapping
from typing import Any

import polars as pl

from footpath.shared.database import Database, Row, new_id
from footpath.shared.errors import InputError, NotFoundError, UnauthorizedError
from footpath.shared.feeds import read_payload
from footpath.shared.identifiers import has_local_bit
from footpath.shared.reading.cells import without_placeholders
from footpath.shared.reading.json_tables import parse_json
from footpath.shared.runtime import Runtime
from footpath.shared.schemas import FeedSettings, PushReceipt, Vendor
from footpath.shared.tables import feeds, pushes, venues

MAX_PUSH_BYTES = 32 << 20


def configure_feed(database: Database, venue: Row, vendor: Vendor, settings: FeedSettings) -> None:
    insert = database.insert(feeds).values(
        venue_id=venue.id, vendor=vendor, **settings.model_dump()
    )
    database.write(
        insert.on_conflict_do_update(
            index_elements=["venue_id", "vendor"], set_=settings.model_dump()
        )
    )


def remove_feed(database: Database, venue: Row, vendor: Vendor) -> None:
    if not database.write(feeds.delete().filter_by(venue_id=venue.id, vendor=vendor)):
        raise NotFoundError(f"The venue has no {vendor} feed.")


def find_feed(database: Database, venue: str, vendor: Vendor) -> Row:
    """The same refusal whether or not the venue exists, since no key is needed here."""
    query = feeds.select().filter_by(vendor=vendor).join(venues).where(venues.c.name == venue)
    if feed := database.first(query):
        return feed
    raise UnauthorizedError("This feed is not set up. An admin gives it a secret with PUT.")


def _is_genuine(feed: Row, body: bytes, payload: Any, headers: Mapping[str, str]) -> bool:
    expected = feed.secret
    if feed.vendor == "meraki":
        given = payload.get("secret") if isinstance(payload, dict) else None
    elif feed.vendor == "mist":
        given = headers.get("x-mist-signature-v2", "").lower()
        expected = hmac.new(feed.secret.encode(), body, hashlib.sha256).hexdigest()
    else:
        given = headers.get("authorization", "").removeprefix("Bearer ")
    return isinstance(given, str) and hmac.compare_digest(
        given.encode(errors="replace"), expected.encode()
    )


def check_push(feed: Row, body: bytes, headers: Mapping[str, str]) -> Any:
    """The payload of a push that knows the feed's secret."""
    payload = parse_json(body)
    if payload is None and feed.vendor == "meraki":
        raise InputError("The body is not JSON.")
    if not _is_genuine(feed, body, payload, headers):
        raise UnauthorizedError("The push does not carry this feed's secret or signature.")
    return payload


def accept_push(runtime: Runtime, feed: Row, payload: Any) -> PushReceipt:
    found = [
        sighting
        for one in (payload if isinstance(payload, list) else [payload])
        for sighting in read_payload(feed.vendor, one, time.time())
    ]
    readable = [sighting for sighting in found if sighting]
    written = pl.Series([sighting.device for sighting in readable], dtype=pl.String)
    ids = pl.select(without_placeholders(pl.lit(written))).to_series()
    devices = runtime.pseudonyms(feed.venue_id).devices(ids)
    local_bits = pl.select(has_local_bit(pl.lit(ids))).to_series()
    rows = []
    for seen, device, local_bit in zip(readable, devices, local_bits, strict=True):
        if device is not None:
            is_random = seen.randomized or (local_bit and seen.may_be_wifi)
            time_us = round(seen.time * 1e6)
            rows.append((device, is_random, seen.sensor, time_us, seen.rssi, seen.trigger))
    receipt = PushReceipt(sightings=len(rows), unreadable=len(found) - len(rows))
    if found:
        row = {"id": new_id(), "venue_id": feed.venue_id, "vendor": feed.vendor, "rows": rows}
        runtime.database.write(pushes.insert().values(**row, unreadable=receipt.unreadable))
    return receipt
