"""The venue's figures. Each shard of visitors makes tallies, which are then added up.

A tally's row has the name of its `figure`, a `key` such as a day or a place, a `second_key` for a
table of two dimensions, and a `count`.
"""

import numpy as np
import polars as pl

from footpath.shared.domain.clock import (
    DAY_US,
    HOUR_US,
    MINUTE_US,
    SECOND_US,
    date_of,
    wall_clock_us,
)
from footpath.shared.domain.places import Places
from footpath.shared.domain.stays import merge_runs, split_by_hour, starts_run
from footpath.shared.schemas.report import (
    DayFigures,
    Figures,
    Flow,
    HourFigures,
    PlaceFigures,
    Silence,
    VisitLengths,
)

# Where the bins of visits' lengths start.
_VISIT_MINUTES = (0, 5, 15, 30, 45, 60, 90, 120, 180, 240)
_MANY_VISITS = 10
_MAX_FLOWS = 300


def _tally(
    figure: str,
    frame: pl.DataFrame,
    key: str | pl.Expr,
    second_key: str | int = 0,
    count: pl.Expr | None = None,
) -> pl.LazyFrame:
    keyed = frame.lazy().with_columns(key=key, second_key=second_key)
    counted = keyed.group_by("key", "second_key").agg(count=pl.len() if count is None else count)
    return counted.cast(pl.Int64).with_columns(figure=pl.lit(figure))


def tally_shard(stays: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Return the tallies of a frame of VISITORS_STAYS."""
    people = pl.col("row").n_unique()
    wall = pl.Series(wall_clock_us(stays["start_us"].to_numpy(), zone))
    stays = stays.with_columns(
        day=wall // DAY_US, hour=wall % DAY_US // HOUR_US, previous=pl.col("place").shift()
    )
    arrives = starts_run("row", "visit")
    visits = merge_runs(stays, arrives).with_columns(weekday=(pl.col("day") + 3) % 7)
    length_us = (visits["end_us"] - visits["start_us"]).to_numpy()
    visits = visits.with_columns(
        length=np.searchsorted(_VISIT_MINUTES, length_us / MINUTE_US, "right") - 1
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
    ]
    return pl.concat(pl.collect_all(tallies))


class _Totals:
    """The tallies of all shards, added up."""

    def __init__(self, tallies: pl.DataFrame) -> None:
        self._sums = tallies.group_by("figure", "key", "second_key").agg(pl.sum("count"))

    def rows(self, figure: str) -> pl.DataFrame:
        return self._sums.filter(figure=figure).drop("figure").sort("key", "second_key")

    def by_key(self, figure: str) -> dict[int, int]:
        return dict(self.rows(figure).drop("second_key").rows())

    def dense(self, figure: str, keys: int, second_keys: int = 1) -> np.ndarray:
        table, own = np.zeros((keys, second_keys), int), self.rows(figure)
        table[own["key"].to_numpy(), own["second_key"].to_numpy()] = own["count"]
        return table if second_keys > 1 else table[:, 0]


def build_figures(tallies: pl.DataFrame, places: Places, silences: list[Silence]) -> Figures:
    totals = _Totals(tallies)
    arrivals, by_visits = totals.dense("arrivals", 7, 24), totals.dense("frequency", 11)[1:]
    flows, category = totals.rows("flows"), pl.Series(places.category_of_place)
    between = flows.with_columns(
        category.gather(flows[end]).alias(end) for end in ("key", "second_key")
    )
    between = between.filter(pl.col("key") != pl.col("second_key"))
    return Figures(
        by_day=_by_day(totals),
        by_hour=[
            HourFigures(hour=hour, visits=arrivals[:, hour].sum(), visitors=visitors)
            for hour, visitors in enumerate(totals.dense("hour_visitors", 24))
        ],
        visits_by_weekday_and_hour=arrivals.tolist(),
        dwell=VisitLengths(
            mean_visit_seconds=round(
                sum(totals.by_key("visit_seconds").values()) / max(int(arrivals.sum()), 1)
            ),
            from_minutes=list(_VISIT_MINUTES),
            visits=totals.dense("visit_lengths", len(_VISIT_MINUTES)).tolist(),
        ),
        visitors_by_visits=by_visits.tolist(),
        returning_visitors=by_visits[1:].sum(),
        places=_by_place(totals, places, int(by_visits.sum())),
        flows=_busiest(flows, places.names),
        category_flows=_busiest(between.group_by("key", "second_key").sum(), places.categories),
        silent_sensors=silences,
    )


def _by_day(totals: _Totals) -> list[DayFigures]:
    visits, new = totals.by_key("day_visits"), totals.by_key("day_new")
    return [
        DayFigures(
            date=date_of(day),
            visits=visits[day],
            visitors=visitors,
            new=new.get(day, 0),
            returning=visitors - new.get(day, 0),
        )
        for day, visitors in totals.by_key("day_visitors").items()
    ]


def _by_place(totals: _Totals, places: Places, everyone: int) -> list[PlaceFigures]:
    stays, seconds = totals.by_key("place_stays"), totals.by_key("place_seconds")
    figures = [
        PlaceFigures(
            place=places.items[place].name,
            category=places.items[place].category,
            visitors=visitors,
            share=round(visitors / everyone, 4),
            stays=stays[place],
            mean_dwell_seconds=round(seconds[place] / stays[place]),
        )
        for place, visitors in totals.by_key("place_visitors").items()
    ]
    return sorted(figures, key=lambda place: -place.visitors)


def _busiest(flows: pl.DataFrame, names: list[str]) -> list[Flow]:
    busiest = flows.sort("count", "key", "second_key", descending=[True, False, False])
    return [
        Flow(origin=names[origin], destination=names[destination], moves=moves)
        for origin, destination, moves in busiest.head(_MAX_FLOWS).rows()
    ]
