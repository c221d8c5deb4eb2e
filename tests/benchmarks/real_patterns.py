"""Whether patterns hold on two real stores: between seeds, between halves, and as data arrives."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from tests.benchmarks.measure import target
from tests.support.in_process import InProcess
from tests.support.patterns import agreement, changed_by_a_week, most_alike, real_store


def between_seeds(gateway, name):
    # Each has a venue of its own, since a job leans towards the last one's number of patterns.
    found = [
        gateway.analyse(real_store(gateway, name, f"{name}-{seed}", seed=seed))["patterns"]
        for seed in range(5)
    ]
    for one in found[0]:
        print(f"  {one['share']:4.0%}  {one['name']} (halves: {one['reproducibility']})")
    counts = [len(patterns) for patterns in found]
    target("spread of five seeds' counts", np.ptp(counts), "<=", 0)
    target("least count", min(counts), ">=", 2)
    target(
        "worst agreement of seeds", min(agreement(found[0], other) for other in found), ">=", 0.95
    )
    target("most alike places", max(map(most_alike, found)), "<=", 0.9)
    return counts[0]


def between_halves(gateway, name, split, **settings):
    side = pl.col("wifi_id").hash(split) % 2
    label = f"{name}-{split}-{len(settings)}"
    venues = (real_store(gateway, name, f"{label}-{n}", side == n, **settings) for n in (0, 1))
    return [gateway.analyse(venue)["patterns"] for venue in venues]


def main():
    for name, least in (("zoyi-store", 0.8), ("zoyi-year", 0.85)):
        with tempfile.TemporaryDirectory() as folder:
            gateway = InProcess(Path(folder))
            print(name)
            count = between_seeds(gateway, name)
            for settings in ({"patterns": {"count": count}}, {}):
                halves = [between_halves(gateway, name, split, **settings) for split in range(5)]
                found = [agreement(*pair) if all(pair) else 0 for pair in halves]
                how = "at that count" if settings else "each choosing its count"
                print(
                    f"  halves, {how}: {np.round(found, 2)} with {[list(map(len, pair)) for pair in halves]}"
                )
                target(f"worst pattern of five pairs of halves, {how}", min(found), ">=", least)
            target("changed by one more week", changed_by_a_week(gateway, name), "<=", 0.05)
