"""Sightings in the payloads of Cisco Meraki, Juniper Mist and reelyActive (raddec)."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from footpath.shared.domain.sightings import ENTER, EXIT, MAX_ID_LENGTH
from footpath.shared.errors import InputError
from footpath.shared.reading.cells import parse_numbers
from footpath.shared.reading.layouts import MIST_SESSIONS
from footpath.shared.reading.times import TimeRules, read_times
from footpath.shared.schemas.api import Vendor

_RADDEC_MAC, _RADDEC_RANDOM_BLE, _RADDEC_DISAPPEARANCE = 2, 3, 4
_LONGEST_VALUE = 64
_MERAKI_BLUETOOTH = ("bluetoothdevicesseen", "bluetooth", "ble")


class Sighting(NamedTuple):
    """A sighting in a payload. Its times and its signal are still text."""

    device: str
    sensor: str
    time: str
    rssi: str
    randomized: bool = False
    trigger: int | None = None
    # Only in a Wi-Fi address does the locally administered bit mean that it is random.
    may_be_wifi: bool = True
    # What to add to a positive signal to make it dBm.
    floor_dbm: int = 0
    end: str | None = None
    login: str | None = None
    sensor_alias: str | None = None


_COLUMNS = pl.Schema(
    zip(
        Sighting._fields,
        (str, str, str, str, bool, pl.Int8, bool, pl.Int8, str, str, str),
        strict=True,
    )
)
# None stands for a sighting that cannot be read.
Found = Iterator[Sighting | None]


def as_cells(found: Sequence[Sighting | None]) -> pl.DataFrame:
    """Return a row for each sighting, with its times and signal read. None gives nulls."""
    blank = (None,) * len(_COLUMNS)
    cells = pl.DataFrame([sighting or blank for sighting in found], _COLUMNS, orient="row")
    # Vendors write UTC, with or without saying so.
    time, end = (
        read_times(cells[name], TimeRules("ymd"))["us"].cast(pl.Datetime("us", "UTC"))
        for name in ("time", "end")
    )
    rssi = pl.lit(parse_numbers(cells["rssi"]))
    in_dbm = pl.when(rssi > 0).then(rssi + pl.col("floor_dbm")).otherwise(rssi).clip(-999, 999)
    return cells.drop("floor_dbm").with_columns(
        time=time, end=end, rssi=cells.select(in_dbm).to_series().cast(pl.Float32)
    )


def _sighting(device: Any, sensor: Any, time: Any, rssi: Any, **more: Any) -> Sighting | None:
    device, sensor = _as_id(device), _as_id(sensor)
    if device is None or sensor is None or time is None:
        return None
    return Sighting(device, sensor, _as_text(time), _as_text(rssi), **more)


def _as_id(value: Any) -> str | None:
    is_sound = (
        isinstance(value, str) and len(value.strip()) <= MAX_ID_LENGTH and value.isprintable()
    )
    return value.strip() or None if is_sound else None


def _as_text(value: Any) -> str:
    text = str(value)[:_LONGEST_VALUE] if isinstance(value, str | int | float) else ""
    return text if text.isascii() else ""


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _tables(value: Any) -> list[dict[str, Any]]:
    return [_table(item) for item in value] if isinstance(value, list) else []


def _meraki(payload: dict[str, Any], _: float | None) -> Found:
    is_bluetooth = str(payload.get("type")).lower() in _MERAKI_BLUETOOTH
    for sighting in _meraki_observations(payload):
        if sighting and is_bluetooth:
            # Rotating addresses start with the bits 00 or 01. The post does not say which of
            # those are public, so all count as random.
            may_rotate = bool(re.match("[0-7]", sighting.device))
            sighting = sighting._replace(randomized=may_rotate, may_be_wifi=False)
        yield sighting


def _meraki_observations(payload: dict[str, Any]) -> Found:
    data, version = _table(payload.get("data")), str(payload.get("version")).partition(".")[0]
    if version not in ("2", "3") or not isinstance(data.get("observations"), list):
        raise InputError("This is not a post of the Meraki Scanning API, version 2 or 3.")
    for seen in _tables(data["observations"]):
        device = seen.get("clientMac")
        if version == "2":
            # Wi-Fi signals are given as decibels over a floor of -95 dBm.
            time = seen.get("seenEpoch") or seen.get("seenTime")
            yield _sighting(device, data.get("apMac"), time, seen.get("rssi"), floor_dbm=-95)
            continue
        heard = [
            _sighting(device, record.get("apMac"), location.get("time"), record.get("rssi"))
            for location in _tables(seen.get("locations"))
            for record in _tables(location.get("rssiRecords"))
        ]
        yield from heard
        record = _table(seen.get("latestRecord"))
        latest = _sighting(device, *map(record.get, ("nearestApMac", "time", "nearestApRssi")))
        if not heard or (latest and not any(one and one[:3] == latest[:3] for one in heard)):
            yield latest


def _mist(payload: dict[str, Any], _: float | None) -> Found:
    if not isinstance(payload.get("events"), list):
        raise InputError("This is not a Mist webhook: it has no list of events.")
    if payload.get("topic") == "client-sessions":
        yield from map(_mist_session, _tables(payload["events"]))
    # One webhook may carry other topics too, such as its own test ping.
    for event in _tables(payload["events"]) if payload.get("topic") == "zone" else ():
        device = event.get("mac") or event.get("id") or event.get("asset_id")
        trigger = {"enter": ENTER, "exit": EXIT}.get(str(event.get("trigger")))
        zone, time, is_tag = (
            event.get("zone_id"),
            event.get("timestamp"),
            event.get("type") == "asset",
        )
        yield _sighting(device, zone, time, None, trigger=trigger, may_be_wifi=not is_tag)


def _mist_session(event: dict[str, Any]) -> Sighting | None:
    def value_of(field: str) -> Any:
        return next(filter(None, map(event.get, MIST_SESSIONS.columns[field].split())), None)

    return _sighting(
        *map(value_of, ("device", "sensor", "time", "rssi")),
        end=_as_text(value_of("end")) or None,
        login=_as_id(value_of("login")),
        sensor_alias=_as_id(value_of("sensor_alias")),
    )


def _raddec(payload: dict[str, Any], received: float | None) -> Found:
    if "transmitterId" not in payload:
        raise InputError("This is not a raddec: it has no transmitterId.")
    if isinstance(events := payload.get("events"), list) and _RADDEC_DISAPPEARANCE in events:
        return
    time = payload.get("timestamp", received)
    id_type = payload.get("transmitterIdType", _RADDEC_MAC)
    # A flattened raddec has its strongest receiver's fields at the top.
    for receiver in _tables(payload.get("rssiSignature")) or [payload]:
        yield _sighting(
            payload["transmitterId"],
            receiver.get("receiverId"),
            time,
            receiver.get("rssi"),
            randomized=id_type == _RADDEC_RANDOM_BLE,
            may_be_wifi=id_type == _RADDEC_MAC,
        )


_READERS: dict[Vendor, Callable[[dict[str, Any], float | None], Found]] = {
    "meraki": _meraki,
    "mist": _mist,
    "raddec": _raddec,
}
_TELLING_KEYS: list[tuple[Vendor, set[str]]] = [
    ("meraki", {"version", "data"}),
    ("mist", {"topic", "events"}),
    ("raddec", {"transmitterId", "rssiSignature"}),
    ("raddec", {"transmitterId", "transmitterIdType", "receiverId", "timestamp"}),
]


def vendor_of(payload: Any) -> Vendor | None:
    post = _table(payload)
    vendor = next((name for name, keys in _TELLING_KEYS if keys <= post.keys()), None)
    # Many an export has a version and data too.
    if vendor == "meraki" and "secret" not in post and "observations" not in _table(post["data"]):
        return None
    return vendor


def read_payload(
    vendor: Vendor, payload: Any, received: float | None = None
) -> list[Sighting | None]:
    """Return a payload's sightings. `received` is the Unix time for a raddec that has none."""
    return list(_READERS[vendor](_table(payload), received))
