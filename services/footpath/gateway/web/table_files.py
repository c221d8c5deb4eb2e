"""Reading a request's body as a table that fits in memory, such as a places or people file."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import polars as pl

from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading import typed_tables
from footpath.shared.reading.cells import as_written, tidy
from footpath.shared.reading.containers import kind_of, unpacked
from footpath.shared.reading.header import Fields
from footpath.shared.reading.later_headers import blank_later_headers
from footpath.shared.reading.tables import read_blocks

MAX_ROWS = 10_000_000
# A large table may have this many cells for each that is filled.
_MOST_SPARSE = 20


@dataclass(frozen=True)
class Table:
    """Tidy text cells in columns named by position, and each row's `line`.

    `cells` has no empty rows and no empty columns. `columns` has the position of each field.
    """

    header: list[str]
    cells: pl.DataFrame
    columns: dict[str, int]

    def is_empty(self, position: int) -> bool:
        return str(position) not in self.cells

    def column(self, position: int) -> pl.Series:
        if self.is_empty(position):
            return pl.repeat(None, self.cells.height, dtype=pl.String, eager=True)
        return self.cells[str(position)]

    def field(self, name: str) -> pl.Series:
        return self.column(self.columns.get(name, -1)).alias(name)


def _blocks(file: IO[bytes], fields: Fields, max_bytes: int) -> Iterator[typed_tables.Block]:
    kind = kind_of(file)
    lines = (block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b""))
    if kind in ("text", "json") and sum(lines) > MAX_ROWS:
        raise TooLargeError(f"The file has over {MAX_ROWS:,} lines, the limit.")
    # A JSON table's header is the keys of one block, so the file is not cut up.
    return read_blocks(
        file, kind, fields, block_bytes=max_bytes, max_rows=MAX_ROWS, only_fields=False
    )


def _filled_part(cells: pl.DataFrame, header: list[str], fields: Fields) -> pl.DataFrame:
    """Return a block as tidy text, without its empty rows and columns or a repeated header."""
    cells = _without_empty_columns(cells)
    cells = cells.with_columns(
        tidy(pl.lit(as_written(column))).alias(column.name)
        for column in cells.drop("line", "ragged")
    )
    cells = blank_later_headers(cells, header, fields)
    refuse_rows(cells, pl.col("ragged"), "has more cells than the header, or is damaged")
    cells = _without_empty_columns(cells).drop("ragged")
    if cells.width == 1:
        return cells.clear()
    return cells.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))


def _without_empty_columns(cells: pl.DataFrame) -> pl.DataFrame:
    empty = (c.name for c in cells if c.name.isdigit() and c.null_count() == cells.height)
    return cells.drop(empty)


def read_table(content: bytes, fields: Fields, max_bytes: int) -> Table:
    header: list[str] = []
    parts, filled_columns, rows, filled_cells = [], set(), 0, 0
    with unpacked(io.BytesIO(content), max_bytes) as file:
        for own_header, block in _blocks(file, fields, max_bytes):
            if header and own_header != header:
                raise InputError(
                    "Several sheets hold such a table, with different columns. Keep one."
                )
            header = own_header
            parts.append(part := _filled_part(block, header, fields))
            filled_columns.update(part.columns)
            rows += part.height
            filled_cells += sum(column.count() for column in part)
            typed_tables.check_density(rows * len(filled_columns), _MOST_SPARSE * filled_cells)
    if not rows:
        raise InputError("The file has a header but no rows.")
    cells = pl.concat(parts, how="diagonal")
    has_nul = pl.any_horizontal(pl.exclude("line").str.contains("\0", literal=True))
    refuse_rows(cells, has_nul, "holds a NUL character, so the file is damaged")
    columns = {name: found[0] for name, found in fields.match(header).items()}
    return Table([name.strip() for name in header], cells, columns)


def refuse_rows(rows: pl.DataFrame, wrong: pl.Expr, cause: str, advice: str = "") -> None:
    """Refuse the file if any row is wrong, naming its line."""
    lines = rows.filter(wrong)["line"].sort()
    if len(lines):
        others = f" So do {len(lines) - 1} more." if len(lines) > 1 else ""
        raise InputError(f"Line {lines[0]} {cause}.{others}{advice}")
