"""Two weeks of visits, laid out in memory so that they are quick to count.

A visit belongs to the day on which it starts, and so to that day's block, even if some of its stays
lie in a later partition of the table. A **stop** is all of one visit's stays at one place.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from footpath.shared.domain.clock import DAY_US, HOUR_US, SECOND_US, wall_clock_us
from footpath.shared.domain.stays import starts_run


@dataclass(frozen=True)
class Numbering:
    """Visitors' numbers, from 0. A visitor keeps theirs when others are added."""

    # In ascending order, with each one's number.
    pseudonyms: np.ndarray
    numbers: np.ndarray

    @classmethod
    def empty(cls) -> Numbering:
        return cls(np.zeros(0, np.uint64), np.zeros(0, np.uint32))

    def __len__(self) -> int:
        return len(self.numbers)

    def including(self, pseudonyms: np.ndarray) -> Numbering:
        """Return a numbering that has these too. They are distinct and in ascending order."""
        at = np.searchsorted(self.pseudonyms, pseudonyms)
        is_new = at == np.searchsorted(self.pseudonyms, pseudonyms, "right")
        numbers = np.arange(len(self), len(self) + is_new.sum())
        return Numbering(
            np.insert(self.pseudonyms, at[is_new], pseudonyms[is_new]),
            np.insert(self.numbers, at[is_new], numbers),
        )

    def of(self, pseudonyms: pl.Series) -> np.ndarray:
        return self.numbers[np.searchsorted(self.pseudonyms, pseudonyms.to_numpy())]


@dataclass(frozen=True)
class Block:
    """Both frames have `visitor` (a number), `day`, `hour`, `seconds` and `is_new`.

    The day and the hour are those at which the visit starts. `is_new` is 1 for a visitor's first
    visit to the venue.
    """

    # In order of day. `opens_day` is 1 for a visitor's first visit of that day.
    visits: pl.DataFrame
    # In order of `place`. `visit` tells the block's visits apart, and `stays` counts the stays.
    stops: pl.DataFrame

    @classmethod
    def of(cls, stays: pl.DataFrame, numbering: Numbering, is_new: np.ndarray, zone: str) -> Block:
        """Return the block of these stays, which have a `place` and are in order of visit.

        `is_new` says, by a visitor's number, whether they have no visit in an earlier block.
        """
        stays = stays.with_columns(visit=starts_run("visitor", "visit_start_us").cum_sum() - 1)
        visits = stays.group_by("visit", maintain_order=True).agg(
            pl.first("visitor", "visit_start_us"), pl.max("end_us")
        )
        number = numbering.of(visits["visitor"])
        wall_us = wall_clock_us(visits["visit_start_us"].to_numpy(), zone)
        visits = visits.with_columns(
            visitor=number,
            day=(wall_us // DAY_US).astype(np.int32),
            hour=(wall_us // HOUR_US % 24).astype(np.uint8),
        )
        visits = visits.select(
            "visitor",
            "day",
            "hour",
            is_new=(starts_run("visitor") & pl.Series(is_new[number])).cast(pl.UInt8),
            opens_day=starts_run("visitor", "day").cast(pl.UInt8),
            seconds=_as_seconds(pl.col("end_us") - pl.col("visit_start_us")),
        )
        stops = stays.group_by(pl.col("place").cast(pl.UInt16), "visit").agg(
            seconds=_as_seconds((pl.col("end_us") - pl.col("start_us")).sum()),
            stays=pl.len().clip(upper_bound=2**16 - 1).cast(pl.UInt16),
        )
        stops = stops.sort(pl.col("place").cast(pl.UInt64) * 2**32 + pl.col("visit"))
        stops = stops.hstack(visits.drop("seconds", "opens_day")[stops["visit"]])
        return cls(visits.sort("day").rechunk(), stops.rechunk())

    def size(self) -> float:
        return self.visits.estimated_size() + self.stops.estimated_size()


def _as_seconds(length_us: pl.Expr) -> pl.Expr:
    return (length_us / SECOND_US).cast(pl.Float32)
