"""Probe requests in pcap and pcapng captures, with radiotap or PPI headers or with none."""

import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import IO

import polars as pl

from footpath.shared.errors import InputError

# (link type, microseconds, frame). A damaged packet has no time.
Packet = tuple[int, int | None, bytes]
_RADIOTAP, _PPI, _BARE = 127, 192, 105
_ETHERNET, _PPI_COMMON_FIELD = 1, 2
_DAMAGED: Packet = (_BARE, None, b"")
_MAX_PACKET_BYTES = 1 << 24
_PACKETS_A_BLOCK = 500_000
_SCHEMA = pl.Schema(
    {"line": pl.Int64(), "device": pl.String(), "time": pl.Int64(), "rssi": pl.Int16()}
)
_SECTION, _INTERFACE, _SIMPLE_PACKET, _ENHANCED_PACKET = b"\n\r\r\n", 1, 3, 6


def pcap_packets(file: IO[bytes]) -> Iterator[Packet]:
    header = file.read(24)
    if len(header) < 24:
        raise InputError("The capture is cut off within its header.")
    order = ">" if header[0] == 0xA1 else "<"
    magic, link = struct.unpack(f"{order}I16xI", header)
    record, divisor = struct.Struct(f"{order}III4x"), 1000 if magic == 0xA1B23C4D else 1
    while head := file.read(16):
        seconds, fraction, length = record.unpack(head.ljust(16, b"\xff"))
        if len(head) < 16 or length > _MAX_PACKET_BYTES or len(frame := file.read(length)) < length:
            yield _DAMAGED
            return
        yield link & 0xFFFF, seconds * 10**6 + fraction // divisor, frame


def pcapng_packets(file: IO[bytes]) -> Iterator[Packet]:
    order = "<"
    interfaces: list[tuple[int, int, int]] = []
    try:
        while head := file.read(12):
            if head.startswith(_SECTION):
                order, interfaces = ">" if head[8:9] == b"\x1a" else "<", []
            kind, length = struct.unpack(f"{order}II4x", head)
            if not 12 <= length <= _MAX_PACKET_BYTES:
                raise struct.error
            body = head[8:] + file.read(length - 12)
            if len(body) != length - 8 or body[-4:] != head[4:8]:
                raise struct.error
            if kind == _INTERFACE:
                interfaces.append(_interface(body[:-4], order))
            elif kind == _ENHANCED_PACKET:
                interface, high, low, size = struct.unpack_from(f"{order}IIII", body)
                link, ticks, offset = interfaces[interface]
                time_us = (high << 32 | low) * 10**6 // ticks + offset * 10**6
                yield link, time_us if 0 <= time_us < 2**62 else 0, body[20 : 20 + size]
            elif kind == _SIMPLE_PACKET:
                yield interfaces[0][0], 0, body[4:-4]
    except struct.error, IndexError:
        yield _DAMAGED


def _interface(body: bytes, order: str) -> tuple[int, int, int]:
    """Return an interface block's link type, its ticks a second, and the seconds to add."""
    (link,), ticks, offset, at = struct.unpack_from(f"{order}H", body), 10**6, 0, 8
    while at + 4 <= len(body):
        code, length = struct.unpack_from(f"{order}HH", body, at)
        if code == 9:
            ticks = (2 if body[at + 4] & 0x80 else 10) ** (body[at + 4] & 0x7F)
        elif code == 14:
            (offset,) = struct.unpack_from(f"{order}q", body, at + 4)
        at += 4 + (length + 3) // 4 * 4
    return link, ticks, offset


@lru_cache(256)
def _radiotap_offsets(present: int, at: int) -> tuple[int, int]:
    """Return where the flags and the signal are, or 0. `at` is where the fields start."""
    found = [0] * 6
    # TSFT, flags, rate, channel, FHSS and signal, as (size, alignment).
    for bit, (size, alignment) in enumerate(((8, 8), (1, 1), (1, 1), (4, 2), (2, 2), (1, 1))):
        if present >> bit & 1:
            found[bit] = at + -at % alignment
            at = found[bit] + size
    return found[1], found[5]


def _radiotap_header(frame: bytes) -> tuple[int, int | None, bool]:
    """Return where the Wi-Fi frame starts, its signal, and whether its checksum failed."""
    start, at = frame[2] | frame[3] << 8, 8
    while frame[at - 1] & 0x80:
        at += 4
    flags, signal = _radiotap_offsets(frame[4], at)
    rssi = (frame[signal] ^ 0x80) - 0x80 if 0 < signal < start else None
    return start, rssi, bool(flags and frame[flags] & 0x40)


def _ppi_header(frame: bytes) -> tuple[int, int | None, bool]:
    """Return the same as `_radiotap_header`, for Per-Packet Information."""
    is_aligned, start, at = frame[1] & 1, frame[2] | frame[3] << 8, 8
    while at + 4 <= start:
        kind, length = struct.unpack_from("<HH", frame, at)
        if kind == _PPI_COMMON_FIELD:
            flags, rssi = struct.unpack_from("<8xH8xb", frame, at + 4)
            return start, rssi, bool(flags & 0x04)
        at += 4 + length + (-length % 4 if is_aligned else 0)
    return start, None, False


def _probes(packets: Iterator[Packet]) -> Iterator[tuple[int, str | None, int | None, int | None]]:
    links = set()
    for number, (link, time_us, frame) in enumerate(packets, 1):
        start, rssi, is_corrupt = 0, None, False
        try:
            if link == _PPI:
                start, rssi, is_corrupt = _ppi_header(frame)
                link = _BARE if frame[4] == _BARE else frame[4] | frame[5] << 8
            elif link == _RADIOTAP:
                start, rssi, is_corrupt = _radiotap_header(frame)
                link = _BARE
            # If the checksum failed, the address may be noise.
            if link == _BARE and frame[start] == 0x40 and not is_corrupt:
                is_whole = len(frame) >= start + 16
                device = frame[start + 10 : start + 16].hex(":") if is_whole else None
                yield number, device, time_us, rssi
        except IndexError, struct.error:
            link = _BARE
            yield number, None, None, None
        links.add(link)
    if links and _BARE not in links:
        advice = "in monitor mode" if min(links) == _ETHERNET else "with radiotap or PPI headers"
        raise InputError(f"The capture has link type {min(links)}. Capture Wi-Fi frames {advice}.")


def read_capture(packets: Iterator[Packet]) -> Iterator[pl.DataFrame]:
    """Yield the probe requests as blocks of cells, in which `line` is the packet's number."""
    probes = _probes(packets)
    while flat := list(chain.from_iterable(islice(probes, _PACKETS_A_BLOCK))):
        cells = pl.DataFrame(
            [flat[n :: len(_SCHEMA)] for n in range(len(_SCHEMA))], _SCHEMA, orient="col"
        )
        yield cells.with_columns(
            pl.col("time").cast(pl.Datetime("us", "UTC")), ragged=pl.col("device").is_null()
        )
