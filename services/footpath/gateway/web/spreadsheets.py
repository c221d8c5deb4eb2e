"""Writing CSV in which users' text stays text."""

from collections.abc import Iterable
from typing import IO

import polars as pl


def _as_text(cells: pl.Expr) -> pl.Expr:
    """An apostrophe before what a spreadsheet would run. A sign and digits alone stay exact."""
    runs = cells.str.contains(r"^[=+\-@\t\r]") & ~cells.str.contains(r"^[+-][0-9]+$")
    return pl.when(runs).then("'" + cells).otherwise(cells).name.keep()


def write_csv(file: IO[bytes], frames: Iterable[pl.DataFrame], trusted: Iterable[str] = ()) -> None:
    """`frames` are the slices of one table. `trusted` columns hold no text from users."""
    for number, frame in enumerate(frames):
        if not number:
            header = pl.DataFrame([frame.columns], orient="row").select(_as_text(pl.all()))
            file.write(header.write_csv(include_header=False).encode())
        guarded = frame.with_columns(_as_text(pl.col(pl.String).exclude(list(trusted))))
        file.write(guarded.write_csv(include_header=False, float_scientific=False).encode())
