"""What every reader gives: tables, whose cells come in blocks.

A block has text, number or time columns that are named by their position from 0. It also has each
row's `line`, and whether the row is `ragged`: damaged, and not to be trusted.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

SAMPLE_ROWS = 1000
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass
class Table:
    """A header and its rows.

    Records such as JSON's have no header, so each run of them is a table of its own. Its header
    is all the keys so far, in the order in which they appeared.
    """

    header: list[str]
    # A block with all the columns of the first rows.
    sample: pl.DataFrame
    # Yields blocks with these columns.
    read: Callable[[Sequence[int]], Iterator[pl.DataFrame]]
    sheet: str = ""


def with_lines(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return frame.with_columns(line=pl.int_range(pl.len()) + first_line, ragged=False)


def by_position(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    columns = [column.alias(str(position)) for position, column in enumerate(frame)]
    return with_lines(pl.DataFrame(columns), first_line)


def only(block: pl.DataFrame, positions: Sequence[int]) -> pl.DataFrame:
    return block.select(*map(str, positions), "line", "ragged")
