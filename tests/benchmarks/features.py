"""Every feature through each of its interfaces, at three sizes. The sightings are simulated."""

import gc
import tempfile
from collections import defaultdict
from pathlib import Path

import polars as pl
import psutil

from footpath.attribute_classifier import AttributeClassifier, rank_sensors
from footpath.path_gender import FuzzyCMedoids, PathClassifier, memberships
from footpath.sessionizer import sessionize
from footpath.simulator import simulate
from footpath.tensor_factorization import factorize
from tests.benchmarks.measure import measured, measured_command, show_growth
from tests.support.browser import browser_page, sign_in
from tests.support.deployment import Deployment
from tests.support.patterns import tensor_and_planted
from tests.support.venues import analyse, csv, fetch, load, run_arguments, settle

# Each leaves some 310 sightings.
VISITORS = (32, 3200, 32_000)
FILES = ("predictions.csv", "stays.csv", "visits.csv", "report.json", "report.html")
AUDIENCE = {"categories": ["Books"], "control_share": 0.1}


def shoppers_only(mall):
    """Fixed devices would make up most of a small log."""
    return mall.sightings.join(mall.people, "device", "semi", maintain_order="left").rechunk()


def in_python(mall):
    sightings, (x, _) = shoppers_only(mall), tensor_and_planted(mall)
    visits = mall.stays.group_by("visit", maintain_order=True).agg(
        pl.first("person"), pl.col("store") % 11
    )
    paths, person = visits["store"].to_list(), visits["person"].to_numpy()
    counts, gender = x.sum(axis=2), mall.truth["gender"].to_numpy()
    return {
        "sessionize": lambda: sessionize(sightings),
        "factorize": lambda: factorize(x),
        "FuzzyCMedoids": lambda: FuzzyCMedoids(8).fit(paths),
        "memberships": lambda: memberships(paths, paths[:8]),
        "PathClassifier": lambda: PathClassifier().fit(paths, gender[person], person),
        "rank_sensors": lambda: rank_sensors(counts),
        "AttributeClassifier": lambda: AttributeClassifier().fit(counts, gender),
    }


def read_feed(page_after):
    page = page_after(None)
    while page["has_more"]:
        page = page_after(page["next_cursor"])


def loading(venue, folder):
    venue.configure({"timezone": "UTC"})
    return {
        "places": lambda: venue.put_places(folder / "places.csv"),
        "people": lambda: venue.put_people(folder / "people.csv"),
        "upload": lambda: venue.wait_until_read(venue.upload(folder / "sightings.csv")),
        "stays": lambda: settle(venue),
        "job": lambda: analyse(venue),
    }


def reading(venue, ids):
    return {
        **{name: lambda name=name: fetch(venue, f"/results/{name}") for name in FILES},
        "whole feed": lambda: read_feed(
            lambda at: venue.call("GET", f"/predictions?cursor={at or ''}")
        ),
        "whole feed, by the client": lambda: read_feed(lambda at: vars(venue.changes(at))),
        "one customer": lambda: venue.customer(ids[0]),
        "30 customers": lambda: venue.customers(ids[:30]),
        "saving an audience": lambda: venue.save_audience("a", AUDIENCE),
        "audience export": lambda: fetch(venue, "/audiences/a/members.csv"),
        "uplift": lambda: fetch(venue, "/audiences/a/uplift?since=2026-03-16"),
        "customer export": lambda: fetch(venue, f"/customer-exports/{ids[0]}"),
    }


def on_the_dashboard(venue, page, customer_id):
    def visit(tab, ready):
        page.goto(f"{venue.client.http.base_url}{venue.path[3:]}/{tab}")
        page.wait_for_selector(ready)

    def look_up():
        visit("customers", "[name=customer]")
        page.fill("[name=customer]", customer_id)
        page.press("[name=customer]", "Enter")
        page.wait_for_selector("#customer dd")

    return {
        "data": lambda: visit("data", "table"),
        "results": lambda: visit("results", "[data-drawn]"),
        "audiences": lambda: visit("audiences", "#size:not(:empty)"),
        "finding a customer": look_up,
    }


def changing(venue, mall):
    later = shoppers_only(mall).tail(1000).with_columns(pl.col("time") + 86_400)
    raddecs = [
        {
            "transmitterId": device,
            "timestamp": time * 1000,
            "rssiSignature": [{"receiverId": sensor, "rssi": rssi}],
        }
        for device, sensor, time, rssi in later.rows()
    ]
    venue.call("PUT", "/feeds/raddec", json={"secret": "for-the-benchmark"})
    secret, uploads = {"Authorization": "Bearer for-the-benchmark"}, []

    def score_fresh():
        uploads.append(venue.wait_until_read(venue.upload(csv(later))))
        settle(venue)

    return {
        "1,000 new sightings, scored": score_fresh,
        "a push of 1,000 sightings": lambda: venue.call(
            "POST", "/feeds/raddec", json=raddecs, headers=secret
        ),
        "withdrawing an upload": lambda: venue.call("DELETE", f"/uploads/{uploads[0].id}"),
        "erasure": lambda: venue.erase(mall.people["customer_id"][0]),
        "deleting the venue": lambda: venue.call("DELETE"),
    }


def measure_all(deployment, page, mall, folder):
    """(name, measurement) for each feature."""
    venue, ids = deployment.client().venue("mall"), mall.people["customer_id"].to_list()
    stack = deployment.processes["serve"].family()
    for interface, features, processes, repeats in (
        ("Python", lambda: in_python(mall), [psutil.Process()], 5),
        ("HTTP", lambda: loading(venue, folder), stack, 1),
        ("HTTP", lambda: reading(venue, ids), stack, 5),
        ("Dashboard", lambda: on_the_dashboard(venue, page, ids[0]), stack, 3),
        ("HTTP", lambda: changing(venue, mall), stack, 1),
    ):
        for name, function in features().items():
            # The collector would otherwise walk the benchmark's own inputs.
            gc.freeze()
            yield f"{interface}: {name}", measured(function, processes, repeats)
    out = ["--out", folder / "out"]
    yield "Command: simulate", measured_command("simulate", "--visitors", mall.truth.height, *out)
    yield "Command: run", measured_command("run", *run_arguments(folder), *out)
    yield "Command: compare", measured_command("compare", *run_arguments(folder))


def main():
    table, sizes = defaultdict(list), []
    with (
        Deployment() as deployment,
        browser_page(deployment.url) as page,
        tempfile.TemporaryDirectory() as scratch,
    ):
        sign_in(page, deployment.serve())
        analyse(load(deployment.client().venue("warm"), simulate(300)))
        for visitors in VISITORS:
            (mall := simulate(visitors, seed=29, visits=4)).write(folder := Path(scratch))
            (sightings := shoppers_only(mall)).write_csv(folder / "sightings.csv")
            sizes.append(f"{sightings.height:,}")
            for name, used in measure_all(deployment, page, mall, folder):
                table[name].append(used)
    print(f"Seconds (MiB of the largest process) at {', '.join(sizes)} sightings")
    show_growth(table)
