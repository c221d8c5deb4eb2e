"""When sightings happened: local times as instants, and zones' entries with their exits."""

import polars as pl

from footpath.shared.domain.clock import DAY_US, to_instants
from footpath.shared.domain.sightings import ENTER, EXIT


def resolve_times(sightings: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Make `time_us` and `end_us` instants, and add `was_local` and `in_a_clock_change`."""
    sightings = sightings.with_columns(
        was_local=pl.any_horizontal("time_is_local", "end_is_local").fill_null(False),
        in_a_clock_change=False,
    )
    for name in ("time", "end"):
        is_local = sightings[f"{name}_is_local"].fill_null(False)
        if is_local.any():
            written = sightings[f"{name}_us"]
            instants, unclear = to_instants(written.set(~is_local, None), zone)
            sightings = sightings.with_columns(instants.fill_null(written).alias(f"{name}_us"))
            if name == "time":
                sightings = sightings.with_columns(in_a_clock_change=unclear)
    end = pl.coalesce("end_us", pl.col("time_us") + pl.col("dwell_us"))
    sightings = sightings.with_columns(end_us=end.clip(lower_bound=pl.col("time_us")))
    return sightings.drop("time_is_local", "end_is_local", "dwell_us")


def latest_ends(sightings: pl.DataFrame) -> pl.Series:
    """Return how late each sighting may end, once the sightings of later days are known.

    That is a day later for a zone's entry with no later event on its `day`, since an exit may come.
    """
    end = pl.coalesce("end_us", "time_us")
    if sightings["trigger"].count():
        is_event = pl.col("trigger").is_not_null()
        last_event = pl.col("time_us").filter(is_event).max().over("device", "sensor", "day")
        is_open = (pl.col("trigger") == ENTER) & (pl.col("time_us") == last_event)
        end = pl.when(is_open).then(pl.col("time_us") + DAY_US).otherwise(end)
    return sightings.select(end).to_series()


def pair_triggers(sightings: pl.DataFrame) -> pl.DataFrame:
    """Make an interval of each entry to a zone and the exit within a day. The rest stay points."""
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
