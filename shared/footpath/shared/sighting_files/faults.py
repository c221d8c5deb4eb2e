"""Recording why rows cannot be read, without quoting them."""

import numpy as np
import polars as pl

from footpath.shared.reading.cells import shape_of
from footpath.shared.schemas.api import BadRow
from footpath.shared.schemas.sightings import MAX_EXAMPLES


class Faults:
    """Records the first thing that is wrong with each row."""

    def __init__(self, cells: pl.DataFrame) -> None:
        self._cells = cells
        self.wrong = np.zeros(cells.height, bool)
        self.examples: list[BadRow] = []

    def add(self, rows: pl.Series, cause: str, show: str | None = None) -> None:
        """Mark rows as wrong. An example gives the form of its cell in the column `show`."""
        if not rows.any():
            return
        new = rows.fill_null(False).to_numpy() & ~self.wrong
        self.wrong |= new
        for row in np.flatnonzero(new)[:MAX_EXAMPLES].tolist():
            form = shape_of(str(self._cells[show][row] or "")) if show else ""
            detail = f" (it has the form {form!r})" if form else ""
            self.examples.append(BadRow(line=self._cells["line"][row], cause=cause + detail))
