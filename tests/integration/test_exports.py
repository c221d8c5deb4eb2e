"""Real systems' exports are read rightly, and every upload says how it was read."""

import hmac
import json
import tomllib

import pytest
from click.testing import CliRunner

from footpath.cli.log_files import find_logs
from footpath.cli.main import main
from footpath.client import ApiError
from tests.support.in_process import InProcess
from tests.support.venues import T0, fetch, log_of, reference, table

CASES = """
    airodump badge-long-stay badge-refused cisco-prime meraki-clients minew-gateway mist-sessions
    omada private-addresses radius-and-mailing-list radius-detail radius-open-session radius-table
    radius-two-networks reset-clock tshark-frame-time unifi-clients unifi-sessions
"""


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    return InProcess(tmp_path_factory.mktemp("gateway"))


def load_case(gateway, name):
    """Send a case's files as its arguments say. Return the venue, its upload and what is right."""
    folder = reference("exports", name)
    case = json.loads((folder / "case.json").read_text())
    log, *rest = case["args"]
    options = dict(zip(rest[::2], rest[1::2], strict=True))
    settings = (
        tomllib.loads((folder / options["--venue"]).read_text()) if "--venue" in options else {}
    )
    venue = gateway.venue(name, **settings, timezone=options["--timezone"])
    for option, send in (("--places", venue.put_places), ("--people", venue.put_people)):
        if option in options:
            send(folder / options[option])
    upload = venue.upload(folder / log, folder=name)
    gateway.settle()
    return venue, venue.wait_until_read(upload), case["right"]


@pytest.mark.parametrize("name", CASES.split())
def test_an_export_gives_the_right_stays(gateway, name):
    venue, upload, right = load_case(gateway, name)
    assert upload.error is None
    stays = table(venue, "stays")
    found = {
        "visitors": stays["visitor"].n_unique(),
        "stays": stays.height,
        "dwell_seconds": stays["dwell_seconds"].sum(),
        "places": sorted(set(stays["place"])),
        "first_start": stays["start"].min(),
        "customers_with_stays": stays["customer_id"].drop_nulls().n_unique(),
    }
    if private := right.pop("not_in_predictions", []):
        gateway.analyse(venue)
        predictions = fetch(venue, "/results/predictions.csv").decode().lower()
        assert [text for text in private if text.lower() in predictions] == []
    assert {key: found[key] for key in right} == right


def test_guest_passes_are_refused_with_the_cause(gateway):
    _, upload, _ = load_case(gateway, "unifi-guest-passes")
    assert "bound a pass" in upload.error


def test_the_receipt_says_what_was_understood_and_inspecting_gives_it_without_storing(gateway):
    venue = gateway.venue("receipts", timezone="Europe/Paris")
    content = reference("exports", "radius-table", "radacct.csv").read_bytes()
    content += content.splitlines(True)[-1].replace(b"2026-03-16", b"soon")
    gateway.settle()
    stored = gateway.runtime.store.listing("")
    inspected = venue.inspect(content).model_dump(mode="json")
    assert (gateway.runtime.store.listing(""), venue.call("GET", "/uploads")) == (stored, [])
    assert inspected.pop("examples")[0]["line"] == 5
    assert inspected == {
        "layout": "FreeRADIUS accounting table",
        "columns": {
            "device": "callingstationid",
            "sensor": "calledstationid",
            "login": "username",
            "time": "acctstarttime",
            "end": "acctstoptime",
            "dwell": "acctsessiontime",
        },
        "encoding": "utf-8",
        "first_date": "2026-03-16",
        "last_date": "2026-03-16",
        "rows_read": 4,
        "rows_unreadable": 1,
        "left_out": {"unreadable": 1},
        "notes": [],
    }
    venue.upload(content)
    gateway.settle()
    assert inspected.items() <= venue.call("GET", "/uploads")[0].items()
    with pytest.raises(ApiError, match="No column for device"):
        venue.inspect(f"who,time\nann,{T0}".encode())


def test_the_command_inspects_a_folder_and_names_what_it_does_not_read(tmp_path):
    names = ["detail-20260316", "log.csv", "log.csv-20260316.bz2", "log.csv.1", "log.zip"]
    for name in [*names, "README", "plan.pdf"]:
        (tmp_path / name).write_bytes(log_of(("a", "A", 0, 5)))
    assert [log.name for log in find_logs([tmp_path])] == names
    (tmp_path / "log.zip").write_bytes(b"PK\x03\x04")
    result = CliRunner().invoke(main, ["inspect", str(tmp_path)])
    assert result.exit_code == 1
    assert "not named like a log: README, plan.pdf" in result.stderr
    assert "log.zip: The zip or .xlsx file is damaged" in result.stderr
    assert result.stdout.count("6 rows, on 2026-03-02. Left out: none.") == 4


def test_a_refusal_is_not_forgotten_when_neither_upload_has_a_name(gateway):
    venue = gateway.venue("nameless")
    venue.upload(b"nothing,useful\nat,all")
    venue.upload(log_of(("a", "A", 0, 5)))
    job = venue.start_job()
    gateway.settle()
    assert "No column for device" in gateway.client.job(job.id).error


def test_one_file_of_positive_signals_is_judged_alone(gateway):
    def probes(sensor, rssi, count):
        rows = (f"a,{sensor},{T0 + 30 * n},{rssi}" for n in range(count))
        return "\n".join(["device,sensor,time,rssi", *rows]).encode()

    venue = gateway.venue("signs")
    venue.upload(probes("shop", -50, 40), "shop.csv")
    venue.upload(probes("neighbour", 81, 10), "neighbour.csv")
    gateway.settle()
    assert "positive in neighbour.csv" in venue.call("GET")["problem"]
    venue.configure({"rssi_scale": "distance"})
    gateway.settle()
    assert table(venue, "stays")["place"].to_list() == ["shop"]


@pytest.mark.parametrize("sensor", ["AP-Cafe", "00:00:5E:00:53:A1"])
def test_mist_sessions_are_read_alike_from_a_file_and_from_pushes(gateway, sensor):
    posts = reference("exports", "mist-sessions", "posts.jsonl").read_bytes()
    saved, pushed = (gateway.venue(f"{way}-{len(sensor)}") for way in ("saved", "pushed"))
    for venue in (saved, pushed):
        venue.put_places(f"sensor,place,category\n{sensor},Cafe,Food".encode())
    saved.upload(posts)
    pushed.call("PUT", "/feeds/mist", json={"secret": "long-and-random"})
    for post in posts.splitlines():
        signature = hmac.new(b"long-and-random", post, "sha256").hexdigest()
        pushed.call("POST", "/feeds/mist", content=post, headers={"X-Mist-Signature-v2": signature})
    gateway.settle()
    for venue in (saved, pushed):
        stays = table(venue, "stays").sort("start")
        assert stays.select("place", "dwell_seconds").rows() == [("Cafe", 1200), ("Cafe", 1800)]
