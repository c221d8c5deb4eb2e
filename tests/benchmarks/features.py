"""Every feature through each of its interfaces, at three sizes and on awkward shapes of data."""

import gc
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from footpath.attribute_classifier import AttributeClassifier
from footpath.path_gender import FuzzyCMedoids
from footpath.sessionizer import sessionize
from footpath.simulator import simulate
from footpath.tensor_factorization import factorize
from tests.benchmarks.measure import target, watching
from tests.support.browser import browser_page, sign_in
from tests.support.deployment import FOOTPATH, Deployment, environment
from tests.support.patterns import tensor_and_planted
from tests.support.venues import (
    T0,
    analyse,
    csv,
    fetch,
    follow,
    load,
    log_of,
    reference,
    run_arguments,
)

SIZES = {"10,000": 30, "1 million": 3100, "10 million": 31_000}
FILES = ("predictions.csv", "stays.csv", "visits.csv", "report.html")


def in_python(mall):
    sightings, (x, _) = mall.sightings, tensor_and_planted(mall)
    paths = (
        mall.stays.group_by("visit", maintain_order=True)
        .agg(pl.col("store") % 11)["store"]
        .to_list()
    )
    counts = x.sum(axis=2)
    yield "sessionize", lambda: sessionize(sightings)
    yield "factorize", lambda: factorize(x)
    yield "FuzzyCMedoids", lambda: FuzzyCMedoids(8).fit(paths)
    yield (
        "AttributeClassifier",
        lambda: AttributeClassifier().fit(counts, mall.truth["gender"].to_numpy()),
    )


def over_http(venue, mall, folder, page):
    customer = mall.people["customer_id"][0]
    venue.configure({"timezone": "UTC"})
    yield (
        "places and people",
        lambda: (venue.put_places(folder / "places.csv"), venue.put_people(folder / "people.csv")),
    )
    yield "upload", lambda: venue.wait_until_read(venue.upload(folder / "sightings.csv"))
    yield "job", lambda: analyse(venue)
    for name in FILES:
        yield name, lambda name=name: fetch(venue, f"/results/{name}")
    yield "whole feed", lambda: follow(venue, {})
    yield (
        "audience and its export",
        lambda: (
            venue.save_audience("a", {"categories": ["Books"], "control_share": 0.1}),
            fetch(venue, "/audiences/a/members.csv"),
        ),
    )
    yield (
        "dashboard results page",
        lambda: (
            page.goto(f"{venue.client.http.base_url}{venue.path[3:]}/results"),
            page.wait_for_selector("[data-drawn]"),
        ),
    )
    yield "customer export", lambda: fetch(venue, f"/customer-exports/{customer}")
    yield "erasure", lambda: venue.erase(customer)


def run_command(arguments, folder):
    command = psutil.Popen(
        [FOOTPATH, "run", *arguments, "--out", folder / "out"],
        env=environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    processes = [command]
    with watching(processes) as used:
        command.stderr.readline()
        processes += command.children(recursive=True)
        assert command.wait() == 0
    return used


def awkward():
    n, rng = 1_000_000, np.random.default_rng(0)
    for name, stores in (("3 places", 3), ("2,000 places", 2000)):
        yield name, lambda venue, mall=simulate(3100, stores=stores): load(venue, mall)  # noqa: B008
    log = pl.DataFrame(
        {
            "sensor": np.arange(n) // 40 % 50,
            "time": T0 + 3 * np.arange(n),
            "rssi": rng.integers(-90, -40, n),
        }
    )
    yield (
        "one device, a million sightings",
        lambda venue: (
            venue.put_people(b"device\none"),
            venue.upload(csv(log.with_columns(device=pl.lit("one")))),
        ),
    )
    yield (
        "a million devices, one each",
        lambda venue: venue.upload(csv(log.with_columns(device=np.arange(n), dwell=90))),
    )
    mall = simulate(3100)
    many = mall.people.select(
        "device",
        "customer_id",
        *(pl.col(("gender", "age")[k % 2]).alias(f"a{k}") for k in range(20)),
    )
    yield "20 attributes", lambda venue: load(venue, mall).put_people(csv(many))
    yield (
        "a thousand small uploads",
        lambda venue: [
            venue.upload(log_of((f"d{k}", "A", k, k + 99)), f"{k}.csv") for k in range(1000)
        ],
    )


def measured(function, processes, repeats=3):
    runs = []
    for _ in range(repeats):
        with watching(processes) as used:
            function()
        runs.append(used)
    return min(runs, key=lambda run: run.seconds)


def main():
    table = {}
    gc.freeze()
    with (
        Deployment() as deployment,
        browser_page(deployment.url) as page,
        tempfile.TemporaryDirectory() as scratch,
    ):
        sign_in(page, deployment.serve())
        stack, folder = deployment.processes["serve"].family(), Path(scratch)
        analyse(load(deployment.client().venue("warm"), simulate(300)))
        for _, warm_up in in_python(simulate(30)):
            warm_up()
        for visitors in SIZES.values():
            (mall := simulate(visitors, seed=29)).write(folder)
            for name, function in in_python(mall):
                table.setdefault(f"Python: {name}", []).append(
                    measured(function, [psutil.Process()])
                )
            for name, function in over_http(
                deployment.client().venue(f"v{visitors}"), mall, folder, page
            ):
                table.setdefault(f"HTTP: {name}", []).append(
                    measured(function, stack, 1 if name in ("upload", "job", "erasure") else 3)
                )
            table.setdefault("Command: run", []).append(run_command(run_arguments(folder), folder))

        print(f"Seconds (MiB of the largest process) at {', '.join(SIZES)} sightings")
        for name, row in sorted(
            table.items(), key=lambda item: -item[1][2].seconds / item[1][1].seconds
        ):
            print(
                f"  {name:34}" + "".join(f"{used.seconds:8.2f} ({used.mib:4.0f})" for used in row),
                flush=True,
            )
        target(
            "worst growth in time for ten times the input",
            max(row[2].seconds / row[1].seconds for row in table.values()),
            "<=",
            12,
        )
        target(
            "worst growth in memory",
            max(row[2].mib / row[1].mib for row in table.values()),
            "<=",
            12,
        )

        for number, (name, fill) in enumerate(awkward()):
            (venue := deployment.client().venue(f"awkward{number}")).configure()
            with watching(stack) as used:
                fill(venue)
                analyse(venue)
                for file in FILES:
                    fetch(venue, f"/results/{file}")
            print(f"  {name}: {used.seconds:.1f} s, {used.mib:.0f} MiB", flush=True)
        for name, log in (("nantes-diaries", "sightings.csv"), ("zoyi-store", "wifi_sessions.tsv")):
            used = run_command(run_arguments(reference("data", name), log), folder)
            print(f"  footpath run on {name}: {used.seconds:.1f} s, {used.mib:.0f} MiB")
