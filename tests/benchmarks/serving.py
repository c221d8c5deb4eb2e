"""Lookups, the change feed and fresh scoring, with a million simulated customers. Needs wrk."""

import re
import subprocess
import sys

import httpx
import numpy as np
import polars as pl

from tests.benchmarks.measure import target, timed
from tests.support.deployment import Deployment
from tests.support.servers import Process, free_port, program, wait_until
from tests.support.venues import T0, analyse, csv, fetch, settle

BARE = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/v1/venues/{venue}/customers/{customer_id}")
async def bare(venue: str, customer_id: str):
    return {"customer_id": customer_id}
uvicorn.run(app, port=int(sys.argv[1]), access_log=False)
"""
ANY_CUSTOMER = 'request = function() return wrk.format("GET", "/v1/venues/v1000000/customers/c" .. math.random(0, 999999)) end'


def sightings(rng, devices, day):
    n = len(devices)
    columns = {
        "device": devices,
        "sensor": rng.integers(0, 25, n) + 15 * (devices % 2),
        "dwell": 600,
    }
    return csv(pl.DataFrame({**columns, "time": T0 + day * 86_400 + rng.integers(0, 36_000, n)}))


def crowd(deployment, customers):
    venue = deployment.client().venue(f"v{customers}")
    rng = np.random.default_rng(0)
    ids = np.arange(customers)
    gender = pl.when(pl.col("device") < 3000).then(pl.format("g{}", pl.col("device") % 2))
    venue.configure()
    venue.put_people(
        csv(
            pl.DataFrame({"device": ids}).with_columns(
                customer_id=pl.format("c{}", "device"), gender=gender
            )
        )
    )
    venue.upload(sightings(rng, ids, 0))
    analyse(venue)
    costs = []
    for day in range(1, 5):
        file = sightings(rng, rng.integers(0, customers, 1000), day)
        costs.append(timed(lambda file=file: (venue.upload(file), settle(venue)), 1)[0])
    return venue, min(costs)


def throughput(deployment, url):
    (script := deployment.folder / "ids.lua").write_text(ANY_CUSTOMER)
    command = [
        program("wrk"),
        "-t1",
        "-c16",
        "-d3",
        "-s",
        script,
        "-H",
        f"Authorization: Bearer {deployment.key}",
        url,
    ]
    found = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in found
    return float(re.search(r"Requests/sec:\s*(\S+)", found)[1])


def main():
    with Deployment(requests_per_minute=10**8) as deployment:
        _, small = crowd(deployment.serve(), 100_000)
        venue, large = crowd(deployment, 1_000_000)
        print(
            f"Scoring 1,000 new sightings: {large:.2f} s, and {small:.2f} s with a tenth of the history"
        )
        target("fresh scoring at ten times the history", large / small, "<=", 2)

        bare_url = f"http://127.0.0.1:{(port := free_port())}"
        deployment.processes["bare"] = Process([sys.executable, "-c", BARE, port], deployment.log)
        wait_until(lambda: httpx.get(bare_url, trust_env=False), ignoring=[httpx.TransportError])
        ours, bare = (
            max(throughput(deployment, url) for _ in range(2)) for url in (deployment.url, bare_url)
        )
        print(f"Lookups a second: {ours:,.0f}; a bare route: {bare:,.0f}")
        target("lookup throughput against a bare route", ours / bare, ">=", 0.5)

        cursor = ""
        for limit in [10_000] * 99 + [9000]:
            cursor = re.search(
                rb'"next_cursor": "(.+?)"',
                fetch(venue, f"/predictions?limit={limit}&cursor={cursor}")[-300:],
            )[1].decode()
        first, last = (
            timed(lambda at=at: fetch(venue, f"/predictions?cursor={at}"), 20)[0]
            for at in ("", cursor)
        )
        print(f"The feed's first page: {first * 1000:.1f} ms; its last: {last * 1000:.1f} ms")
        target("the feed's last page against its first", last / first, "<=", 1.5)
