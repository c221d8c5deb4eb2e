"""Turning screened sightings into rows of the stays table: stays, with their visits, and passes."""

import polars as pl

from footpath.sessionizer.clock import pair_triggers
from footpath.sessionizer.screening import KEPT, Screened
from footpath.sessionizer.stays import find_stays, number_values, signal_dbm
from footpath.shared.domain.clock import days_of
from footpath.shared.domain.stay_table import PASSES, STAYS
from footpath.shared.domain.stays import with_visit_starts
from footpath.shared.schemas.stay_table import TableInputs


def find_rows(
    screened: Screened, wanted: pl.DataFrame, inputs: TableInputs
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the STAYS and PASSES of the `wanted` device-days, which have a `visitor`."""
    row, visitors = number_values(wanted["visitor"])
    keys = screened.device_days.columns
    numbered = wanted.select(*keys, row=row)
    own = screened.device_days.join(numbered, keys, "left", nulls_equal=True, maintain_order="left")
    rows = screened.rows.with_columns(
        row=own["row"].gather(screened.rows["device_day"]),
        signal=signal_dbm(inputs.settings.rssi_scale),
    )
    columns = ["row", "device", "sensor", "place", "day", "time_us", "end_us", "signal", "trigger"]
    rows = rows.filter(pl.col("reason") == KEPT, pl.col("row").is_not_null()).select(columns)
    rows = rows.with_columns(is_outside=inputs.places.is_outside[rows["place"].to_numpy()])

    stays = _stays(rows, inputs)
    heard_outside = rows.filter("is_outside").select("row", "day").unique()
    visit_days = stays.filter(pl.col("start_us") == pl.col("visit_start_us"))
    passes = heard_outside.join(visit_days.cast({"row": pl.UInt32}), ["row", "day"], "anti")
    stays, passes = (
        frame.with_columns(visitor=visitors.gather(frame["row"])) for frame in (stays, passes)
    )
    return stays.select(STAYS.names()), passes.select(PASSES.names())


def _stays(rows: pl.DataFrame, inputs: TableInputs) -> pl.DataFrame:
    places, settings = inputs.places, inputs.settings
    rows = pair_triggers(rows)
    if places.is_outside.any():
        # A probe that is loudest outside must not make a stay of its echo inside, and a gate to the
        # outside ends a stay. Any other sighting outside says nothing against being inside.
        can_outweigh = pl.col("signal").is_not_null() | (settings.sensor_kind == "gate")
        rows = rows.filter(~pl.col("is_outside") | (pl.col("end_us").is_null() & can_outweigh))
    stays = find_stays(rows, settings)
    stays = stays.filter(~(places.is_sensitive | places.is_outside)[stays["place"].to_numpy()])
    return with_visit_starts(stays, settings.visit_gap_minutes, "row").with_columns(
        day=days_of(stays["start_us"].to_numpy(), settings.zone),
        place_id=places.ids.gather(stays["place"]),
    )
