"""Choosing the reader for a table by its kind. Every reader gives the same blocks of cells."""

from collections.abc import Iterator
from typing import IO

import polars as pl

from footpath.shared.reading import json_tables, text_files, typed_tables
from footpath.shared.reading.containers import Kind
from footpath.shared.reading.header import Fields
from footpath.shared.reading.typed_tables import Block


def read_blocks(
    source: IO[bytes] | pl.LazyFrame,
    kind: Kind,
    fields: Fields,
    *,
    block_bytes: int,
    max_rows: int,
    only_fields: bool,
) -> Iterator[Block]:
    """Yield (header, cells), with columns named by position, each row's `line`, and `ragged`.

    A Parquet `source` may be a scan. With `only_fields`, columns that hold no field may be missing.
    """
    if isinstance(source, pl.LazyFrame) or kind == "parquet":
        table = source if isinstance(source, pl.LazyFrame) else pl.scan_parquet(source)
        yield from typed_tables.read_parquet(table, fields, max_rows, only_fields=only_fields)
        return
    source.seek(0)
    if kind == "workbook":
        yield from typed_tables.read_workbook(source, fields)
    elif kind == "json":
        for first_line, lines in json_tables.json_lines(source, block_bytes):
            yield from json_tables.read_records(first_line, lines, fields)
    else:
        yield from _text_blocks(source, fields, block_bytes, only_fields)


def _text_blocks(
    file: IO[bytes], fields: Fields, block_bytes: int, only_fields: bool
) -> Iterator[Block]:
    with text_files.with_plain_lines(file) as plain:
        next_line = None
        for piece in text_files.cut(plain, fields, block_bytes):
            first_line = next_line or piece.dialect.lines_before_data + 1
            columns = fields.positions(piece.header) if only_fields else range(len(piece.header))
            for cells in text_files.read_piece(plain, piece, list(columns)):
                cells = cells.with_columns(pl.col("line") + first_line)
                next_line = cells["line"][-1] + 1
                yield piece.header, cells
