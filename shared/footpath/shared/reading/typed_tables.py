"""Parquet and Excel tables."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import fastexcel
import polars as pl

from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading.blocks import (
    POLARS_ERRORS,
    SAMPLE_ROWS,
    Table,
    by_position,
    only,
    with_lines,
)
from footpath.shared.reading.containers import DAMAGE_ERRORS, check_expansion
from footpath.shared.reading.header import MAX_TITLE_ROWS, Fields, check_width, find_header

MAX_WORKBOOK_BYTES = 512 << 20
MAX_WORKBOOK_CELLS = 30_000_000
_PARQUET_ROWS, _PARQUET_CELLS = 1_000_000, 4_000_000
_SMALL_TABLE_CELLS = 5_000_000


def read_parquet(table: pl.LazyFrame, max_rows: int) -> Table:
    with _refusing_damaged_parquet():
        schema, rows = table.collect_schema(), table.select(pl.len()).collect().item()
    header = schema.names()
    check_width(header)
    if rows > max_rows:
        raise TooLargeError(f"The file has {rows:,} rows; the limit is {max_rows:,}.")

    def read_slice(positions: Sequence[int], first: int, count: int) -> pl.DataFrame:
        columns = (_plain(n, schema[header[n]]).alias(str(n)) for n in positions)
        with _refusing_damaged_parquet():
            return with_lines(table.select(columns).slice(first, count).collect(), first + 1)

    def read(positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        step = min(_PARQUET_ROWS, _PARQUET_CELLS // len(positions))
        return (read_slice(positions, first, step) for first in range(0, rows, step))

    return Table(header, read_slice(range(len(header)), 0, SAMPLE_ROWS), read)


@contextmanager
def _refusing_damaged_parquet() -> Iterator[None]:
    try:
        yield
    except POLARS_ERRORS:
        raise InputError("The Parquet file is damaged or cut off.") from None


def _plain(position: int, dtype: pl.DataType) -> pl.Expr:
    """Return a column as text, unless it holds numbers or times."""
    cells = pl.nth(position)
    if dtype.is_nested():
        return pl.repeat("(nested)", pl.len())
    if dtype == pl.Binary:
        return cells.bin.encode("hex")
    if dtype.is_integer() or dtype.is_float() or dtype in (pl.Datetime, pl.Duration):
        return cells
    return cells.cast(pl.String)


def read_workbook(file: IO[bytes], fields: Fields) -> tuple[list[Table], list[str]]:
    """Return the sheets that may hold such a table, and the names of the others, such as notes."""
    try:
        _check_workbook(file)
        workbook = fastexcel.read_excel(file.read())
        sheets = {
            name: workbook.load_sheet(
                name, header_row=None, skip_rows=0, dtypes="string"
            ).to_polars()
            for name in workbook.sheet_names
        }
    except (fastexcel.FastExcelError, *DAMAGE_ERRORS, *POLARS_ERRORS):
        raise InputError("The file is not a sound .xlsx workbook.") from None
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.height}
    if not sheets:
        raise InputError("The file is empty.")
    tables = [_sheet_as_table(name, sheet, fields) for name, sheet in sheets.items()]
    wanted = [
        table
        for table in tables
        if not fields.missing(table.header) or _holds_data(sheets[table.sheet], fields)
    ]
    wanted = wanted or tables[:1]
    return wanted, [table.sheet for table in tables if all(table is not one for one in wanted)]


def _sheet_as_table(name: str, sheet: pl.DataFrame, fields: Fields) -> Table:
    rows = sheet.head(MAX_TITLE_ROWS).fill_null("").rows()
    _, row, header = find_header([enumerate(rows)], fields)
    first = row + (not fields.by_position)
    # Excel keeps a time of day, or a duration, as a moment of its day zero.
    day_zero = r"^(?:1899-12-3[01]|1904-01-01) "
    cells = by_position(sheet[first:].select(pl.all().str.replace(day_zero, "")), first + 1)
    header = [""] * len(header) if fields.by_position else header
    return Table(header, cells.head(SAMPLE_ROWS), lambda used: iter([only(cells, used)]), name)


def _holds_data(sheet: pl.DataFrame, fields: Fields) -> bool:
    """Return True if most rows have several cells, and a telling one in the same column."""
    rows = sheet.head(SAMPLE_ROWS).filter(pl.sum_horizontal(pl.all().is_not_null()) > 1)
    telling = rows.select(pl.all().str.contains(fields.telling_cell).sum())
    return 2 * max(telling.row(0)) >= max(rows.height, 1)


def check_density(cells: int, allowed: int) -> None:
    """Refuse a large table with more cells than its content allows: empty ones take memory too."""
    if cells > max(_SMALL_TABLE_CELLS, allowed):
        raise TooLargeError(
            f"The table spans {cells:,} cells, nearly all of them empty. "
            "Delete the columns that are not needed."
        )


def _check_workbook(file: IO[bytes]) -> None:
    """Refuse a workbook that is too large. A sheet loads as a rectangle, however empty it is."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        packed = sum(member.compress_size for member in members)
        check_expansion(packed, sum(member.file_size for member in members), MAX_WORKBOOK_BYTES)
        for member in (m for m in members if "worksheets/" in m.filename):
            xml = archive.read(member)
            rows = max(map(int, re.findall(rb'row r="(\d{1,10})"', xml)), default=0)
            letters = set(re.findall(rb' r="([A-Z]{2,5})\d', xml)) or {b"Z"}
            columns = max(
                sum((c - 64) * 26**n for n, c in enumerate(name[::-1])) for name in letters
            )
            if rows * columns > MAX_WORKBOOK_CELLS:
                raise TooLargeError(f"A sheet spans over {MAX_WORKBOOK_CELLS:,} cells, the limit.")
            check_density(rows * columns, len(xml))
    file.seek(0)
