"""Vendors' live pushes: checked, pseudonymised and stored before they are acknowledged."""

import hashlib
import hmac
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from footpath.gateway.sightings.pushes import PUSHED_COLUMNS
from footpath.gateway.sightings.tables import feeds, pushes
from footpath.gateway.venues.tables import venues
from footpath.shared.domain.identifiers import has_local_bit
from footpath.shared.errors import InputError, NotFoundError, UnauthorizedError
from footpath.shared.reading.cells import without_placeholders
from footpath.shared.reading.feeds import Sighting, as_cells, read_payload
from footpath.shared.reading.json_lines import parse_json
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import FeedSettings, PushReceipt, Vendor
from footpath.shared.sighting_files.ids import read_logins
from footpath.shared.storage.database import Database, Row, new_id

MAX_PUSH_BYTES = 32 << 20
# None stands for a sighting that cannot be read.
Push = list[Sighting | None]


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
    """Return the feed. No key is needed here, so the refusal hides whether the venue exists."""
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
    """Return a push's payload, if the push knows the feed's secret."""
    payload = parse_json(body)
    if payload is None and feed.vendor == "meraki":
        raise InputError("The body is not JSON.")
    if not _is_genuine(feed, body, payload, headers):
        raise UnauthorizedError("The push does not carry this feed's secret or signature.")
    return payload


def read_push(feed: Row, payload: Any) -> Push:
    return [
        sighting
        for one in (payload if isinstance(payload, list) else [payload])
        for sighting in read_payload(feed.vendor, one, time.time())
    ]


def store_pushes(runtime: Runtime, feed: Row, batch: Sequence[Push]) -> list[PushReceipt]:
    """Pseudonymise and store some pushes to one feed, in one write."""
    numbers = pl.Series([number for number, push in enumerate(batch) for _ in push], dtype=pl.Int64)
    cells = as_cells([sighting for push in batch for sighting in push]).with_columns(
        without_placeholders(pl.col("device")), push=numbers
    )
    pseudonyms = runtime.pseudonyms(feed.venue_id)
    is_in_order = (pl.col("end") >= pl.col("time")).fill_null(True)
    readable = cells.drop_nulls(["device", "time"]).filter(is_in_order)
    looks_random = has_local_bit(pl.col("device")) & pl.col("may_be_wifi")
    has_logins = readable["login"].count()
    readable = readable.with_columns(
        device=pseudonyms.devices(readable["device"]),
        login=read_logins(readable["login"], pseudonyms) if has_logins else None,
        random=pl.col("randomized") | looks_random,
        time_us=pl.col("time").dt.epoch("us"),
        end_us=pl.col("end").dt.epoch("us"),
    )
    if cells.height:
        row = {"id": new_id(), "venue_id": feed.venue_id, "vendor": feed.vendor}
        rows, unreadable = readable.select(PUSHED_COLUMNS).rows(), cells.height - readable.height
        runtime.database.write(pushes.insert().values(**row, rows=rows, unreadable=unreadable))
    stored = Counter(readable["push"])
    return [
        PushReceipt(sightings=stored[number], unreadable=len(push) - stored[number])
        for number, push in enumerate(batch)
    ]
