"""Files of saved posts, as vendors push them."""

from collections.abc import Iterator
from typing import IO

import polars as pl

from footpath.shared.errors import InputError
from footpath.shared.reading.feeds import Sighting, as_cells, read_payload, vendor_of
from footpath.shared.reading.json_lines import parse_json, read_json_lines
from footpath.shared.schemas.api import Vendor

LAYOUT_NAMES: dict[Vendor, str] = {
    "meraki": "Meraki Scanning API posts",
    "mist": "Juniper Mist webhook posts",
    "raddec": "reelyActive raddecs",
}
_GLANCE_BYTES = 1 << 16


def vendor_of_file(file: IO[bytes]) -> Vendor | None:
    """Return whose posts a JSON file holds, or None if it holds other records."""
    block = next(read_json_lines(file, _GLANCE_BYTES), None)
    lines = block.text.lstrip().split(b"\n", 3)[:3] if block else []
    return next(
        filter(None, (vendor_of(post) for line in lines for post in _posts(line)[:1])), None
    )


def _posts(line: bytes) -> list[object]:
    value = parse_json(line)
    return value if isinstance(value, list) else [value]


def read_posts(file: IO[bytes], block_bytes: int) -> Iterator[pl.DataFrame]:
    """Yield the sightings as cells. In a document, `line` counts the posts."""
    posts_before = 0
    for block in read_json_lines(file, block_bytes):
        sightings: list[Sighting | None] = []
        lines: list[int] = []
        for offset, text in enumerate(block.text.split(b"\n")):
            for post in _posts(text) if text.strip() else ():
                posts_before += 1
                line = block.first_line + offset if block.first_line else posts_before
                found = _read_post(post, line)
                sightings += found
                lines += [line] * len(found)
        yield as_cells(sightings).with_columns(
            line=pl.Series(lines, dtype=pl.Int64), ragged=pl.col("device").is_null()
        )


def _read_post(post: object, line: int) -> list[Sighting | None]:
    vendor = vendor_of(post)
    try:
        return read_payload(vendor, post) if vendor else [None]
    except InputError as error:
        raise InputError(f"Line {line}: {error}") from None
