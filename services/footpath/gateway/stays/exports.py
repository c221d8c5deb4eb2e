"""stays.csv and visits.csv, made in bounded memory however large the table is.

The table is cut by time, and the files list each visitor's stays together. So the stays are first
dealt into slices of whole visitors on the local disk, and each slice is then sorted as it is sent.
"""

import io
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import polars as pl

from footpath.gateway.stays.query import StayReader
from footpath.gateway.web.spreadsheets import csv_blocks
from footpath.shared.domain.clock import SECOND_US
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.stay_table import STAYS
from footpath.shared.domain.stays import visits_of

_SLICE_ROWS = 250_000
_IN_MEMORY_BYTES = 32 << 20
_OWN_COLUMNS = ("visitor", "start", "end")


class _Spool:
    """Frames set aside under numbers, in a temporary file that has no name."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (see `drain`)
        self._extents: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def add(self, number: int, frame: pl.DataFrame) -> None:
        frame.write_ipc(buffer := io.BytesIO())
        self._extents[number].append((self._file.tell(), self._file.write(buffer.getbuffer())))

    def drain(self) -> Iterator[pl.DataFrame]:
        """Yield each number's frames as one, in order, and then close the file."""
        with self._file:
            for number in sorted(self._extents):
                yield pl.concat(self._read(*extent) for extent in self._extents[number])

    def _read(self, start: int, length: int) -> pl.DataFrame:
        self._file.seek(start)
        return pl.read_ipc(self._file.read(length))


def _visitor_slices(reader: StayReader) -> Iterator[pl.DataFrame]:
    """Read the table now, and return its stays by customer id. There is at least one slice."""
    by_time, by_visitor = _Spool(), _Spool()
    # Visitors with no id are ordered by their stays, so that the secret cannot change the order.
    fingerprint = pl.struct("place_id", "start_us", "end_us").hash() // (1 << 24)
    totals = []
    for number, stays in enumerate(chain([STAYS.to_frame()], reader.partitions(pl.lit(True)))):
        by_time.add(number, stays)
        totals.append(stays.group_by("visitor").agg(rows=pl.len(), fingerprint=fingerprint.sum()))
    visitors = reader.with_customer_ids(pl.concat(totals).group_by("visitor").sum())
    visitors = visitors.sort("customer_id", "fingerprint", "visitor", nulls_last=True)
    ranks = visitors.select(
        "visitor", slice=pl.col("rows").cum_sum() // _SLICE_ROWS
    ).with_row_index("rank")
    by_visitor.add(0, STAYS.to_frame().join(ranks, "visitor"))
    for stays in by_time.drain():
        for (number,), own in stays.join(ranks, "visitor").group_by("slice"):
            by_visitor.add(number, own)
    sorted_slices = (stays.sort("rank", "start_us") for stays in by_visitor.drain())
    return (
        reader.numbered(stays).with_columns(visitors["customer_id"].gather(stays["rank"]))
        for stays in sorted_slices
    )


def _iso_times(zone: str) -> dict[str, pl.Expr]:
    return {
        name: pl.col(f"{name}_us")
        .cast(pl.Datetime("us", "UTC"))
        .dt.convert_time_zone(zone)
        .dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
        for name in ("start", "end")
    }


def stays_csv(reader: StayReader) -> Iterator[bytes]:
    names = pl.Series(reader.places.names, dtype=pl.String)
    categories = pl.Series([place.category for place in reader.places.items], dtype=pl.String)
    slices = (
        stays.select(
            as_text(stays["visitor"]),
            "customer_id",
            "visit",
            place=names.gather(stays["place"]),
            category=categories.gather(stays["place"]),
            **_iso_times(reader.settings.zone),
            dwell_seconds=((pl.col("end_us") - pl.col("start_us")) / SECOND_US).round(6),
        )
        for stays in _visitor_slices(reader)
    )
    return csv_blocks(slices, _OWN_COLUMNS)


def visits_csv(reader: StayReader) -> Iterator[bytes]:
    categories = pl.lit(pl.Series(reader.places.categories, dtype=pl.String).implode())
    visit_slices = (visits_of(stays, reader.places, "visitor") for stays in _visitor_slices(reader))
    slices = (
        visits.select(
            as_text(visits["visitor"]),
            "customer_id",
            "visit",
            **_iso_times(reader.settings.zone),
            path=categories.list.gather(pl.col("path")).list.join(" > "),
        )
        for visits in visit_slices
    )
    return csv_blocks(slices, _OWN_COLUMNS)
