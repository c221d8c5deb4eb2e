"""Footfall over HTTP beside DuckDB, on a simulated year of 10 million stays. Needs wrk."""

import datetime as dt
import threading
from statistics import median

import duckdb
import numpy as np
import polars as pl
import psutil

from tests.benchmarks.measure import target, timed, watching
from tests.benchmarks.serving import throughput
from tests.support.deployment import Deployment
from tests.support.venues import analyse, csv

FIRST = dt.date(2025, 1, 1)
VISITORS, VISITS, PLACES = 1_000_000, 3_340_000, 110
# The peer's file is laid out for it: sorted by day, with visits numbered and their days worked out.
BY_VISIT = """
    SELECT visitor, visit, any_value(day) AS day, max("end") - min(start) AS seconds
    FROM stays WHERE day BETWEEN $first AND $last GROUP BY visitor, visit"""
FIGURES = """count(DISTINCT visitor), count(*), count(*) FILTER (visit = 1), avg(seconds)"""
QUERIES = {
    None: f"SELECT {FIGURES} FROM ({BY_VISIT})",
    "day": f"SELECT {FIGURES}, day FROM ({BY_VISIT}) GROUP BY day ORDER BY day",
    "place": f"""SELECT {FIGURES}, place FROM (
        SELECT visitor, visit, place, sum("end" - start) AS seconds FROM stays
        WHERE day BETWEEN $first AND $last GROUP BY ALL) GROUP BY place ORDER BY place""",
}


def year_of_stays(rng):
    """Everyone comes once, some very often, and nobody twice a day. A visit has three stays."""
    extra = (VISITORS * rng.random(VISITS - VISITORS) ** 2).astype(int)
    visits = pl.DataFrame(
        {"device": np.r_[np.arange(VISITORS), extra], "day": rng.integers(0, 365, VISITS)}
    )
    visits = visits.unique().sort("day", "device")
    midnight = int(dt.datetime.combine(FIRST, dt.time(), dt.UTC).timestamp())
    arrival = (
        midnight + visits["day"].to_numpy() * 86_400 + rng.integers(36_000, 70_000, visits.height)
    )
    first_place = (PLACES * rng.random(visits.height) ** 2).astype(int)
    steps = np.c_[first_place, rng.integers(1, PLACES // 2, (visits.height, 2))]
    return pl.DataFrame(
        {
            "device": np.repeat(visits["device"].to_numpy(), 3),
            "sensor": 100 + steps.cumsum(axis=1).ravel() % PLACES,
            "time": (arrival[:, None] + [0, 900, 1800]).ravel(),
            "dwell": rng.integers(60, 850, 3 * visits.height),
        }
    )


def peer(venue, folder):
    venue.download("stays.csv", folder / "stays.csv")
    seconds = pl.col("start", "end").str.to_datetime("%Y-%m-%dT%H:%M:%S%:z").dt.epoch("s")
    stays = pl.scan_csv(folder / "stays.csv").select(
        "visit", "place", seconds, visitor=pl.col("visitor").hash()
    )
    stays = stays.with_columns(day=(pl.col("start") // 86_400).cast(pl.Int32).cast(pl.Date))
    stays.sort("day", "visitor").sink_parquet(folder / "stays.parquet")
    connection = duckdb.connect()
    connection.execute("SET parquet_metadata_cache = true")
    connection.execute(f"CREATE VIEW stays AS FROM '{folder / 'stays.parquet'}'")
    return connection


def side_by_side(venue, connection, days, least):
    for n, (by, query) in enumerate(QUERIES.items()):
        ours, theirs = [], []
        for turn in range(5):
            # No period is asked twice.
            shift = 5 * n + turn
            first = FIRST + dt.timedelta(shift * 20 if days < 300 else shift - 7)
            period = {"first": first, "last": first + dt.timedelta(days - 1)}
            seconds, answer = timed(lambda: venue.footfall(*period.values(), by=by), 1)  # noqa: B023
            ours.append(seconds)
            seconds, rows = timed(lambda: connection.execute(query, period).fetchall(), 1)  # noqa: B023
            theirs.append(seconds)
            own = [
                (row.visitors, row.visits, row.new_visitors)
                for row in answer.rows or [answer.totals]
            ]
            assert own == [row[:3] for row in rows]
        print(
            f"{days} days by {by}: {1000 * median(ours):.0f} ms; DuckDB {1000 * median(theirs):.0f} ms"
        )
        target("speed against DuckDB", median(theirs) / median(ours), ">=", least)


def lookups_under_load(deployment, venue):
    done = threading.Event()

    def ask(turn):
        own = deployment.client().venue(venue.path.rpartition("/")[2])
        while not done.is_set():
            turn += 5
            own.footfall(FIRST + dt.timedelta(turn % 30), by=list(QUERIES)[turn % 3])

    alone = throughput(deployment, deployment.url)
    askers = [threading.Thread(target=ask, args=(turn,)) for turn in range(5)]
    for asker in askers:
        asker.start()
    beside = throughput(deployment, deployment.url)
    done.set()
    for asker in askers:
        asker.join()
    print(f"Lookups a second: {alone:,.0f} alone, {beside:,.0f} beside five queries for a year")
    target("share of lookups' throughput", beside / alone, ">=", 1 / 3)


def main():
    with Deployment() as deployment:
        venue = deployment.serve().client().venue(f"v{VISITORS}")
        (gateway,) = (
            process
            for process in psutil.Process().children(recursive=True)
            if process.cmdline()[-1:] == ["gateway"]
        )
        ids = pl.DataFrame({"device": np.arange(VISITORS)})
        gender = pl.when(pl.col("device") % 500 < 2).then(pl.format("g{}", pl.col("device") % 2))
        venue.configure({"timezone": "UTC"})
        venue.put_people(
            csv(ids.with_columns(customer_id=pl.format("c{}", "device"), gender=gender))
        )
        venue.upload(csv(year_of_stays(np.random.default_rng(0))))
        venue.wait_until_up_to_date()
        with watching([gateway]) as first:
            visits = venue.footfall().totals.visits
        print(f"{visits:,} visits. The first query: {first.seconds:.1f} s, {first.mib:.0f} MiB")
        connection = peer(venue, deployment.folder)
        with watching([gateway]) as used:
            side_by_side(venue, connection, 28, 2)
            side_by_side(venue, connection, 365, 5)
            for path in (
                "/figures",
                "/occupancy",
                "/cohorts",
                "/cross-visits?place=100",
                "/footfall?category=100&category=101&by=week",
            ):
                print(
                    f"{path}, for the year: {timed(lambda path=path: venue.call('GET', path), 1)[0]:.2f} s"
                )
        analyse(venue)
        with watching([gateway]) as later:
            first_time, again = (
                timed(lambda: venue.footfall(attribute="gender:g0"), 1)[0] for _ in range(2)
            )
            print(f"By attribute, for the year: {first_time:.1f} s, and then {again:.2f} s")
            lookups_under_load(deployment, venue)
        target("the gateway's MiB", max(first.mib, used.mib, later.mib), "<=", 1024)
