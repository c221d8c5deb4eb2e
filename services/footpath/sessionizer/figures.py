"""A shard's part of the venue's figures: counts that add up over shards.

A row is `figure`, the keys `a` and `b`, and a `count`.
"""

import numpy as np
import polars as pl

from footpath.shared.domain.stays import (
    DAY_US,
    HOUR_US,
    MINUTE_US,
    SECOND_US,
    VISIT_MINUTES,
    merge_runs,
    split_by_hour,
    starts_run,
    wall_clock_us,
)
from footpath.shared.schemas.tasks import AnalysisSpec

_MANY_VISITS = 10


def _tally(
    figure: str,
    frame: pl.DataFrame,
    a: str | pl.Expr,
    b: str | int = 0,
    count: pl.Expr | None = None,
) -> pl.LazyFrame:
    keyed = frame.lazy().with_columns(a=a, b=b)
    counted = keyed.group_by("a", "b").agg(count=pl.len() if count is None else count)
    return counted.cast(pl.Int64).with_columns(figure=pl.lit(figure))


def tally_figures(stays: pl.DataFrame, heard: pl.DataFrame, spec: AnalysisSpec) -> pl.DataFrame:
    """`heard` has the number of sightings by `sensor` (its position in the uploads) and `day`."""
    zone, people = spec.settings.zone, pl.col("row").n_unique()
    wall = pl.Series(wall_clock_us(stays["start_us"].to_numpy(), zone))
    stays = stays.with_columns(
        day=wall // DAY_US, hour=wall % DAY_US // HOUR_US, previous=pl.col("place").shift()
    )
    arrives = starts_run("row", "visit")
    visits = merge_runs(stays, arrives).with_columns(weekday=(pl.col("day") + 3) % 7)
    length_us = (visits["end_us"] - visits["start_us"]).to_numpy()
    visits = visits.with_columns(
        length=np.searchsorted(VISIT_MINUTES, length_us / MINUTE_US, "right") - 1
    )
    pieces = split_by_hour(stays, zone)
    present = pieces.with_columns(stays["row"].gather(pieces["stay"]))
    seconds = ((pl.col("end_us") - pl.col("start_us")) // SECOND_US).sum()
    last_visits = visits.filter(pl.col("row").is_last_distinct())
    tallies = [
        _tally("day_visits", visits, "day"),
        _tally("day_visitors", visits, "day", count=people),
        _tally("day_new", visits.filter(visit=1), "day"),
        _tally("arrivals", visits, "weekday", "hour"),
        _tally("hour_visitors", present, "hour", count=people),
        _tally("visit_lengths", visits, "length"),
        _tally("visit_seconds", visits, "length", count=seconds),
        _tally("frequency", last_visits, pl.col("visit").clip(upper_bound=_MANY_VISITS)),
        _tally("place_visitors", stays, "place", count=people),
        _tally("place_stays", stays, "place"),
        _tally("place_seconds", stays, "place", count=seconds),
        _tally("flows", stays.filter(~arrives & starts_run("place")), "previous", "place"),
        _tally("heard", heard, "sensor", "day", pl.sum("len")),
    ]
    return pl.concat(pl.collect_all(tallies))
