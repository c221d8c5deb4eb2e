import hmac
import json

import httpx
import polars as pl
import pytest

from footpath.client import ApiError
from footpath.gateway.sightings.tables import parts
from footpath.gateway.venues.tables import venues
from tests.support.servers import wait_until
from tests.support.venues import (
    T0,
    analyse,
    csv,
    load,
    log_of,
    outcome,
    reference,
    run_arguments,
    table,
)

SECRET = "larch-mall-example-secret"


def test_late_overlapping_and_withdrawn_files_give_the_result_of_one_clean_file(
    server, venue, mall
):
    analyse(load(venue, mall))
    messy, half = server.client().venue("messy"), mall.sightings.height // 2
    load(messy, mall, mall.sightings[half - 500 :].sample(fraction=1, shuffle=True, seed=0))
    wrong = messy.upload(csv(mall.sightings.with_columns(pl.col("time") + 999)), "wrong.csv")
    messy.upload(csv(mall.sightings[:half]))
    messy.wait_until_read(wrong)
    messy.call("DELETE", f"/uploads/{wrong.id}")
    assert analyse(messy)["counts"]["left_out"]["duplicates"] >= 500
    assert outcome(messy)[0] == outcome(venue)[0]


def test_people_places_and_the_zone_change_without_a_new_upload(venue):
    venue.upload(b"mac,ap,timestamp,dwell\nAA-BB-CC-00-11-22,1,2026-03-02 10:00,300")
    analyse(venue)
    venue.configure({"timezone": "Asia/Seoul"})
    venue.put_people(b"device,customer_id\naabb.cc00.1122,ann")
    venue.put_places(b"sensor,place,category\n1,Door,Way in")
    analyse(venue)
    assert table(venue, "stays").row(0)[1:6] == (
        "ann",
        1,
        "Door",
        "Way in",
        "2026-03-02T10:00:00+09:00",
    )


def test_removing_many_people_must_be_confirmed_and_a_patch_keeps_the_rest(venue):
    venue.put_people(b"device,customer_id,gender\na,1,f\nb,2,m")
    with pytest.raises(ApiError, match="remove 1 of the 2") as refusal:
        venue.put_people(b"device,customer_id\na,1")
    assert refusal.value.status == 409
    assert venue.patch_people(b"device,customer_id,age\nc,3,40").attributes == ["age", "gender"]
    assert venue.put_people(b"device,customer_id\na,1", confirm=True).removed == 2


def test_figures_count_visitors_and_flows(venue):
    day = 24 * 60
    stays = [("ann", "A", day * n, day * n + 40) for n in range(4)]
    venue.upload(log_of(*stays, ("ann", "B", 41, 80), ("bob", "B", day, day + 59)))
    analyse(venue)
    figures = venue.call("GET", "/figures")
    assert figures["by_day"][1] == {
        "date": "2026-03-03",
        "visits": 2,
        "visitors": 2,
        "new": 1,
        "returning": 1,
    }
    assert [(p["place"], p["share"]) for p in figures["places"]] == [("B", 1), ("A", 0.5)]
    assert figures["flows"] == [{"origin": "A", "destination": "B", "moves": 1}]
    assert figures["by_hour"][10] == {"hour": 10, "visits": 5, "visitors": 2}
    assert figures["silent_sensors"] == [], "two visitors say nothing of a sensor"


def test_signals_that_are_all_unknown_get_a_warning(venue):
    venue.upload(f"device,sensor,time,rssi\na,A,{T0},-256\na,A,{T0 + 90},-256".encode())
    report = analyse(venue)
    assert report["counts"]["stays"] == 1
    assert any("mean unknown" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("name", "sightings"),
    [
        ("pakdd-shop", "sightings.csv"),
        ("brno-probes", "."),
        ("ble-track", "track.csv"),
        ("vast-badges", "proxOut-MC2.csv"),
    ],
)
def test_each_public_set_runs_with_its_settings(server, tmp_path, name, sightings):
    done = server.run(
        "run", *run_arguments(reference("data", name), sightings), "--name", name, "--out", tmp_path
    )
    assert done.returncode == 0, done.stderr
    counts = json.loads((tmp_path / "report.json").read_text())["counts"]
    assert counts["stays"] > 0
    assert counts["left_out"]["unreadable"] == 0


def push(server, venue, vendor, body, secret=SECRET):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    headers = {
        "mist": {"X-Mist-Signature-v2": signature},
        "raddec": {"Authorization": f"Bearer {secret}"},
    }
    body = body.replace(SECRET.encode(), secret.encode())
    return httpx.post(
        f"{server.url}{venue.path}/feeds/{vendor}",
        content=body,
        headers=headers.get(vendor),
        trust_env=False,
    )


@pytest.mark.parametrize(
    ("vendor", "name", "sightings"),
    [
        ("meraki", "meraki-v2-wifi.json", 3),
        ("meraki", "meraki-v3-wifi.json", 8),
        ("mist", "mist-zone.json", 4),
        ("raddec", "raddec.ndjson", 2),
    ],
)
def test_a_push_is_checked_by_its_secret_and_counts_in_the_next_job(
    server, venue, vendor, name, sightings
):
    body = reference("feeds", name).read_bytes()
    body = body.splitlines()[0] if vendor == "raddec" else body.replace(b'"NaN"', b"NaN", 1)
    assert push(server, venue, vendor, body).status_code == 401
    venue.call("PUT", f"/feeds/{vendor}", json={"secret": SECRET, "validator": "abc123"})
    assert httpx.get(f"{server.url}{venue.path}/feeds/{vendor}", trust_env=False).text == "abc123"
    assert push(server, venue, vendor, body, "a-wrong-secret").status_code == 401
    assert push(server, venue, vendor, body[:-9]).status_code == 422
    assert push(server, venue, vendor, body).json() == {"sightings": sightings, "unreadable": 0}
    assert analyse(venue)["counts"]["rows_read"] == sightings


def test_a_zones_entry_and_exit_pair_across_posts(server, venue):
    venue.call("PUT", "/feeds/mist", json={"secret": SECRET})
    for trigger, time in (("exit", T0 + 3000), ("enter", T0)):
        event = {"mac": "00005e005301", "zone_id": "z", "trigger": trigger, "timestamp": time}
        assert push(
            server, venue, "mist", json.dumps({"topic": "zone", "events": [event]}).encode()
        ).is_success
    analyse(venue)
    assert table(venue, "stays")["dwell_seconds"].to_list() == [3000]


def test_small_parts_are_merged(server, venue):
    for minute in range(24):
        last = venue.upload(log_of(("a", "A", minute, minute)), f"{minute}.csv")
    venue.wait_until_read(last)
    own = parts.select().join(venues).where(venues.c.name == venue.path.rpartition("/")[2])
    wait_until(lambda: len(server.database.all(own)) < 12, 30)
    assert analyse(venue)["counts"]["rows_kept"] == 24


def test_a_flattened_raddec_is_read_and_one_with_no_receiver_is_counted(server, venue):
    venue.call("PUT", "/feeds/raddec", json={"secret": SECRET})
    bare = {"transmitterId": "00005e005301", "transmitterIdType": 2, "timestamp": T0 * 1000}
    flat = bare | {"receiverId": "door", "rssi": -60}
    body = json.dumps([flat, bare, flat | {"transmitterId": "000000000000"}]).encode()
    assert push(server, venue, "raddec", body).json() == {"sightings": 1, "unreadable": 2}
    venue.upload(json.dumps(flat).encode())
    assert analyse(venue)["counts"]["left_out"]["duplicates"] == 1


@pytest.mark.parametrize("way", ["push", "file"])
@pytest.mark.parametrize(
    ("kind", "random_addresses"), [("DevicesSeen", 1), ("BluetoothDevicesSeen", 2)]
)
def test_a_meraki_posts_type_says_which_addresses_are_random(
    server, venue, way, kind, random_addresses
):
    seen = [
        {"clientMac": f"{start}:00:5e:00:53:01", "seenEpoch": T0} for start in ("04", "44", "c2")
    ]
    data = {"apMac": "ap", "observations": seen}
    body = json.dumps({"version": "2.1", "secret": SECRET, "type": kind, "data": data}).encode()
    venue.call("PUT", "/feeds/meraki", json={"secret": SECRET})
    if way == "push":
        push(server, venue, "meraki", body).raise_for_status()
    else:
        venue.upload(body)
    assert analyse(venue)["counts"]["left_out"]["random_addresses"] == random_addresses
