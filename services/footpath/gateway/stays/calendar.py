"""Which days a venue has data for, and what its table says of each without a block being read."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from footpath.gateway.stays.daily_totals import kept_totals
from footpath.gateway.stays.history import History


@dataclass
class Calendar:
    # From the first day that has data to the last.
    days: range
    # By position in `days`: whether any sensor heard anything, and the number of visits.
    is_heard: np.ndarray
    visits: np.ndarray

    @classmethod
    def of(cls, history: History) -> Calendar:
        table = history.reader.table
        expired = history.once(kept_totals).filter(pl.col("level") == "venue")
        visits = history.visits_by_day | dict(expired["day", "visits"].rows())
        heard = table.days_heard | visits.keys()
        days = range(min(heard), max(heard) + 1) if heard else range(0)
        return cls(
            days,
            np.array([day in heard for day in days], bool),
            np.array([visits.get(day, 0) for day in days], int),
        )


def overlap(some: range, others: range) -> range:
    start = max(some.start, others.start)
    return range(start, max(min(some.stop, others.stop), start))
