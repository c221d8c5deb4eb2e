"""Building the visitor x place x hour tensor from stays."""

import numpy as np
import polars as pl
from scipy.sparse import coo_array

from footpath.shared.domain.clock import HOUR_US
from footpath.shared.domain.stays import split_by_hour

# A stay with no length, such as the last at a gate, still shows where its visitor was.
_MIN_LENGTH_US = 1_000_000


def hours_stayed(stays: pl.DataFrame, visitors: int, places: int, zone: str) -> coo_array:
    """Return the hours stayed, with the shape (visitors, places, 24).

    `stays` has the columns row (the visitor's position), place, start_us and end_us. A stay is
    split at each hour of the day in the time zone `zone`, and the same hour of all days is summed.
    """
    pieces = split_by_hour(stays, zone)
    stay, hour = pieces["stay"].to_numpy(), pieces["hour"].to_numpy()
    row, place = stays["row"].to_numpy().astype(np.int64), stays["place"].to_numpy()
    key = (row * places + place)[stay] * 24 + hour
    order = np.argsort(key, kind="stable")
    run_starts = np.flatnonzero(np.diff(key[order], prepend=-1))
    length_us = np.add.reduceat(
        pieces["length_us"].clip(_MIN_LENGTH_US).to_numpy()[order], run_starts
    )
    shape = (visitors, places, 24)
    return coo_array(
        (length_us / HOUR_US, np.unravel_index(key[order[run_starts]], shape)), shape=shape
    )
