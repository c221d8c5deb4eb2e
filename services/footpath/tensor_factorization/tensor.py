"""The visitor x place x hour tensor."""

import numpy as np
import polars as pl
from scipy.sparse import coo_array

from footpath.shared.stays import HOUR_US, split_by_hour

# A stay with no length, such as the last at a gate, still shows where its visitor was.
_LEAST_US = 1_000_000


def hours_stayed(stays: pl.DataFrame, visitors: int, places: int, zone: str) -> coo_array:
    pieces = split_by_hour(stays, zone)
    cells = (
        stays.select("row", "place")[pieces["stay"]]
        .with_columns(pieces["hour"], pieces["length_us"].clip(_LEAST_US))
        .group_by("row", "place", "hour")
        .agg(pl.sum("length_us"))
        .sort("row", "place", "hour")
    )
    where = tuple(cells[name].to_numpy().astype(np.int32) for name in ("row", "place", "hour"))
    return coo_array((cells["length_us"].to_numpy() / HOUR_US, where), shape=(visitors, places, 24))
