from dataclasses import replace

import polars as pl

from footpath.simulator import simulate
from footpath.simulator.radio import Reception

# A store hears 90% of its probes, and each neighbour 45% of them, 15 dB fainter.
FAINT_NEIGHBOURS = Reception({0: (0.9, -58), 1: (0.45, -73), -1: (0.45, -73)}, fading_db=6)


def mall_with_stays_from(seconds, visitors, reception=None, **options):
    """Return a mall whose sensors all work, without the stays that are shorter than this."""
    mall = simulate(visitors, failing_sensors=0, **options)
    stays = mall.stays.filter(pl.col("end") - pl.col("start") >= seconds)
    return replace(mall, stays=stays, reception=reception or mall.reception)


def stay_f1(mall, found):
    """A hit is at the right place and overlaps half of the union."""
    truth = mall.stays.select(
        "start",
        "end",
        device=mall.devices["device"].gather(mall.stays["radio"]),
        place=pl.Series(mall.mall.sensors).gather(mall.stays["store"]),
    )
    found = found.join(mall.devices, "device", "semi")
    starts, ends = pl.col("start", "start_right"), pl.col("end", "end_right")
    overlap = pl.min_horizontal(ends) - pl.max_horizontal(starts)
    union = pl.max_horizontal(ends) - pl.min_horizontal(starts)
    hits = truth.join(found, ["device", "place"]).filter(2 * overlap >= union).height
    return 2 * hits / (truth.height + found.height)
