import datetime as dt
import sqlite3
import subprocess
import sys
import threading
import time

import polars as pl
import pytest

from footpath.client import ApiError
from footpath.gateway.audiences.uplift import compare
from tests.support.deployment import ROOT, environment
from tests.support.servers import wait_until
from tests.support.venues import analyse, csv, follow, load, log_of, settle, table


def test_a_poller_ends_with_the_servers_state_through_uploads_jobs_and_erasures(
    server, venue, mall
):
    first, *later = mall.sightings.iter_slices(mall.sightings.height // 3 + 1)
    load(venue, mall, first)
    copy, done, cursors = {}, threading.Event(), [None]

    def poll():
        while not done.wait(0.05):
            cursors.append(follow(venue, copy, cursors[-1], 37)[0])

    (poller := threading.Thread(target=poll)).start()
    erased = mall.people["customer_id"].unique().sort().to_list()[:6]
    try:
        analyse(venue)
        for sightings, leaving in zip(later, (erased[:3], erased[3:]), strict=True):
            venue.upload(csv(sightings))
            job = venue.start_job()
            for customer_id in leaving:
                venue.erase(customer_id)
                time.sleep(0.2)
            assert venue.client.wait(job).status == "succeeded"
        settle(venue)
    finally:
        done.set()
        poller.join()
    follow(venue, copy, cursors[-1])
    truth = venue.customers(table(venue, "predictions")["customer_id"].to_list()).items
    assert copy == {item.customer_id: item.model_dump(exclude={"model_version"}) for item in truth}
    assert len(copy) == mall.people["customer_id"].n_unique() - len(erased)


def test_only_changed_answers_are_sent_again_and_new_sightings_change_them_in_seconds(
    server, venue, mall
):
    last_day = pl.col("time") > mall.first_midnight + 13 * 86_400
    analyse(load(venue, mall, mall.sightings.filter(~last_day)))
    cursor, _ = follow(venue, before := {})
    version = analyse(venue)["job"]
    assert follow(venue, {}, cursor)[1] == []

    for piece in mall.sightings.filter(last_day).iter_slices(3000):
        venue.upload(csv(piece))
        settle(venue)
    changed = {item["customer_id"]: item for item in follow(venue, {}, cursor)[1]}
    # Someone who was heard too briefly has no stay, and so has not changed.
    stays = table(venue, "stays").filter(pl.col("start") > "2026-03-15")
    came = stays["customer_id"].drop_nulls()
    assert came.n_unique() > 50
    assert changed.keys() == set(came)
    assert all(item["visits"] == before[name]["visits"] + 1 for name, item in changed.items())
    assert venue.customer(came[0]).model_version == version


def test_a_newly_stated_value_is_served_without_a_job(server, venue):
    venue.put_people(b"device,customer_id,gender\na,a/b c,\n")
    venue.upload(log_of(("a", "A", 0, 5)))
    analyse(venue)
    venue.patch_people(b"customer_id,gender\na/b c,male")
    settle(venue)
    customer = venue.customer("a/b c")
    assert (customer.visits, customer.attributes["gender"].source) == (1, "stated")


def test_a_newly_enrolled_customer_gets_their_earlier_visits_without_a_job(server, venue):
    venue.put_people(b"device\na")
    venue.upload(log_of(("a", "A", 0, 5), ("b", "A", 0, 5), ("b", "A", 500, 505)))
    analyse(venue)
    venue.wait_until_read(venue.upload(log_of(("b", "A", 9000, 9005))))
    settle(venue)
    for patch in (b"device,customer_id\nb,bea", b"customer_id,gender\nbea,female"):
        venue.patch_people(patch)
        settle(venue)
        assert venue.customer("bea").visits == 3


def test_lookups_carry_etags(venue):
    venue.put_people(b"device\na\nb")
    venue.upload(log_of(("a", "A", 0, 5)))
    analyse(venue)
    for path in ("/customers/a", "/customers?id=a&id=nobody"):
        etag = venue.client.http.get(venue.path + path).headers["etag"]
        assert (
            venue.client.http.get(
                venue.path + path, headers={"If-None-Match": f'"x", W/{etag}'}
            ).status_code
            == 304
        )
    assert (
        venue.client.http.get(
            venue.path + "/customers/b", headers={"If-None-Match": etag}
        ).status_code
        == 200
    )
    assert venue.customers(["nobody", "b"]).missing == ["nobody"]


def test_the_uplifts_interval_matches_newcombes_example():
    contacted, control = (
        pl.Series([True] * yes + [False] * no) for yes, no in ((56, 14), (48, 32))
    )
    assert compare(dt.date.today(), contacted, control).interval == (0.0524, 0.3339)


def test_jobs_are_idempotent_listed_and_cancellable(venue, mall):
    job = load(venue, mall, attributes=()).start_job(idempotency_key='"nightly"')
    assert venue.start_job(idempotency_key='"nightly"').id == job.id
    assert venue.client.http.get(f"/v1/jobs/{job.id}").headers["retry-after"] == "1"
    with pytest.raises(ApiError, match="different request"):
        venue.start_job(compare=True, idempotency_key='"nightly"')
    doomed, last = venue.start_job(), venue.start_job()
    assert venue.client.cancel(doomed.id).status == "cancelled"
    venue.client.wait(last)
    assert [one["status"] for one in venue.call("GET", "/jobs")] == [
        "succeeded",
        "cancelled",
        "succeeded",
    ]
    assert venue.call("GET")["model_version"] == last.id


def test_a_client_may_wait_for_a_job_in_one_call(venue):
    venue.upload(log_of(("a", "A", 0, 5)))
    path = f"/v1/jobs/{venue.start_job().id}"
    assert venue.client.call("GET", path)["status"] != "succeeded"
    began = time.monotonic()
    job = venue.client.call("GET", path, headers={"Prefer": "wait=10"})
    assert job["status"] == "succeeded" or time.monotonic() - began >= 10


def test_retraining_runs_on_a_schedule(venue):
    venue.upload(log_of(("a", "A", 0, 5)))
    venue.configure({"retrain_every_hours": 24})
    wait_until(lambda: venue.call("GET")["model_version"], 30)
    assert len(venue.call("GET", "/jobs")) == 1


def test_the_example_poller_keeps_a_copy(server, venue, tmp_path):
    venue.put_people(b"device\na\nb")
    venue.upload(log_of(("a", "A", 0, 5)))
    name = analyse(venue)["venue"]
    command = [
        sys.executable,
        ROOT / "examples/campaign_poller.py",
        name,
        tmp_path / "db",
        "--once",
    ]
    variables = environment(url=server.url, api_key=server.key)
    assert subprocess.check_output(command, env=variables) == b"2 changes\n"
    venue.erase("a")
    assert subprocess.check_output(command, env=variables) == b"1 changes\n"
    assert sqlite3.connect(tmp_path / "db").execute("SELECT id FROM customers").fetchall() == [
        ("b",)
    ]
