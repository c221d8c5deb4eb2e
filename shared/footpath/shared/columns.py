"""Changing the few cells of a column that need it, without the cost of looking hard at the rest."""

from collections.abc import Callable

import polars as pl


def change_where(
    cells: pl.Series, is_wanted: pl.Series, change: Callable[[pl.Expr], pl.Expr]
) -> pl.Series:
    """Return the cells with some changed. `pl.when` would work out the change for all of them."""
    rows = is_wanted.arg_true()
    if rows.is_empty():
        return cells
    changed = cells.gather(rows).to_frame("cell").select(change(pl.col("cell"))).to_series()
    return (
        changed.alias(cells.name)
        if len(rows) == len(cells)
        else cells.clone().scatter(rows, changed)
    )
