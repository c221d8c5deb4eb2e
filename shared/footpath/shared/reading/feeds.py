"""Sightings in the payloads of Cisco Meraki, Juniper Mist and reelyActive (raddec)."""

import datetime as dt
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from footpath.shared.domain.sightings import ENTER, EXIT, FIRST_SECOND, LAST_SECOND, MAX_ID_LENGTH
from footpath.shared.errors import InputError
from footpath.shared.schemas.api import Vendor

_RADDEC_MAC, _RADDEC_RANDOM_BLE, _RADDEC_DISAPPEARANCE = 2, 3, 4
_MERAKI_BLUETOOTH = ("bluetoothdevicesseen", "bluetooth", "ble")


class Sighting(NamedTuple):
    device: str
    sensor: str
    time: float
    rssi: float | None
    randomized: bool = False
    trigger: int | None = None
    # Only in a Wi-Fi address does the locally administered bit mean that it is random.
    may_be_wifi: bool = True


# None stands for a sighting that cannot be read.
Found = Iterator[Sighting | None]


def _number(value: Any) -> float | None:
    try:
        return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def _seconds(value: Any) -> float | None:
    if (number := _number(value)) is not None:
        return number / 1000 if number > LAST_SECOND else number
    try:
        moment = dt.datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


def _sighting(device: Any, sensor: Any, time: Any, rssi: Any, **more: Any) -> Sighting | None:
    seconds, signal = _seconds(time), _number(rssi)
    for name in (device, sensor):
        if not (
            isinstance(name, str) and 0 < len(name.strip()) <= MAX_ID_LENGTH and name.isprintable()
        ):
            return None
    if seconds is None or not FIRST_SECOND <= seconds <= LAST_SECOND:
        return None
    return Sighting(
        device.strip(), sensor.strip(), seconds, signal and max(min(signal, 999), -999), **more
    )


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
            rssi = _number(seen.get("rssi"))
            rssi = rssi - 95 if rssi and rssi > 0 else rssi
            yield _sighting(
                device, data.get("apMac"), seen.get("seenEpoch") or seen.get("seenTime"), rssi
            )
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
    return next((name for name, keys in _TELLING_KEYS if keys <= _table(payload).keys()), None)


def read_payload(
    vendor: Vendor, payload: Any, received: float | None = None
) -> list[Sighting | None]:
    """`received` is the time of a raddec that has none."""
    return list(_READERS[vendor](_table(payload), received))
