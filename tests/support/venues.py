"""Short ways to fill a venue and read it back."""

import io
import os
from pathlib import Path

import polars as pl
import pytest

from tests.support.deployment import ROOT
from tests.support.servers import wait_until

# 2 March 2026, a Monday, at 10:00 UTC.
T0 = 1_772_445_600


def reference(*steps):
    """A path in the public data and vendor examples, which are not part of the repository."""
    path = Path(os.environ.get("REFERENCE_DIR", ROOT.parent / "shared"), *steps)
    return path if path.exists() else pytest.skip(f"{path} is absent; set REFERENCE_DIR")


def run_arguments(folder, *sightings):
    arguments = [folder / name for name in sightings or ["sightings.csv"]]
    for name in ("places.csv", "people.csv", "venue.toml"):
        if (folder / name).exists():
            arguments += [f"--{name.split('.')[0]}", folder / name]
    return arguments


def csv(frame):
    return frame.write_csv().encode()


def log_of(*stays):
    """A CSV with a sighting a minute for each (device, sensor, first minute, last minute)."""
    rows = [f"{d},{s},{T0 + 60 * m}" for d, s, first, last in stays for m in range(first, last + 1)]
    return "\n".join(["device,sensor,time", *rows]).encode()


def load(venue, mall, sightings=None, attributes=("gender",)):
    """Send a simulated mall's files. Training takes most of a job, so few attributes are sent."""
    venue.configure({"timezone": "UTC", "opening_hours": "10:00-22:00"})
    venue.put_places(csv(mall.places))
    venue.put_people(csv(mall.people.select("device", "customer_id", *attributes)))
    venue.upload(csv(mall.sightings if sightings is None else sightings))
    return venue


def analyse(venue):
    job = venue.client.wait(venue.start_job())
    assert job.status == "succeeded", job.error
    return venue.call("GET", "/results/report.json")


def fetch(venue, path):
    with venue.client.stream("GET", venue.path + path) as response:
        return response.read()


def table(venue, name):
    content = io.BytesIO(fetch(venue, f"/results/{name}.csv"))
    return pl.read_csv(
        content, schema_overrides={"customer_id": pl.String}, infer_schema_length=None
    )


def outcome(venue):
    """All of the results that depend on neither the secret nor the job's id."""
    tables = [
        table(venue, name).drop("visitor", strict=False)
        for name in ("predictions", "stays", "visits")
    ]
    report = venue.call("GET", "/results/report.json")
    findings = {name: report[name] for name in report.keys() - {"venue", "job", "made_at"}}
    return [frame.write_csv() for frame in tables], findings


def follow(venue, copy, cursor=None, limit=1000):
    """Apply the change feed to `copy`. Returns the next cursor and the items."""
    items = []
    while True:
        page = venue.call(
            "GET", "/predictions", params={"limit": limit} | ({"cursor": cursor} if cursor else {})
        )
        for item in page["items"]:
            copy[item["customer_id"]] = item
            if item.get("deleted"):
                del copy[item["customer_id"]]
        cursor, items = page["next_cursor"], items + page["items"]
        if not page["has_more"]:
            return cursor, items


def settle(venue, seconds=120):
    """Wait until the venue's stays and predictions reflect all that it has accepted."""
    wait_until(
        lambda: venue.client.call("GET", venue.path, headers={"Prefer": "wait=10"})["up_to_date"],
        seconds,
    )
