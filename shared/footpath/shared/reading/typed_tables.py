"""Parquet and Excel tables.

Each reader gives blocks of (header, cells). Cells are in columns named by position, with each
row's `line` and whether it is `ragged`: damaged, and not to be trusted.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

import fastexcel
import polars as pl

from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading.containers import check_expansion
from footpath.shared.reading.header import (
    MAX_TITLE_ROWS,
    Fields,
    MissingColumnError,
    check_header,
    find_header,
)

Block = tuple[list[str], pl.DataFrame]
MAX_WORKBOOK_BYTES = 512 << 20
MAX_WORKBOOK_CELLS = 30_000_000
_PARQUET_ROWS, _PARQUET_CELLS = 1_000_000, 4_000_000
_SMALL_TABLE_CELLS = 5_000_000
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def by_position(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return with_lines(
        pl.DataFrame([column.alias(str(n)) for n, column in enumerate(frame)]), first_line
    )


def with_lines(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return frame.with_columns(line=pl.int_range(pl.len()) + first_line, ragged=False)


def read_parquet(
    table: pl.LazyFrame, fields: Fields, max_rows: int, *, only_fields: bool = False
) -> Iterator[Block]:
    """Yield a Parquet table in blocks. With `only_fields`, other columns are not read."""
    try:
        schema, rows = table.collect_schema(), table.select(pl.len()).collect().item()
        header = schema.names()
        check_header(header, fields)
        if rows > max_rows:
            raise TooLargeError(f"The file has {rows:,} rows; the limit is {max_rows:,}.")
        positions = fields.positions(header) if only_fields else range(len(header))
        table = table.select(_plain(n, schema[header[n]]).alias(str(n)) for n in positions)
        step = min(_PARQUET_ROWS, _PARQUET_CELLS // len(positions))
        for first in range(0, rows, step):
            yield header, with_lines(table.slice(first, step).collect(), first + 1)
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


def read_workbook(file: IO[bytes], fields: Fields) -> Iterator[Block]:
    """Yield every sheet that has the header."""
    refusals: list[InputError] = []
    try:
        _check_workbook(file)
        workbook = fastexcel.read_excel(file.read())
        sheets = [
            workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in workbook.sheet_names
        ]
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        *POLARS_ERRORS,
    ):
        raise InputError("The file is a zip archive, but not a sound .xlsx workbook.") from None
    sheets = [sheet for sheet in sheets if sheet.height]
    for sheet in sheets:
        rows = sheet.head(MAX_TITLE_ROWS).fill_null("").rows()
        try:
            _, row, header = find_header([rows], fields)
        except MissingColumnError as refusal:
            refusals.append(refusal)
            continue
        first = row + (not fields.by_position)
        # Excel keeps a time of day, or a duration, as a moment of its day zero.
        cells = sheet[first:].select(pl.all().str.replace(r"^1899-12-3[01] ", ""))
        yield header, by_position(cells, first + 1)
    if len(refusals) == len(sheets):
        raise refusals[0] if refusals else InputError("The file is empty.")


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
