"""What the first release stored opens whole, and a job runs on it."""

import json
import re

import httpx
import polars as pl
import pytest

from footpath.client import ApiError, Client
from tests.released.make import FEED_SECRET, device, people_file
from tests.support.released import embedded, on_shared_servers
from tests.support.servers import wait_until
from tests.support.venues import T0, analyse, fetch, follow, settle, table


@pytest.fixture(scope="module", params=["embedded", "postgresql"])
def upgraded(request):
    """(deployment, expected). Only the gateway runs at first, so nothing is made again."""
    if request.param == "embedded":
        released = embedded()
    else:
        released = on_shared_servers(*map(request.getfixturevalue, ("redis", "postgres", "s3")))
    with released as (deployment, expected):
        deployment.key = expected["keys"]["admin"]
        yield deployment.separately(services=[]), expected


def with_same_keys(now, then):
    """Return `now` without the keys that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: with_same_keys(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [with_same_keys(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_everything_that_the_release_answered_is_answered_again(upgraded):
    deployment, expected = upgraded
    client, answers = deployment.client(), dict(expected["answers"])
    venue = client.venue("larch")
    for path, then in (("/v1/keys", expected["listed_keys"]), ("/v1/audit", expected["audit"])):
        assert with_same_keys(client.call("GET", path), then) == then

    # One push was still waiting in the database when the release was stopped.
    answers[""] = answers[""] | {"sightings": answers[""]["sightings"] + 1}
    wait_until(lambda: venue.call("GET")["sightings"] == answers[""]["sightings"], 30)
    files = [upload for upload in answers.pop("/uploads") if "feed" not in upload["filename"]]
    uploads = venue.call("GET", "/uploads")
    pushed = [upload for upload in uploads if "feed" in upload["filename"]]
    assert with_same_keys([upload for upload in uploads if upload not in pushed], files) == files
    assert sum(upload["rows_read"] for upload in pushed) == 4

    # The release named a value that one customer stated.
    report = answers["/results/report.json"]
    assert [facts.pop("set_aside") for facts in report["attributes"].values()] == [[], ["platinum"]]
    report["format"] = 2
    assert b"platinum" not in fetch(venue, "/results/report.json")
    report["notes"] = [note for note in report["notes"] if "platinum" not in note]

    def check(paths):
        for path in paths:
            content, then = fetch(venue, path).decode(), answers[path]
            if path.endswith(("stays.csv", "visits.csv")):
                # Those with no id come in another order.
                content, then = sorted(content.splitlines()), sorted(then.splitlines())
            elif not isinstance(then, str):
                content = with_same_keys(json.loads(content), then)
            assert content == then, path

    # Predictions are served before any worker has found the stays again.
    check(path for path in answers if not re.search("stays|visits|exports|uplift", path))
    assert not venue.call("GET")["up_to_date"]
    deployment.start_workers(["ingest", "sessionizer"])
    wait_until(lambda: venue.client.http.get(f"{venue.path}/results/stays.csv").is_success)
    check(answers)
    now, then = fetch(venue, "/audiences/women/members.csv"), expected["members"].encode()
    assert pl.read_csv(now)["customer_id"].equals(pl.read_csv(then)["customer_id"])


def test_a_campaign_system_goes_on_from_its_cursor_with_its_key(upgraded):
    deployment, expected = upgraded
    client = Client(deployment.url, expected["keys"]["campaign"])
    _, items = follow(client.venue("larch"), {}, expected["cursor"])
    assert with_same_keys(items, expected["changes"]) == expected["changes"]
    with pytest.raises(ApiError, match="only for the venue"):
        client.venue("birch").changes()


def test_a_pattern_that_names_a_sensitive_place_is_withheld_and_made_again(upgraded):
    deployment, _ = upgraded
    venue = deployment.client().venue("birch")
    assert venue.call("GET")["withheld"] == ["findings", "predictions"]
    cursor, _ = follow(larch := deployment.client().venue("larch"), {})
    deployment.start_workers()
    settle(larch)
    assert follow(larch, {}, cursor)[1] == [], "the old models score the new table as before"
    wait_until(lambda: not venue.call("GET")["withheld"])
    assert venue.customer("C-001").pattern == "Cafe, mornings"


def test_new_data_is_scored_with_the_old_models_and_a_job_runs(upgraded):
    deployment, expected = upgraded
    venue, before = deployment.start_workers().client().venue("larch"), expected["answers"]
    visits = venue.customer("C-002").visits
    for seconds in (0, 90):
        raddec = {
            "transmitterId": device(2),
            "rssiSignature": [{"receiverId": "ap-3", "rssi": -60}],
            "timestamp": (T0 + 25 * 86_400 + seconds) * 1000,
        }
        headers = {"Authorization": f"Bearer {FEED_SECRET}"}
        url = f"{deployment.url}{venue.path}/feeds/raddec"
        httpx.post(url, json=raddec, headers=headers, trust_env=False).raise_for_status()
    wait_until(lambda: venue.customer("C-002").visits == visits + 1)
    assert venue.customer("C-002").model_version == before[""]["model_version"]

    assert "refused.csv" in venue.client.wait(venue.start_job()).error
    report, old_report = analyse(venue), before["/results/report.json"]
    assert report["counts"]["stays"] == old_report["counts"]["stays"] + 1
    assert report["attributes"]["gender"]["auc"] > 0.9
    assert "Fertility clinic" not in set(table(venue, "stays")["place"])


def test_the_erased_stay_erased_and_the_unlisted_can_still_be_exported(upgraded):
    venue = upgraded[0].client().venue("larch")
    assert venue.call("GET", "/customer-exports/C-013")["sightings"]
    receipt = venue.put_people(f"{people_file()}\n{device(95)},C-095,,".encode())
    assert receipt.erased_rows_skipped == 2
