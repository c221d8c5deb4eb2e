"""Finding stays and reading captures, each beside its peer, on 10 million simulated sightings."""

import struct
import subprocess
import tempfile
from pathlib import Path

import polars as pl

from footpath.sessionizer import sessionize
from footpath.simulator import simulate
from tests.benchmarks.measure import target, timed
from tests.benchmarks.recipes import duckdb_loaded, duckdb_stays, polars_stays
from tests.support.reading import ingest
from tests.support.servers import program
from tests.support.stays import FAINT_NEIGHBOURS, mall_with_stays_from, stay_f1


def capture(sightings):
    packets = [struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 127)]
    for device, _, time, rssi in sightings.rows():
        radiotap = struct.pack("<HHIBBHHb", 0, 15, 0b101110, 0, 2, 2437, 0xA0, rssi)
        frame = (
            radiotap
            + b"\x40\0\0\0"
            + b"\xff" * 6
            + bytes.fromhex(device.replace(":", ""))
            + b"\xff" * 6
            + bytes(4)
        )
        packets.append(struct.pack("<4I", time, 0, len(frame), len(frame)) + frame)
    return b"".join(packets)


def accuracy():
    for name, reception, probe_seconds, visitors in (
        ("usual", None, 3, 800),
        ("usual", None, 60, 5000),
        ("faint neighbours", FAINT_NEIGHBOURS, 60, 5000),
    ):
        print(f"Probes every {probe_seconds} s, {name}")
        for shortest in (60, 120):
            options = {"seed": 123, "probe_seconds": probe_seconds}
            mall = mall_with_stays_from(shortest, visitors, reception, **options)
            ours, recipe = (
                stay_f1(mall, find(mall.sightings)) for find in (sessionize, polars_stays)
            )
            print(f"  stays from {shortest} s: F1 {ours:.3f}; the polars recipe {recipe:.3f}")
        target("F1 with stays from 120 s", ours, ">=", 0.98)


def main():
    accuracy()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        simulate(32_000, seed=24, visits=4).sightings.head(10_000_000).write_csv(log)
        sightings, connection = pl.read_csv(log), duckdb_loaded(log)
        ours, polars, duck = (
            timed(run)[0]
            for run in (
                lambda: sessionize(sightings),
                lambda: polars_stays(sightings),
                lambda: duckdb_stays(connection),
            )
        )
        print(
            f"{sightings.height:,} sightings: sessionize {ours:.2f} s, polars {polars:.2f} s, DuckDB {duck:.2f} s"
        )
        target("speed against the faster recipe", min(polars, duck) / ours, ">=", 2)

        (pcap := Path(folder, "log.pcap")).write_bytes(capture(sightings.head(200_000)))
        fields = "-e frame.time_epoch -e wlan.sa -e radiotap.dbm_antsignal"
        command = [program("tshark"), "-n", "-r", pcap, "-T", "fields", *fields.split()]
        tshark, _ = timed(lambda: subprocess.run(command, capture_output=True, check=True), 1)
        ours, _ = timed(lambda: ingest(pcap.read_bytes()))
        print(f"A capture of 200,000 probes: {ours:.2f} s; tshark {tshark:.2f} s")
        target("speed against tshark", tshark / ours, ">=", 5)
