"""Text with a separator between cells: CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterator
from typing import IO

import polars as pl
from pydantic import BaseModel

from footpath.shared.errors import TooLargeError
from footpath.shared.reading.header import MAX_TITLE_ROWS, Fields, find_header

SEPARATORS = ",;\t|"
MAX_LINE_BYTES = 32 << 20
_MAX_LINES_IN_A_CELL, _MAX_TABLES = 50, 10
# A cell takes 16 bytes even when it is empty. So lines with few bytes for each cell are read in
# slices of this many cells.
SLICE_CELLS, _LEAST_BYTES_A_CELL = 1_000_000, 4
# tshark lists a frame's repeated signals or addresses with commas, and does not quote them.
_REPEATS = re.compile(r"(?<![^,])(?:(-\d+)(?:,-\d+)+|((?:\w\w:){5}\w\w)(?:,\2)+)(?![^,\r])")


class Dialect(BaseModel):
    separator: str
    width: int
    lines_before_data: int
    # Whether a row may have more cells than the header.
    spills: bool = False
    # Columns that seem to hold only whole numbers, which are quicker to read as such.
    integers: list[int] = []


def sniff(head: str, fields: Fields) -> tuple[Dialect, list[str]]:
    """Return the dialect and header of a file that starts with `head`."""
    lines = head.split("\n")
    # A file may hold several tables, each after an empty line.
    later = [n for n in range(MAX_TITLE_ROWS, len(lines)) if not lines[n - 1].strip()]
    rows = [*range(min(MAX_TITLE_ROWS, len(lines))), *later[:_MAX_TABLES]]

    def split_by(separator: str) -> Iterator[tuple[int, list[str]]]:
        return ((row, _split(lines[row][:100_000], separator)) for row in rows)

    reading, row, header = find_header(map(split_by, SEPARATORS), fields)
    layout = fields.layout_of(header)
    dialect = Dialect(
        separator=SEPARATORS[reading],
        width=len(header),
        lines_before_data=row if fields.by_position else row + 1,
        spills=bool(layout and layout.spills),
    )
    return dialect, header


def in_slices(block: bytes, width: int, first_line: int = 0) -> Iterator[tuple[int, bytes]]:
    """Yield (first line, whole lines) in slices that each make few enough cells."""
    is_too_large = count_lines(block) * width > max(SLICE_CELLS, len(block) / _LEAST_BYTES_A_CELL)
    middle = _record_end(block, len(block) // 2) if is_too_large else 0
    if not 0 < middle < len(block):
        yield first_line, block
        return
    yield from in_slices(block[:middle], width, first_line)
    yield from in_slices(block[middle:], width, first_line + block.count(b"\n", 0, middle))


def _record_end(block: bytes, near: int) -> int:
    """Return the end of a line near a position, and outside any quoted cell if one is close."""
    first = end = block.rfind(b"\n", 0, near) + 1 or block.find(b"\n") + 1
    quotes = block.count(b'"', 0, end)
    for _ in range(_MAX_LINES_IN_A_CELL):
        following = block.find(b"\n", end) + 1
        if quotes % 2 == 0 or not following:
            break
        quotes, end = quotes + block.count(b'"', end, following), following
    return first if quotes % 2 or end == len(block) else end


def read_cells(block: bytes, dialect: Dialect, columns: list[int]) -> Iterator[pl.DataFrame]:
    """Yield whole lines of UTF-8 as text columns named by position, a slice at a time.

    `line` counts from 0 within the block. `ragged` marks rows whose cells cannot be trusted.
    """
    for first_line, lines in in_slices(block, dialect.width + 1):
        yield _read_slice(lines, dialect, columns).with_columns(pl.col("line") + first_line)


def _read_slice(block: bytes, dialect: Dialect, columns: list[int]) -> pl.DataFrame:
    wanted = [str(column) for column in columns]
    spare = str(dialect.width)
    try:
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=dialect.separator,
            columns=[*columns, dialect.width],
            schema={
                str(c): pl.Int64 if c in dialect.integers else pl.String
                for c in range(dialect.width + 1)
            },
            encoding="utf8" if block.isascii() else "utf8-lossy",
            missing_columns="insert",
            truncate_ragged_lines=False,
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError, pl.exceptions.PanicException:
        if dialect.integers:
            return _read_slice(block, dialect.model_copy(update={"integers": []}), columns)
        return _read_with_care(block, dialect, columns)
    one_row_a_line = b'"' not in block or frame.height == count_lines(block)
    if not one_row_a_line or frame[spare].null_count() < frame.height:
        return _read_with_care(block, dialect, columns)
    return frame.select(*wanted, line=pl.int_range(pl.len()), ragged=pl.repeat(False, pl.len()))


def whole_lines(file: IO[bytes], size: int) -> bytes:
    """Read `size` bytes, and then the rest of the line."""
    block, rest = file.read(size), file.readline(MAX_LINE_BYTES)
    if len(rest) == MAX_LINE_BYTES:
        raise TooLargeError(f"A line has over {MAX_LINE_BYTES:,} bytes, the limit.")
    return block + rest


def count_lines(block: bytes) -> int:
    return block.count(b"\n") + (not block.endswith(b"\n") and bool(block))


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip("\r")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def _read_with_care(block: bytes, dialect: Dialect, columns: list[int]) -> pl.DataFrame:
    """Read row by row, so that a stray quote or separator spoils only its own row."""
    width = dialect.width
    rows = []
    for line, cells in _records(block.decode(errors="replace").split("\n"), dialect):
        ragged = not dialect.spills and any(cell.strip() for cell in cells[width:])
        cells += [""] * (width - len(cells))
        rows.append([*(cells[column] or None for column in columns), line, ragged])
    schema = {**{str(c): pl.String for c in columns}, "line": pl.Int64, "ragged": pl.Boolean}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _records(lines: list[str], dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    number, lines = 0, lines[:-1] if lines[-1] == "" else lines
    while number < len(lines):
        line, used = lines[number], 1
        cells = _split(line, dialect.separator)
        if line.count('"') % 2:
            following = (text + "\n" for text in lines[number : number + _MAX_LINES_IN_A_CELL])
            reader = csv.reader(
                following, delimiter=dialect.separator, skipinitialspace=True, strict=True
            )
            try:
                whole = next(reader)
            except csv.Error:
                whole = [*cells, *[""] * dialect.width, "a quote that never closes"]
            cells, used = whole, reader.line_num if len(whole) <= dialect.width else 1
            if _has_stray_quote(line, lines[number + 1 : number + max(used, 2)], dialect):
                cells, used = _split(_without_stray_quote(line, dialect), dialect.separator), 1
        elif len(cells) > dialect.width and dialect.separator == ",":
            cells = _split(_REPEATS.sub(r"\1\2", line), ",")
        yield number, cells
        number += used


def _without_stray_quote(line: str, dialect: Dialect) -> str:
    """Drop the quote that opens a cell and never closes, if the line has one."""
    return re.sub(f'(^|[{dialect.separator}] *)"([^"]*)$', r"\1\2", line)


def _has_stray_quote(line: str, following: list[str], dialect: Dialect) -> bool:
    """Tell a stray quote from a cell with line breaks: the lines after it are rows like its own."""

    def outline(text: str) -> list[bool]:
        cells = _split(_without_stray_quote(text, dialect), dialect.separator)
        return [bool(re.search(r"\d", cell)) for cell in cells]

    own = outline(line)
    return len(own) == dialect.width and any(
        len(other) == len(own) and sum(map(bool.__eq__, own, other, strict=True)) > len(own) / 2
        for other in map(outline, following)
    )
