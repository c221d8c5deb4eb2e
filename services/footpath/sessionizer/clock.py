"""When sightings happened: local times as instants, and entries with their exits."""

import polars as pl

from footpath.shared.domain.sightings import ENTER, EXIT
from footpath.shared.domain.stays import DAY_US, QUARTER_US


def to_instants(wall_clock_us: pl.Series, zone: str) -> tuple[pl.Series, int]:
    """Microseconds since 1970, and how many of the times fell in a change of the clocks.

    An hour that happens twice is read as the first. One that is skipped is read as if the
    clocks had not yet gone forward.
    """
    quarter = wall_clock_us // QUARTER_US
    wall = pl.col("quarter") * QUARTER_US

    def offset(time: pl.Expr, ambiguous: str) -> pl.Expr:
        zoned = time.cast(pl.Datetime("us")).dt.replace_time_zone(
            zone, ambiguous=pl.lit(ambiguous), non_existent="null"
        )
        return time - zoned.dt.epoch("us")

    table = quarter.drop_nulls().unique().to_frame("quarter")
    table = table.with_columns(
        offset=pl.coalesce(offset(wall, "earliest"), offset(wall - DAY_US, "earliest")),
        unclear=offset(wall, "null").is_null(),
    )
    offsets = quarter.replace_strict(table["quarter"], table["offset"], default=None)
    unclear = quarter.is_in(table.filter("unclear")["quarter"].implode()).sum()
    return wall_clock_us - offsets.cast(pl.Int64), int(unclear)


def resolve_times(sightings: pl.DataFrame, zone: str) -> tuple[pl.DataFrame, int]:
    """Stored sightings with `time_us` and `end_us` as instants, and the count of unclear times."""
    unclear = 0
    for name in ("time", "end"):
        is_local = sightings[f"{name}_is_local"].fill_null(False)
        if is_local.any():
            written = sightings[f"{name}_us"]
            instants, count = to_instants(written.set(~is_local, None), zone)
            sightings = sightings.with_columns(instants.fill_null(written).alias(f"{name}_us"))
            unclear += count * (name == "time")
    end = pl.coalesce("end_us", pl.col("time_us") + pl.col("dwell_us"))
    sightings = sightings.with_columns(end_us=end.clip(lower_bound=pl.col("time_us")))
    return sightings.drop("time_is_local", "end_is_local", "dwell_us"), unclear


def pair_triggers(sightings: pl.DataFrame) -> pl.DataFrame:
    """An entry to a zone and the exit within a day become an interval. The rest are points."""
    is_event = sightings["trigger"].is_not_null()
    if not is_event.any():
        return sightings
    leaves = pl.col("time_us").shift(-1)
    opens = pl.all_horizontal(
        pl.col("trigger") == ENTER,
        pl.col("trigger").shift(-1) == EXIT,
        leaves - pl.col("time_us") <= DAY_US,
        *(pl.col(name) == pl.col(name).shift(-1) for name in ("device", "sensor")),
    ).fill_null(False)
    events = sightings.filter(is_event).sort("device", "sensor", "time_us", "trigger")
    paired = events.with_columns(end_us=pl.when(opens).then(leaves)).filter(
        ~opens.shift(fill_value=False)
    )
    return pl.concat([sightings.filter(~is_event), paired])
