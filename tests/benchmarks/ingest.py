"""Ingest over HTTP, from the 202: tables beside polars' bare copy, and the growth of other layouts."""

import tempfile
from pathlib import Path

import polars as pl

from footpath.simulator import simulate
from footpath.simulator.guest_wifi import accounting_table
from tests.benchmarks.measure import target, timed, watching
from tests.support.deployment import Deployment
from tests.support.venues import settle

RECORD = """{}
\tAcct-Status-Type = Stop
\tUser-Name = "{}"
\tNAS-IP-Address = 192.0.2.1
\tCalled-Station-Id = "{}"
\tCalling-Station-Id = "{}"
\tNAS-Port-Type = Wireless-802.11
\tAcct-Session-Id = "{}"
\tAcct-Session-Time = {}
\tEvent-Timestamp = "{}"
\tTimestamp = {}

"""


def detail_log(sessions):
    stop = pl.col("acctstoptime").str.to_datetime()
    record = pl.format(
        RECORD,
        stop.dt.to_string("%a %b %e %T %Y"),
        *("username", "calledstationid", "callingstationid", "acctsessionid", "acctsessiontime"),
        stop.dt.to_string("%b %e %Y %T UTC"),
        stop.dt.epoch("s"),
    )
    return sessions.select(record.str.join()).item()


def unifi_sessions(sessions):
    rows = sessions.select(
        _id="acctuniqueid",
        mac="callingstationid",
        ap_mac="calledstationid",
        assoc_time=pl.col("acctstarttime").str.to_datetime().dt.epoch("s"),
        duration="acctsessiontime",
        rx_bytes="acctinputoctets",
        is_wired=False,
        roaming_sessions=pl.lit([], pl.List(pl.Int8)),
    )
    return '{"meta": {"rc": "ok"}, "data": ' + rows.write_json() + "}"


def minew_posts(sessions):
    time = pl.col("acctstarttime").str.replace(" ", "T") + "Z"
    items = sessions.select(
        post=pl.int_range(pl.len()) // 20,
        gateway=pl.struct(timestamp=time, type=pl.lit("Gateway"), mac="calledstationid"),
        tag=pl.struct(timestamp=time, type=pl.lit("iBeacon"), mac="callingstationid", rssi=-60),
    ).with_columns(pl.col("gateway", "tag").struct.json_encode())
    posts = items.group_by("post").agg(pl.first("gateway"), pl.col("tag").str.join(","))
    return posts.select(pl.format("[{},{}]\n", "gateway", "tag").str.join()).item()


def read(deployment, log, rows):
    """Return the time and memory that reading one upload takes, with nothing else running."""
    venue = deployment.client().venue("mall")
    venue.configure({"timezone": "UTC"})
    upload = venue.upload(log)
    with watching(deployment.processes["ingest"].family()) as used:
        upload = venue.wait_until_read(upload)
    assert (upload.rows_read, upload.rows_unreadable) == (rows, 0), upload
    settle(venue, 600)
    venue.call("DELETE")
    return used


def beside_a_copy(name, log, rows):
    ours, copies = [], []
    with Deployment() as deployment:
        deployment.separately()
        for _ in range(3):
            ours.append(read(deployment, log, rows).seconds)
            copies.append(
                timed(lambda: pl.scan_csv(log).sink_parquet(log.with_suffix(".copy")), 1)[0]
            )
    print(f"{name}, {rows:,} rows: {min(ours):.2f} s; polars' bare copy: {min(copies):.2f} s")
    target(f"{name} against the bare copy", min(ours) / min(copies), "<=", 3)


def main():
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        simulate(33_000, seed=24, visits=4).sightings.head(10_000_000).write_csv(log)
        beside_a_copy("Plain sightings", log, 10_000_000)
        sessions = accounting_table(simulate(550_000, seed=25, visits=4, days=90)).head(5_000_000)
        sessions.write_csv(log)
        print(f"The RADIUS table has {sessions['callingstationid'].n_unique():,} devices")
        beside_a_copy("A RADIUS table", log, sessions.height)

        for write in (detail_log, unifi_sessions, minew_posts):
            found = []
            for rows in (200_000, 2_000_000):
                log.write_text(write(sessions.head(rows)))
                with Deployment() as deployment:
                    found.append(used := read(deployment.separately(), log, rows))
                size = log.stat().st_size / 2**20
                print(
                    f"{write.__name__}, {rows:,} rows in {size:.0f} MiB: {used.seconds:.1f} s, {used.mib:.0f} MiB"
                )
            target(
                f"{write.__name__}: growth in time", found[1].seconds / found[0].seconds, "<=", 12
            )
            target(f"{write.__name__}: growth in memory", found[1].mib / found[0].mib, "<=", 2)
