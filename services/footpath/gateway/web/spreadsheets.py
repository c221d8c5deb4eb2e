"""Writing CSV in which users' text stays text."""

from collections.abc import Iterable, Iterator

import polars as pl


def _as_text(cells: pl.Expr) -> pl.Expr:
    """Put an apostrophe before what a spreadsheet would run. A sign and digits stay exact."""
    runs = cells.str.contains(r"^[=+\-@\t\r]") & ~cells.str.contains(r"^[+-][0-9]+$")
    return pl.when(runs).then("'" + cells).otherwise(cells).name.keep()


def csv_blocks(frames: Iterable[pl.DataFrame], trusted: Iterable[str] = ()) -> Iterator[bytes]:
    """Yield the slices of one table as CSV. `trusted` columns hold no text from users."""
    for number, frame in enumerate(frames):
        if not number:
            header = pl.DataFrame([frame.columns], orient="row").select(_as_text(pl.all()))
            yield header.write_csv(include_header=False).encode()
        guarded = frame.with_columns(_as_text(pl.col(pl.String).exclude(list(trusted))))
        yield guarded.write_csv(include_header=False, float_scientific=False).encode()
