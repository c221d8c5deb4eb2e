"""A customer's stays packed as bytes, so that one customer can be scored without any search."""

from collections.abc import Sequence

import numpy as np
import polars as pl

_STAY = np.dtype([("place", "<i4"), ("start_us", "<i8"), ("end_us", "<i8")])


def pack(stays: pl.DataFrame, visitors: int) -> pl.Series:
    """For each `row`, its stays."""
    packed = np.empty(stays.height, _STAY)
    for name in _STAY.names or ():
        packed[name] = stays[name].to_numpy()
    firsts = np.searchsorted(stays["row"].to_numpy(), np.arange(visitors + 1))
    edges = (firsts * _STAY.itemsize).tolist()
    content = packed.tobytes()
    return pl.Series(
        "history", [content[edges[n] : edges[n + 1]] for n in range(visitors)], pl.Binary
    )


def unpack(histories: Sequence[bytes]) -> pl.DataFrame:
    """Stays: `row` (a position in `histories`), `place`, `start_us`, `end_us`."""
    packed = np.frombuffer(b"".join(histories), _STAY)
    row = np.repeat(
        np.arange(len(histories)), [len(history) // _STAY.itemsize for history in histories] or 0
    )
    return pl.DataFrame(
        {"row": row, **{name: packed[name].astype(np.int64) for name in _STAY.names or ()}}
    )
