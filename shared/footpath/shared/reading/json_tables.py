"""JSON records as tables."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import polars as pl

from footpath.shared.reading.blocks import POLARS_ERRORS, SAMPLE_ROWS, Table, by_position, only
from footpath.shared.reading.delimited import SLICE_CELLS, count_lines
from footpath.shared.reading.header import Fields, check_width
from footpath.shared.reading.json_lines import JsonLines, parse_json
from footpath.shared.reading.json_rows import Row, RowFinder

_ROWS_A_TABLE = 20_000
_SAMPLE_LINES = 200
# A row and its line. None stands for one that is damaged.
_Numbered = tuple[int, Row | None]


def read_json_tables(blocks: Iterable[JsonLines], fields: Fields) -> Iterator[Table]:
    finder, header, next_record = None, list[str](), 1
    for block in blocks:
        first_lines = islice(filter(bytes.strip, _lines(block.text)), _SAMPLE_LINES)
        finder = finder or RowFinder(list(filter(None, map(parse_json, first_lines))), fields)
        first_line = block.first_line or next_record
        if finder.is_flat and (table := _read_with_polars(block.text, first_line, header)):
            header, next_record = table.header, next_record + count_lines(block.text)
            yield table
            continue
        rows: Iterator[_Numbered] = (
            (line, row)
            for line, text in enumerate(_lines(block.text), first_line)
            if text.strip()
            for row in finder.rows_in(parse_json(text))
        )
        if not block.first_line:
            rows = enumerate((row for _, row in rows), next_record)
        while some := list(islice(rows, _ROWS_A_TABLE)):
            header = _extended(header, chain.from_iterable(row for _, row in some if row))
            next_record += len(some)
            yield _table_of_rows(some, header)


def _lines(text: bytes) -> Iterator[bytes]:
    return iter(io.BytesIO(text))


def _extended(header: list[str], keys: Iterable[str]) -> list[str]:
    header = list(dict.fromkeys(chain(header, keys)))
    check_width(header)
    return header


def _read_with_polars(text: bytes, first_line: int, header: list[str]) -> Table | None:
    """Return flat records, a line each, or None if any line is damaged or blank."""
    with suppress(*POLARS_ERRORS):
        keys = pl.scan_ndjson(text, infer_schema_length=None).collect_schema().names()
        header = _extended(header, keys)
        # Empty cells take memory too, so sparse records are left to the reader that takes slices.
        if count_lines(text) * len(header) > max(SLICE_CELLS, len(text) / 4):
            return None
        frame = pl.read_ndjson(text, schema=dict.fromkeys(header, pl.String))
        if frame.height == count_lines(text):
            cells = by_position(frame, first_line)
            return Table(header, cells.head(SAMPLE_ROWS), lambda used: iter([only(cells, used)]))
    return None


def _table_of_rows(rows: list[_Numbered], header: list[str]) -> Table:
    def cells(some: list[_Numbered], positions: Sequence[int]) -> pl.DataFrame:
        records = [row or {} for _, row in some]
        columns = {
            str(position): pl.Series(
                [_text(row.get(header[position])) for row in records], dtype=pl.String
            )
            for position in positions
        }
        lines, is_damaged = [line for line, _ in some], [row is None for _, row in some]
        return pl.DataFrame({**columns, "line": lines, "ragged": is_damaged})

    def read(positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        step = SLICE_CELLS // max(len(positions), 1)
        return (cells(rows[first : first + step], positions) for first in range(0, len(rows), step))

    return Table(header, cells(rows[:_SAMPLE_LINES], range(len(header))), read)


def _text(value: Any) -> str | None:
    text = None if value is None else str(value)
    # JSON can spell half of a character, which polars cannot hold.
    return text if not text or text.isascii() else text.encode(errors="replace").decode()
