"""Reading a request's body as a table that fits in memory, such as a places or people file."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import polars as pl

from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading import typed_tables
from footpath.shared.reading.blocks import Table
from footpath.shared.reading.cells import tidied
from footpath.shared.reading.containers import naming, unpack
from footpath.shared.reading.header import (
    Fields,
    Positions,
    check_complete,
    check_distinct,
    describe_columns,
)
from footpath.shared.reading.later_headers import blank_later_headers
from footpath.shared.reading.tables import open_file

MAX_ROWS = 10_000_000
# A large table may have this many cells for each that is filled.
_MOST_SPARSE = 20
_BLOCK_BYTES = 64 << 20


@dataclass
class TableFile:
    """Tidy text cells in columns named by position, and each row's `line`.

    `cells` has no empty rows and no empty columns.
    """

    header: list[str] = field(default_factory=list)
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    columns: Positions = field(default_factory=dict)
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)

    def is_taken(self, position: int) -> bool:
        return any(position in positions for positions in self.columns.values())

    def understood(self) -> dict[str, Any]:
        """Return what a receipt says of how the file was read."""
        return {"columns": describe_columns(self.header, self.columns), "encoding": self.encoding}

    def is_empty(self, position: int) -> bool:
        return str(position) not in self.cells

    def column(self, position: int) -> pl.Series:
        if self.is_empty(position):
            return pl.repeat(None, self.cells.height, dtype=pl.String, eager=True)
        return self.cells[str(position)]

    def field(self, name: str) -> pl.Series:
        """Return a field's cells. Several columns are joined as they are in a log."""
        parts = [self.column(position) for position in self.columns.get(name, [-1])]
        return pl.select(pl.concat_str(parts, separator="-").alias(name)).to_series()


def _tables(
    content: bytes, fields: Fields, max_bytes: int, encoding: str | None, whole: TableFile
) -> Iterator[Table]:
    """Yield the tables of every file in the content. Their encoding and notes go to `whole`."""
    for name, file in unpack(io.BytesIO(content), max_bytes):
        with naming(name), open_file(file, encoding) as opened:
            if opened.encoding and _count_lines(opened.content) > MAX_ROWS:
                raise TooLargeError(f"The file has over {MAX_ROWS:,} lines, the limit.")
            for table in opened.tables(fields, _BLOCK_BYTES, MAX_ROWS):
                with naming(table.sheet):
                    check_complete(table.header, fields, fields.match(table.header))
                yield table
            whole.encoding = opened.encoding
            whole.notes += opened.notes


def _count_lines(file: IO[bytes]) -> int:
    file.seek(0)
    return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b""))


def _filled_part(cells: pl.DataFrame, header: list[str], fields: Fields) -> pl.DataFrame:
    """Return a block as tidy text, without its empty rows and columns or a repeated header."""
    cells = _without_empty_columns(cells)
    cells = cells.with_columns(map(tidied, cells.drop("line", "ragged")))
    cells = blank_later_headers(cells, header, fields, fields.match(header))
    refuse_rows(cells, pl.col("ragged"), "has more cells than the header, or is damaged")
    cells = _without_empty_columns(cells).drop("ragged")
    if cells.width == 1:
        return cells.clear()
    return cells.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))


def _without_empty_columns(cells: pl.DataFrame) -> pl.DataFrame:
    empty = (c.name for c in cells if c.name.isdigit() and c.null_count() == cells.height)
    return cells.drop(empty)


def read_table(content: bytes, fields: Fields, max_bytes: int, encoding: str | None) -> TableFile:
    whole = TableFile()
    parts, filled_columns, rows, filled_cells = [], set(), 0, 0
    for table in _tables(content, fields, max_bytes, encoding, whole):
        # Later JSON records may bring more keys.
        if table.header[: len(whole.header)] != whole.header:
            raise InputError(
                "Several sheets or files hold such a table, with different columns. Keep one."
            )
        whole.header = table.header
        for block in table.read(range(len(table.header))):
            parts.append(part := _filled_part(block, table.header, fields))
            filled_columns.update(part.columns)
            rows += part.height
            filled_cells += sum(column.count() for column in part)
            typed_tables.check_density(rows * len(filled_columns), _MOST_SPARSE * filled_cells)
    if not rows:
        raise InputError(
            "The file has a header but no rows." if whole.header else "The file is empty."
        )
    whole.cells = pl.concat(parts, how="diagonal")
    has_nul = pl.any_horizontal(pl.exclude("line").str.contains("\0", literal=True))
    refuse_rows(whole.cells, has_nul, "holds a NUL character, so the file is damaged")
    whole.columns = fields.match(whole.header)
    check_distinct(whole.header, fields, whole.columns)
    whole.header = [name.strip() for name in whole.header]
    return whole


def refuse_rows(rows: pl.DataFrame, wrong: pl.Expr, cause: str, advice: str = "") -> None:
    """Refuse the file if any row is wrong, naming its line."""
    lines = rows.filter(wrong)["line"].sort()
    if len(lines):
        others = f" So do {len(lines) - 1} more." if len(lines) > 1 else ""
        raise InputError(f"Line {lines[0]} {cause}.{others}{advice}")
