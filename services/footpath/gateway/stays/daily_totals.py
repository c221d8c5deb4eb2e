"""The daily totals that outlive `retention_days`. They name nobody.

Before a day's sightings expire, its totals are kept for the venue, and for each hour, place,
category and floor. Visitors are distinct, so theirs cannot be added up over days. For the venue,
the totals therefore also say how many of a day's visitors next came after 1, 2, ... days. Someone
then counts in a period on the last day on which they came.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from footpath.gateway.stays.counting import Tally, count, keyed_rows
from footpath.gateway.stays.groups import LEVELS, groups_of, passes_by_day
from footpath.gateway.stays.history import NEVER, History
from footpath.shared.domain.stay_table import SENSOR_DAYS

DAILY_TOTALS = pl.Schema(
    {
        "day": pl.Int32(),
        # "venue", "hour", "place", "category" or "floor", and the name of which one. Or "sensor",
        # whose `visitors` are the devices that it heard, so that gaps are still known.
        "level": pl.String(),
        "name": pl.String(),
        "visitors": pl.Int64(),
        "visits": pl.Int64(),
        "new_visitors": pl.Int64(),
        "seconds": pl.Float64(),
        # The rest is for the venue. Entry n of `back_within` counts the day's visitors who came
        # again within n days. It is as long as there was data after that day.
        "passes": pl.Int64(),
        "back_within": pl.List(pl.Int64()),
    }
)


def kept_totals(history: History) -> pl.DataFrame:
    """Return the totals of the days that are no longer whole in the table."""
    table = history.reader.table
    if not table.totals_key:
        return DAILY_TOTALS.to_frame()
    totals = history.reader.runtime.store.get_frame(table.totals_key)
    # Expiry goes by UTC days, so part of the last day may be left. Any other was sent again.
    day = pl.col("day")
    return totals.filter(~day.is_in(list(table.sightings_by_day)) | (day == day.max()))


def with_totals_until(history: History, last_day: int) -> pl.DataFrame | None:
    """Return the kept totals with those of the table's days up to this one, if any are new."""
    table, kept = history.reader.table, history.once(kept_totals)
    heard = table.days_heard
    days = sorted({day for day in heard if day <= last_day} - set(kept["day"]))
    if not days:
        return None
    back_within = _back_within(history, range(days[0], max(heard) + 1), days)
    rows = [row for day in days for row in _totals_of(history, day, back_within[day])]
    sensors = _in_table(history).filter(pl.col("day").is_in(days))
    sensors = sensors.select("day", level=pl.lit("sensor"), name="sensor", visitors="devices")
    totals = pl.concat([kept, pl.DataFrame(rows, DAILY_TOTALS), sensors], how="diagonal")
    return totals.sort("day", maintain_order=True)


def devices_by_sensor(history: History) -> pl.DataFrame:
    """Return the `devices` that each `sensor` heard on each `day`, expired ones too."""
    kept = history.once(kept_totals).filter(level="sensor")
    kept = kept.select("day", sensor="name", devices="visitors")
    return pl.concat(
        [kept, _in_table(history).filter(~pl.col("day").is_in(kept["day"].unique().implode()))]
    )


def _in_table(history: History) -> pl.DataFrame:
    partitions = history.section("sensor_days", pl.LazyFrame.lazy)
    return pl.concat([SENSOR_DAYS.to_frame(), *partitions]).drop("sightings")


def _totals_of(history: History, day: int, back_within: list[int]) -> Iterator[dict[str, Any]]:
    def row(level: str, name: str, tally: Tally) -> dict[str, Any]:
        counts = {
            field: round(vars(tally)[field]) for field in ("visitors", "visits", "new_visitors")
        }
        return {"day": day, "level": level, "name": name, "seconds": tally.seconds, **counts}

    days, passes = range(day, day + 1), history.once(passes_by_day).get(day, 0)
    whole = count(history, days).get(0, Tally())
    yield row("venue", "", whole) | {"passes": passes, "back_within": back_within}
    for hour, tally in count(history, days, "hour").items():
        yield row("hour", str(hour), tally)
    for level in LEVELS:
        groups = groups_of(history.places, level)
        for key, tally in count(history, days, groups.of_place).items():
            yield row(level, groups.names[key], tally)


def _back_within(history: History, span: range, days: list[int]) -> dict[int, list[int]]:
    """Return the column `back_within` for these days. `span` runs on to the table's last day."""
    last_seen = np.full(len(history.numbering), NEVER, np.int32)
    pairs = [pl.DataFrame(schema={"day": pl.Int32, "after": pl.Int32})]
    for rows in keyed_rows(history, span, "day"):
        for (day,), own in rows.filter(opens_day=1).group_by("day", maintain_order=True):
            visitors = own["visitor"].to_numpy()
            before = last_seen[visitors]
            before = before[before <= days[-1]]
            pairs.append(pl.DataFrame({"day": before, "after": day - before}))
            last_seen[visitors] = day
    returns = pl.concat(pairs)
    return {
        day: np.bincount(returns.filter(day=day)["after"], minlength=span.stop - day)
        .cumsum()
        .tolist()
        for day in days
    }
