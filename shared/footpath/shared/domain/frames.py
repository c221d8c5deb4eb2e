"""Taking pandas frames wherever polars ones are taken. pandas itself is not a dependency."""

from typing import Any

import numpy as np
import polars as pl

from footpath.shared.errors import InputError


def as_polars(frame: Any, name: str) -> pl.DataFrame:
    """Return a pandas or polars frame as a polars one. A named index becomes columns.

    `polars.from_pandas` needs pyarrow, and refuses a column that has both numbers and text.
    """
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame if isinstance(frame, pl.DataFrame) else frame.collect()
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise InputError(f"{name} must be a pandas or polars frame, not a {type(frame).__name__}.")
    if levels := [one for one in frame.index.names if one is not None and one not in frame]:
        frame = frame.reset_index(levels)
    if len(repeated := frame.columns[frame.columns.duplicated()]):
        raise InputError(f"{name} has two columns named {repeated[0]!r}.")
    return pl.DataFrame({str(label): _as_series(column) for label, column in frame.items()})


def _as_series(column: Any) -> pl.Series:
    if zone := getattr(column.dtype, "tz", None):
        instants = _as_series(column.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        # A bare offset has no name.
        return instants.dt.convert_time_zone(getattr(zone, "key", None) or "UTC")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "mM":
        return pl.Series(column.dt.as_unit("us").to_numpy())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    # Each distinct value is converted once. A missing one has the code -1, and so takes the last.
    codes, distinct = column.factorize()
    return pl.Series([*distinct.tolist(), None], strict=False).gather(codes)
