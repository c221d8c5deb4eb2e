"""RADIUS detail logs: records of a line with a date, and then indented lines of `name = value`."""

import re
from collections.abc import Iterator, Sequence
from typing import IO

import polars as pl

from footpath.shared.reading.blocks import SAMPLE_ROWS, Table
from footpath.shared.reading.delimited import count_lines, whole_lines
from footpath.shared.reading.header import check_width

# The name under which a record's first line is given.
_FIRST_LINE = "Logged-At"
_MOST_ATTRIBUTES = 1000
_BLOCK_BYTES = 8 << 20


def is_detail_log(head: bytes) -> bool:
    return bool(re.match(rb"\s*[^\n=]*\d:\d\d[^\n=]*\n(?:[ \t]+[\w.:-]+ = [^\n]*\n){2}", head))


def read_detail_log(file: IO[bytes], block_bytes: int) -> Iterator[Table]:
    header: list[str] = []
    first_line = 1
    while block := _whole_records(file, min(block_bytes, _BLOCK_BYTES)):
        attributes = _attributes(block, first_line)
        header = list(dict.fromkeys([*header, *attributes["name"].unique(maintain_order=True)]))
        check_width(header)
        yield _table(attributes, header)
        first_line += count_lines(block)


def _whole_records(file: IO[bytes], size: int) -> bytes:
    lines = [whole_lines(file, size)]
    while len(lines) < _MOST_ATTRIBUTES and (line := whole_lines(file, 0)):
        if not line[:1].isspace():
            file.seek(-len(line), 1)
            break
        lines.append(line)
    return b"".join(lines)


def _attributes(block: bytes, first_line: int) -> pl.DataFrame:
    """Return `name`, `value` and `line`, which is that on which the attribute's record starts."""
    text = pl.Series("text", [block.decode("utf-8-sig", "replace")]).str.split("\n").explode()
    lines = text.to_frame().with_columns(line=pl.int_range(pl.len()) + first_line)
    is_first = pl.col("text").str.contains(r"^\S")
    name, value = (pl.col("text").str.splitn(" = ", 2).struct[part] for part in (0, 1))
    attributes = lines.select(
        line=pl.when(is_first).then("line").forward_fill(),
        name=pl.when(is_first).then(pl.lit(_FIRST_LINE)).otherwise(name.str.strip_chars()),
        value=pl.when(is_first).then("text").otherwise(value).str.strip_chars('"\r '),
    )
    return attributes.drop_nulls()


def _table(attributes: pl.DataFrame, header: list[str]) -> Table:
    def cells(rows: pl.DataFrame, positions: Sequence[int]) -> pl.DataFrame:
        block = rows.filter(name=_FIRST_LINE).select("line", ragged=False)
        for position in positions:
            own = rows.filter(name=header[position]).select(
                "line", pl.col("value").alias(str(position))
            )
            block = block.join(own.unique("line", keep="first"), "line", "left")
        return block.sort("line")

    return Table(
        header,
        cells(attributes.head(5 * SAMPLE_ROWS), range(len(header))),
        lambda positions: iter([cells(attributes, positions)]),
    )
