from itertools import takewhile
from types import SimpleNamespace

import polars as pl
import pytest

from footpath.client import ApiError, Client
from footpath.shared.storage.tables import workers
from footpath.shared.tasks.services import SERVICES
from tests.support.deployment import Deployment, footpath
from tests.support.servers import wait_until
from tests.support.venues import analyse, load, log_of, outcome, table


def test_a_job_reports_each_stage_and_counts_add_up(venue, mall):
    job = venue.client.wait(load(venue, mall, attributes=("gender", "age")).start_job())
    assert (job.status, job.progress) == ("succeeded", 1)
    assert [stage.status for stage in job.stages] == ["succeeded"] * 5
    counts = venue.call("GET", "/results/report.json")["counts"]
    assert counts["rows_read"] == mall.sightings.height
    assert counts["rows_read"] == counts["rows_kept"] + sum(counts["left_out"].values())
    assert counts["left_out"]["erased_or_expired"] == 0
    assert counts["devices_left_out"]["fixed_devices"] == counts["devices_left_out"]["staff"] == 2

    predictions, people = table(venue, "predictions"), mall.people.unique("customer_id")
    assert predictions["customer_id"].to_list() == sorted(people["customer_id"])
    assert predictions["gender"].to_list() == people.sort("customer_id")["gender"].to_list()
    assert (predictions["gender"].is_null() == predictions["predicted_gender"].is_not_null()).all()
    customer = venue.customer(predictions.filter(pl.col("gender").is_null())["customer_id"][0])
    assert customer.model_version == job.id
    assert sum(customer.attributes["gender"].probabilities.values()) == pytest.approx(1, abs=1e-3)


def test_a_failed_job_names_its_cause_and_the_earlier_results_stay(venue):
    venue.configure({"consent": "everyone"})
    venue.upload(log_of(("a", "door", 0, 5)))
    analyse(venue)
    before = outcome(venue)
    venue.upload(b"device,sensor,time\nb,door,noon\n", "late.csv")
    job = venue.client.wait(venue.start_job())
    assert job.status == "failed"
    assert "late.csv" in job.error
    assert "line 2" in job.error
    assert outcome(venue) == before


def test_too_few_labels_still_give_visits_and_say_what_is_needed(venue):
    venue.put_people(b"device,gender\na,female\nb,\nnever,\n")
    venue.upload(log_of(("a", "door", 0, 5), ("b", "till", 3, 9), ("stranger", "till", 0, 9)))
    report = analyse(venue)
    assert "10 labels each" in report["attributes"]["gender"]["reason"]
    assert any("lacks 1 visitor, who went unpredicted" in note for note in report["notes"])
    assert table(venue, "visits")["customer_id"].to_list() == ["a", "b", None]
    assert table(venue, "predictions")["predicted_gender"].to_list() == [None, "unknown", "unknown"]


def test_sightings_that_make_no_stay_give_empty_results(venue):
    venue.put_people(b"device,gender\na,female\n")
    venue.upload(log_of(("a", "door", 0, 0)))
    assert "No stay was found" in " ".join(analyse(venue)["notes"])
    assert table(venue, "stays").is_empty()
    assert table(venue, "visits").columns == [
        "visitor",
        "customer_id",
        "visit",
        "start",
        "end",
        "path",
    ]


def test_an_unknown_setting_suggests_the_nearest(venue):
    with pytest.raises(ApiError, match="did you mean 'min_confidence'"):
        venue.configure({"min_confidance": 0.7})


def test_a_changed_secret_is_refused_at_start_up():
    with Deployment(secret="the-first-long-secret") as deployment:
        deployment.separately(services=[])
        done = footpath(
            "worker", "ingest", **deployment.settings | {"secret": "another-long-secret"}
        )
    assert done.returncode == 1
    assert "The secret has changed" in done.stderr


def test_the_embedded_secret_is_for_its_owner_only(server):
    assert (server.settings["data_dir"] / "secret").stat().st_mode & 0o777 == 0o600


def test_a_waiting_job_says_which_services_it_lacks():
    with Deployment() as deployment:
        venue = deployment.separately(services=[]).client().venue("waiting")
        venue.configure()
        path = f"/uploads/{venue.upload(log_of(('a', 'A', 0, 5))).id}"
        assert venue.call("GET", path)["missing_services"] == ["ingest"]
        job = venue.start_job()
        assert job.missing_services == list(SERVICES)

        deployment.start_workers(["ingest", "tensor-factorization"])
        lacking = ["sessionizer", "path-gender", "attribute-classifier"]
        wait_until(lambda: venue.client.job(job.id).missing_services == lacking)
        first_seen = deployment.database.all(workers.select())
        wait_until(lambda: not set(first_seen) & set(deployment.database.all(workers.select())), 30)
        deployment.processes["tensor-factorization"].kill()
        wait_until(lambda: venue.client.job(job.id).missing_services == list(SERVICES[1:]), 30)


def test_the_client_backs_off_when_a_proxy_drops_the_wish_to_wait(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(
        "footpath.client.api.time",
        SimpleNamespace(monotonic=lambda: clock[-1], sleep=lambda s: clock.append(clock[-1] + s)),
    )
    client = Client("http://127.0.0.1", "key")
    monkeypatch.setattr(client, "call", lambda *_, **__: {})
    asked = list(takewhile(lambda _: clock[-1] < 60, client.polling("/v1/jobs/slow")))
    assert 60 <= len(asked) <= 75
