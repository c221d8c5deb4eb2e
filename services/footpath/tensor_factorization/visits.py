"""Stays as visits, which are the unit from which a venue's patterns are learned."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from footpath.shared.domain.clock import DAY_US, HOUR_US, wall_clock_us
from footpath.shared.domain.stays import starts_run
from footpath.tensor_factorization.cells import Cells
from footpath.tensor_factorization.tensor import hours_stayed

# A visit seldom comes back to a place, so its places say more than as many independent draws would.
# At a weight of 1, a real store's patterns overlap so much that the fit depends on its start.
_PLACE_WEIGHT = 1.5


@dataclass(frozen=True)
class Visits:
    """Visits in order of visitor and time. In each `Cells`, a "visitor" is one visit."""

    # The VISITORS_STAYS that they were made from, and the venue's time zone.
    stays: pl.DataFrame
    zone: str
    # The hours stayed, by visit, place and hour of the day.
    time: Cells
    # What the model sees: a cell for each of a visit's places, at the hour at which it began.
    # A place weighs its share of the time, times the number of places, times _PLACE_WEIGHT.
    evidence: Cells
    # Each visit's visitor, its day counted from 1970, and its hours in all.
    visitor: np.ndarray
    day: np.ndarray
    hours: np.ndarray

    @classmethod
    def of(cls, stays: pl.DataFrame, places: int, zone: str) -> Visits:
        """Return the visits of some VISITORS_STAYS, of which there must be at least one."""
        is_first = stays.select(starts_run("row", "visit")).to_series()
        firsts, count = stays.filter(is_first), int(is_first.sum())
        by_visit = stays.with_columns(row=is_first.cum_sum() - 1)
        time = Cells.of(hours_stayed(by_visit, count, places, zone))
        began_us = wall_clock_us(firsts["start_us"].to_numpy(), zone)

        visit = time.visitor
        is_new = np.r_[True, (visit[1:] != visit[:-1]) | (time.place[1:] != time.place[:-1])]
        visit, at_place = visit[is_new], np.add.reduceat(time.value, np.flatnonzero(is_new))
        sizes, total = np.bincount(visit), np.bincount(visit, at_place)
        evidence = Cells(
            offsets=np.r_[0, sizes.cumsum()].astype(np.uint32),
            place=time.place[is_new],
            hour=(began_us // HOUR_US % 24).astype(np.uint32)[visit],
            value=_PLACE_WEIGHT * at_place * (sizes / total)[visit],
            shape=time.shape,
            unit=1.0,
        )
        visitor, day = firsts["row"].to_numpy(), began_us // DAY_US
        return cls(stays, zone, time, evidence, visitor, day, total * time.unit)

    def of_visitors(self, is_chosen: np.ndarray) -> Visits:
        """Return the visits of the visitors for whom a mask is True. Visitors keep their rows."""
        own = np.flatnonzero(is_chosen[self.visitor])
        cells = (self.time.of_visitors(own), self.evidence.of_visitors(own))
        stays = self.stays.filter(is_chosen[self.stays["row"].to_numpy()])
        return Visits(stays, self.zone, *cells, self.visitor[own], self.day[own], self.hours[own])

    def shuffled(self) -> Visits:
        """Return visits with the same starts and numbers of stays, but stays dealt at random."""
        length = pl.col("end_us") - pl.col("start_us")
        dealt = self.stays.with_columns(
            pl.col("place").shuffle(seed=0), end_us=pl.col("start_us") + length.shuffle(seed=0)
        )
        return Visits.of(dealt, self.time.shape[1], self.zone)

    @property
    def starting_hour(self) -> np.ndarray:
        return self.evidence.hour[self.evidence.offsets[:-1]]

    def hours_by_visitor(self, shares: np.ndarray, visitors: int) -> np.ndarray:
        """Return (visitor, pattern) hours, given each visit's (visit, pattern) shares."""
        columns = [np.bincount(self.visitor, self.hours * own, visitors) for own in shares.T]
        return np.stack(columns, axis=1)
