"""Data of awkward shapes, at two sizes, and the public sets: from upload to the last download."""

import tempfile

import numpy as np
import polars as pl

from footpath.simulator import simulate
from tests.benchmarks.features import FILES, shoppers_only
from tests.benchmarks.measure import measured_command, show_growth, watching
from tests.support.deployment import Deployment
from tests.support.venues import T0, analyse, csv, fetch, log_of, reference, run_arguments

PUBLIC = {
    "nantes-diaries": "sightings.csv",
    "pakdd-shop": "sightings.csv",
    "zoyi-store": "wifi_sessions.tsv",
    "brno-probes": ".",
    "ble-track": "track.csv",
    "vast-badges": "proxOut-MC2.csv",
}


def mall_files(mall, people=None):
    return mall.places, mall.people if people is None else people, [csv(shoppers_only(mall))]


def shapes(n):
    """(name, (places, people, logs)). Each has n sightings, but for the last two."""
    yield "3 places", mall_files(simulate(n // 310, stores=3, visits=4))
    yield "2,000 places", mall_files(simulate(n // 310, stores=2000, visits=4))
    log = pl.DataFrame({"sensor": np.arange(n) // 40 % 50, "time": T0 + 3 * np.arange(n)})
    log = log.with_columns(rssi=np.random.default_rng(0).integers(-90, -40, n))
    yield "one device", (None, pl.DataFrame({"device": [7]}), [csv(log.with_columns(device=7))])
    yield (
        "a device a sighting",
        (None, None, [csv(log.with_columns(device=np.arange(n), dwell=90))]),
    )
    mall, count = simulate(3200, visits=4), n // 50_000
    stated = {f"a{k}": pl.col(("gender", "age")[k % 2]) for k in range(count)}
    yield (
        "2 or 20 attributes",
        mall_files(mall, mall.people.select("device", "customer_id", **stated)),
    )
    logs = [log_of((f"d{k}", "A", k, k + 99)) for k in range(n // 1000)]
    yield "100 or 1,000 small uploads", (None, None, logs)


def whole_job(venue, places, people, logs):
    venue.configure()
    for put, frame in ((venue.put_places, places), (venue.put_people, people)):
        if frame is not None:
            put(csv(frame))
    for number, log in enumerate(logs):
        venue.upload(log, f"{number}.csv")
    analyse(venue)
    for name in FILES:
        fetch(venue, f"/results/{name}")


def main():
    table = {}
    with Deployment() as deployment:
        client, stack = deployment.serve().client(), deployment.processes["serve"].family()
        whole_job(client.venue("warm"), *mall_files(simulate(300)))
        for n in (100_000, 1_000_000):
            for number, (name, files) in enumerate(shapes(n)):
                with watching(stack) as used:
                    whole_job(client.venue(f"v{n}-{number}"), *files)
                table.setdefault(name, []).append(used)
    print("Seconds (MiB of the largest process) at 100,000 and 1 million sightings")
    show_growth(table)
    with tempfile.TemporaryDirectory() as out:
        for name, log in PUBLIC.items():
            used = measured_command(
                "run", *run_arguments(reference("data", name), log), "--out", out
            )
            print(f"footpath run on {name}: {used.seconds:.1f} s, {used.mib:.0f} MiB", flush=True)
