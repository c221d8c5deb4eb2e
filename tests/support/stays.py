import polars as pl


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
