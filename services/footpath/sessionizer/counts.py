"""The report's counts: what was kept, what was left out and why, and who was seen."""

from collections.abc import Sequence

import polars as pl

from footpath.shared.domain.stay_table import DEVICE_REASONS, SIGHTING_REASONS
from footpath.shared.schemas.report import StayCounts


def count_shard(
    visitors: pl.DataFrame, stays: pl.DataFrame, device_days: pl.DataFrame
) -> StayCounts:
    """Count one shard's VISITORS, VISITORS_STAYS and DEVICE_DAYS."""
    device_days = device_days.cast({pl.UInt32: pl.Int64})
    left_out = {reason: device_days[reason].sum() for reason in SIGHTING_REASONS}
    devices_left_out = {}
    for reason in DEVICE_REASONS:
        own = device_days.filter(left_out_as=reason)
        left_out[reason] = own["kept"].sum()
        # A stray date leaves out a day, not its devices.
        if reason != "stray_dates":
            devices_left_out[reason] = own["device"].n_unique()
    is_seen, is_predicted = pl.col("visits") > 0, pl.col("customer_id").is_not_null()
    people = visitors.select(
        visitors=is_seen.sum(),
        visits=pl.sum("visits"),
        customers=is_predicted.sum(),
        customers_not_seen=(is_predicted & ~is_seen).sum(),
        visitors_not_enrolled=(~is_predicted).sum(),
    )
    return StayCounts(
        rows_kept=device_days.filter(pl.col("left_out_as").is_null())["kept"].sum(),
        left_out=left_out,
        devices_left_out=devices_left_out,
        times_in_a_clock_change=device_days["in_a_clock_change"].sum(),
        stays=stays.height,
        **people.row(0, named=True),
    )


def add_counts(shards: Sequence[StayCounts], passes: int) -> StayCounts:
    totals = shards[0].model_dump()
    for shard in shards[1:]:
        for name, value in shard:
            if isinstance(value, dict):
                totals[name] = {key: totals[name][key] + count for key, count in value.items()}
            else:
                totals[name] += value
    return StayCounts(**totals | {"passes": passes})
