"""Small files that are very wide or very long, on a deployment whose memory is capped."""

import io
import json
import re
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

from footpath.client import ApiError
from tests.support.deployment import Deployment
from tests.support.servers import shared_settings
from tests.support.venues import T0, analyse

CAP_BYTES = 500 << 20
ROWS = 80_000


def peak_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


@contextmanager
def capped(deployment):
    """Kill any process whose resident memory passes the cap, as a container's limit would."""
    done, too_large = threading.Event(), {}

    def enforce():
        for name, process in deployment.processes.items():
            with suppress(psutil.NoSuchProcess, OSError, TypeError):
                if (peak := peak_bytes(process.popen)) > CAP_BYTES:
                    too_large[name] = f"{peak >> 20} MiB"
        if too_large:
            for process in deployment.processes.values():
                process.kill()

    def watch():
        while not done.wait(0.02) and not too_large:
            enforce()

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        enforce()
        assert not too_large


@pytest.fixture(scope="module")
def deployment():
    with Deployment() as deployment:
        yield deployment.separately()


@pytest.fixture
def venue(deployment, request):
    with capped(deployment):
        venue = deployment.client().venue(re.sub(r"\W", "", request.node.name)[-60:].strip("_"))
        venue.configure()
        yield venue


@pytest.mark.parametrize("commas_in_a_row", [0, 300])
def test_a_people_file_with_hundreds_of_empty_columns(venue, commas_in_a_row):
    rows = (f"d{n},{'fm'[n % 2]}" + "," * commas_in_a_row for n in range(ROWS))
    receipt = venue.put_people("\n".join(["device,gender" + "," * 998, *rows]).encode())
    assert (receipt.customers, receipt.attributes) == (ROWS, ["gender"])


def test_a_people_file_that_fills_each_of_its_columns_once_is_refused(venue):
    rows = (json.dumps({"device": f"d{n}", f"extra{n // 100}": "x"}) for n in range(ROWS))
    with pytest.raises(ApiError, match="nearly all of them empty"):
        venue.put_people("\n".join(rows).encode())


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_a_log_with_hundreds_of_empty_columns(venue, kind):
    log = pl.select(device=pl.int_range(ROWS).cast(str), sensor=pl.lit("A"), time=T0)
    extras = [f"extra{n}" for n in range(997)]
    if kind == "csv":
        content = log.write_csv().replace("\n", "," * 997 + "\n", 1).encode()
    elif kind == "json":
        content = log.write_ndjson().replace("{", json.dumps(dict.fromkeys(extras))[:-1] + ",", 1)
        content = content.encode()
    else:
        empty = pl.Series([None] * ROWS, dtype=pl.String)
        log.hstack([empty.alias(name) for name in extras]).write_parquet(file := io.BytesIO())
        content = file.getvalue()
    upload = venue.wait_until_read(venue.upload(content))
    assert (upload.rows_read, upload.rows_unreadable) == (ROWS, 0)


def test_intervals_of_a_year_are_left_out_and_counted(venue):
    rows = [f"d{n},A,{T0},{360 * 86_400}" for n in range(2000)]
    venue.upload("\n".join(["device,sensor,time,dwell", f"a,A,{T0},86400", *rows]).encode())
    counts = analyse(venue)["counts"]
    assert (counts["left_out"]["longer_than_a_day"], counts["stays"]) == (2000, 1)


def test_a_parquet_upload_on_s3_is_not_read_all_at_once(redis, postgres, s3, tmp_path):
    rows, draw = 2_000_000, np.random.default_rng(0)
    log = pl.DataFrame({"device": draw.integers(0, 5000, rows), "time": T0 + np.arange(rows)})
    log = log.with_columns(sensor=1, **{f"noise{n}": draw.random(rows) for n in range(25)})
    log.write_parquet(path := tmp_path / "log.parquet", compression="uncompressed")
    assert path.stat().st_size > 390 << 20
    with Deployment(**shared_settings(redis, postgres, s3)) as deployment:
        venue = deployment.separately(services=["ingest"]).client().venue("large")
        with capped(deployment):
            venue.configure()
            assert venue.wait_until_read(venue.upload(path)).rows_read == rows
    path.unlink()
