"""Reading a table that fits in memory, such as a places or people file."""

import io
from dataclasses import dataclass
from typing import IO

import polars as pl

from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading import delimited, json_tables, typed_tables
from footpath.shared.reading.cells import as_written, tidy
from footpath.shared.reading.containers import kind_of, unpacked
from footpath.shared.reading.header import Fields

MAX_ROWS = 10_000_000


@dataclass(frozen=True)
class Table:
    """Tidy text cells in columns named by position, and each row's `line`. No empty rows."""

    header: list[str]
    cells: pl.DataFrame
    columns: dict[str, int]

    def field(self, name: str) -> pl.Expr:
        cells = pl.col(str(self.columns[name])) if name in self.columns else pl.lit(None, pl.String)
        return cells.alias(name)


def _blocks(file: IO[bytes], fields: Fields) -> list[typed_tables.Block]:
    kind = kind_of(file)
    if kind == "parquet":
        return list(typed_tables.read_parquet(file, fields, MAX_ROWS))
    if kind == "workbook":
        return list(typed_tables.read_workbook(file, fields))
    if kind == "json":
        return [
            json_tables.read_records(*block, fields)
            for block in json_tables.json_lines(file, 1 << 30)
        ]
    content = file.read()
    text = io.TextIOWrapper(io.BytesIO(content), delimited.encoding_of(content)).read()
    if text.count("\n") > MAX_ROWS:
        raise TooLargeError(f"The file has over {MAX_ROWS:,} lines, the limit.")
    dialect, header = delimited.sniff(text[: 1 << 20], fields)
    body = "".join(text.split("\n", dialect.lines_before_data)[dialect.lines_before_data :])
    cells = delimited.read_cells(body.encode(), dialect, list(range(dialect.width)))
    return [(header, cells.with_columns(pl.col("line") + dialect.lines_before_data + 1))]


def read_table(content: bytes, fields: Fields, max_bytes: int) -> Table:
    with unpacked(io.BytesIO(content), max_bytes) as file:
        blocks = _blocks(file, fields)
    if not blocks:
        raise InputError("The file has a header but no rows.")
    if any(header != blocks[0][0] for header, _ in blocks):
        raise InputError("Several sheets hold such a table, with different columns. Keep one.")
    header, cells = [name.strip() for name in blocks[0][0]], pl.concat(cells for _, cells in blocks)
    refuse_rows(cells, pl.col("ragged"), "has more cells than the header, or is damaged")

    positions = [str(position) for position in range(len(header))]
    cells = cells.select("line", *(tidy(pl.lit(as_written(cells[p]))).alias(p) for p in positions))
    empty = pl.all_horizontal(pl.col(positions).is_null())
    header_again = pl.all_horizontal(
        pl.col(position).eq_missing(name or None)
        for position, name in zip(positions, header, strict=True)
    )
    cells = cells.filter(~empty & ~header_again)
    if cells.is_empty():
        raise InputError("The file has a header but no rows.")
    has_nul = pl.any_horizontal(pl.col(positions).str.contains("\0", literal=True))
    refuse_rows(cells, has_nul, "holds a NUL character, so the file is damaged")
    columns = {name: found[0] for name, found in fields.match(header).items()}
    return Table(header, cells, columns)


def refuse_rows(rows: pl.DataFrame, wrong: pl.Expr, cause: str) -> None:
    """Refuse the file if any row is wrong, naming its line."""
    lines = rows.filter(wrong)["line"].sort()
    if len(lines):
        others = f" So do {len(lines) - 1} more." if len(lines) > 1 else ""
        raise InputError(f"Line {lines[0]} {cause}.{others}")
