"""A table's first rows, from which to judge what its columns hold."""

import re
from collections.abc import Iterable
from functools import cache

import polars as pl

from footpath.shared.reading.cells import BLANKS, as_written

MAC = r"^'?(?!\d+$)(?:[0-9a-f]{2}[:.-]?){5}[0-9a-f]{2}$"
CLOCK = r"^\d{1,2}[:h]\d\d(?::\d\d(?:[.,]\d+)?)?[ a-z.]*(?:[+-][\d:]+)?$"
DATE = r"^(?:\d{1,4}[-/. ]+\w+[-/. ]+\d{1,4}|20\d{6})(?:[ t]00:00:00[.0]*)?$"
# A Unix time, or a date with a time of day.
MOMENT = (
    r"^[12]\d{9}(?:\d{2,4}|\d{6}|\d{9})?(?:[.,]\d+)?$"
    r"|\d{4}.*\d:\d\d|\d:\d\d.*\d{4}|\d[-/.]\d\d?[-/.]\d+[ t,]+\d\d?[:h.]\d\d"
)
_BLANKS = frozenset(BLANKS)


class Sample:
    def __init__(self, block: pl.DataFrame) -> None:
        """`block` has columns that are named by position. One that it lacks is empty."""
        self._block = block
        self.cells = cache(self._cells)

    def _cells(self, column: int) -> list[str]:
        """Return a column's cells in lower case, with "" for a blank."""
        if str(column) not in self._block:
            return [""] * self._block.height
        written = self._block[str(column)]
        if written.dtype == pl.Duration:
            written = written.dt.total_seconds()
        cells = ((cell or "").strip(' \t\r"').lower() for cell in as_written(written))
        return ["" if cell in _BLANKS else cell for cell in cells]

    def filled(self, column: int) -> list[str]:
        return list(filter(None, self.cells(column)))

    def distinct(self, column: int) -> int:
        return len(set(self.filled(column)))

    def mostly(self, column: int, pattern: str) -> bool:
        """Return True if over half of the column's filled cells match."""
        cells, search = self.filled(column), re.compile(pattern).search
        return 2 * sum(bool(search(cell[:200])) for cell in cells) > len(cells)

    def those_mostly(self, columns: Iterable[int], pattern: str) -> list[int]:
        return [column for column in columns if self.mostly(column, pattern)]

    def group_alike(self, first: int, second: int) -> bool:
        """Return True if two columns' cells pair off one to one, as two names for a thing do."""
        pairs = {
            pair for pair in zip(self.cells(first), self.cells(second), strict=True) if all(pair)
        }
        return len(pairs) == len({one for one, _ in pairs}) == len({two for _, two in pairs})
