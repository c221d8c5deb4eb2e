"""Any file of sightings, as blocks of cells with a column a field."""

from collections.abc import Callable, Iterator
from typing import IO

import polars as pl

from footpath.ingest import captures, text_files
from footpath.ingest.fields import name_fields
from footpath.ingest.times import find_order, has_open_order
from footpath.shared.errors import InputError
from footpath.shared.reading import json_tables, typed_tables
from footpath.shared.reading.containers import Kind
from footpath.shared.reading.feeds import Sighting, read_payload, vendor_of
from footpath.shared.reading.header import Fields
from footpath.shared.schemas.settings import DateOrder

MAX_PARQUET_ROWS = 2_000_000_000
_PAYLOAD_TYPES = (
    pl.String,
    pl.String,
    pl.Float64,
    pl.Float32,
    pl.Boolean,
    pl.Int8,
    pl.Boolean,
    pl.Int64,
)


def read_cells(
    file: IO[bytes], kind: Kind, fields: Fields, block_bytes: int
) -> Iterator[pl.DataFrame]:
    """Yield the cells of any kind of file but Parquet."""
    file.seek(0)
    if kind == "text":
        line = None
        for piece in text_files.cut(file, fields, block_bytes):
            line = line or piece.dialect.lines_before_data + 1
            cells = text_files.read_piece(file, piece, fields).with_columns(pl.col("line") + line)
            line = cells["line"][-1] + 1
            yield cells
    elif kind in ("pcap", "pcapng"):
        read_packets = captures.pcap_packets if kind == "pcap" else captures.pcapng_packets
        yield from captures.read_capture(read_packets(file))
    elif kind == "json":
        for first_line, block in json_tables.json_lines(file, block_bytes // 2):
            if _holds_payloads(block):
                yield _payloads(first_line, block)
            else:
                slices = json_tables.read_records(first_line, block, fields)
                yield pl.concat(name_fields(cells, header, fields) for header, cells in slices)
    else:
        for header, cells in typed_tables.read_workbook(file, fields):
            yield name_fields(cells, header, fields)


def read_parquet_cells(table: pl.LazyFrame, fields: Fields) -> Iterator[pl.DataFrame]:
    blocks = typed_tables.read_parquet(table, fields, MAX_PARQUET_ROWS, only_fields=True)
    for header, cells in blocks:
        yield name_fields(cells, header, fields)


def _holds_payloads(block: bytes) -> bool:
    return any(
        vendor_of(json_tables.parse_json(line)) for line in block.lstrip().split(b"\n", 3)[:3]
    )


def _payloads(first_line: int, block: bytes) -> pl.DataFrame:
    rows, unreadable = [], (None,) * len(Sighting._fields)
    for line, text in enumerate(block.split(b"\n"), first_line):
        found: list[Sighting | None] = [None] if text.strip() else []
        if vendor := vendor_of(payload := json_tables.parse_json(text)):
            try:
                found = read_payload(vendor, payload)
            except InputError as error:
                raise InputError(f"Line {line}: {error}") from None
        rows += [(*(sighting or unreadable), line) for sighting in found]
    schema = dict(zip([*Sighting._fields, "line"], _PAYLOAD_TYPES, strict=True))
    return pl.DataFrame(rows, schema, orient="row").with_columns(ragged=pl.col("device").is_null())


def settle_date_order(
    start: pl.DataFrame, blocks: Callable[[], Iterator[pl.DataFrame]]
) -> DateOrder | None:
    """The order of dates like 01/02/2026. Any one day in the file may be the one that tells."""
    if start["time"].dtype != pl.String or not has_open_order(
        start["time"].drop_nulls().head(1000)
    ):
        return None
    day = pl.col("time").str.replace(r"\d{1,2}[:h]\d\d.*", "00:00").unique()
    return find_order(pl.concat(cells.select(day) for cells in blocks())["time"].unique())
