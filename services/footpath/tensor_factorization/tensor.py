"""The visitor x place x hour tensor."""

import numpy as np
import polars as pl
from scipy.sparse import coo_array

from footpath.shared.domain.clock import HOUR_US
from footpath.shared.domain.stays import split_by_hour

# A stay with no length, such as the last at a gate, still shows where its visitor was.
_LEAST_US = 1_000_000


def hours_stayed(stays: pl.DataFrame, visitors: int, places: int, zone: str) -> coo_array:
    pieces = split_by_hour(stays, zone)
    stay, hour = pieces["stay"].to_numpy(), pieces["hour"].to_numpy()
    row, place = stays["row"].to_numpy().astype(np.int64), stays["place"].to_numpy()
    key = (row * places + place)[stay] * 24 + hour
    order = np.argsort(key, kind="stable")
    firsts = np.flatnonzero(np.diff(key[order], prepend=-1))
    length_us = np.add.reduceat(pieces["length_us"].clip(_LEAST_US).to_numpy()[order], firsts)
    shape = (visitors, places, 24)
    return coo_array(
        (length_us / HOUR_US, np.unravel_index(key[order[firsts]], shape)), shape=shape
    )
