"""Any file of sightings, as blocks of cells with a column a field."""

from collections.abc import Callable, Iterator
from typing import IO

import polars as pl

from footpath.ingest import captures
from footpath.ingest.fields import name_fields
from footpath.shared.errors import InputError
from footpath.shared.reading import json_tables, text_files
from footpath.shared.reading.containers import Kind
from footpath.shared.reading.feeds import Sighting, as_cells, read_payload, vendor_of
from footpath.shared.reading.header import Fields
from footpath.shared.reading.tables import read_blocks
from footpath.shared.reading.times import find_order, has_open_order
from footpath.shared.schemas.settings import DateOrder

MAX_PARQUET_ROWS = 2_000_000_000


def read_cells(
    source: IO[bytes] | pl.LazyFrame, kind: Kind, fields: Fields, block_bytes: int
) -> Iterator[pl.DataFrame]:
    """Yield the cells of any file of sightings. A Parquet `source` may be a scan."""
    if not isinstance(source, pl.LazyFrame):
        source.seek(0)
        if kind in ("pcap", "pcapng"):
            read_packets = captures.pcap_packets if kind == "pcap" else captures.pcapng_packets
            yield from captures.read_capture(read_packets(source))
            return
        if kind == "json":
            yield from _json_cells(source, fields, block_bytes // 2)
            return
    blocks = read_blocks(
        source, kind, fields, block_bytes=block_bytes, max_rows=MAX_PARQUET_ROWS, only_fields=True
    )
    for header, cells in blocks:
        yield name_fields(cells, header, fields)


def read_piece_cells(file: IO[bytes], piece: text_files.Piece, fields: Fields) -> pl.DataFrame:
    """Return one piece of a text file. `line` counts from 0, and the last row is its last line."""
    slices = text_files.read_piece(file, piece, fields.positions(piece.header))
    return name_fields(pl.concat(slices, how="vertical_relaxed"), piece.header, fields)


def _json_cells(file: IO[bytes], fields: Fields, block_bytes: int) -> Iterator[pl.DataFrame]:
    """Yield the cells of JSON Lines, which hold either vendors' payloads or a flat table."""
    for first_line, block in json_tables.json_lines(file, block_bytes):
        if _holds_payloads(block):
            yield _payloads(first_line, block)
        else:
            slices = json_tables.read_records(first_line, block, fields)
            yield pl.concat(name_fields(cells, header, fields) for header, cells in slices)


def _holds_payloads(block: bytes) -> bool:
    return any(
        vendor_of(json_tables.parse_json(line)) for line in block.lstrip().split(b"\n", 3)[:3]
    )


def _payloads(first_line: int, block: bytes) -> pl.DataFrame:
    sightings, lines = [], []
    for line, text in enumerate(block.split(b"\n"), first_line):
        found: list[Sighting | None] = [None] if text.strip() else []
        if vendor := vendor_of(payload := json_tables.parse_json(text)):
            try:
                found = read_payload(vendor, payload)
            except InputError as error:
                raise InputError(f"Line {line}: {error}") from None
        sightings += found
        lines += [line] * len(found)
    return as_cells(sightings).with_columns(
        line=pl.Series(lines, dtype=pl.Int64), ragged=pl.col("device").is_null()
    )


def settle_date_order(
    start: pl.DataFrame, blocks: Callable[[], Iterator[pl.DataFrame]]
) -> DateOrder | None:
    """Return the order of dates like 01/02/2026. Any one day in the file may be the one to tell."""
    if start["time"].dtype != pl.String or not has_open_order(
        start["time"].drop_nulls().head(1000)
    ):
        return None
    day = pl.col("time").str.replace(r"\d{1,2}[:h]\d\d.*", "00:00").unique()
    return find_order(pl.concat(cells.select(day) for cells in blocks())["time"].unique())
