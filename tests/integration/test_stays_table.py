"""The rules of the stays table, and how it follows a venue's changes."""

import time

import polars as pl
import pytest

from footpath.client import ApiError
from footpath.gateway.stays import exports
from footpath.gateway.upkeep.sweep import sweep
from footpath.shared.storage.tables import jobs, tasks
from tests.support.venues import T0, csv, fetch, follow, load, log_of, reference, table

DAY = 24 * 60


@pytest.fixture
def venue(gateway):
    return gateway.venue()


def places_of_stays(gateway, venue):
    gateway.settle()
    assert venue.call("GET")["up_to_date"]
    return table(venue, "stays")["place"].to_list()


def probes(sensor, rssi):
    rows = (f"a,{sensor},{T0 + 86_400 + 30 * n},{rssi}" for n in range(10))
    return "\n".join(["device,sensor,time,rssi", *rows]).encode()


def test_an_echos_stay_goes_when_the_real_sensors_file_arrives(gateway, venue):
    venue.put_people(b"device\na")
    venue.upload(log_of(("a", "shop", 0, 5)))
    gateway.analyse(venue)
    venue.upload(probes("neighbour", -80))
    assert not venue.call("GET")["up_to_date"]
    assert places_of_stays(gateway, venue) == ["shop", "neighbour"]
    assert venue.save_audience("next-door", {"places": ["neighbour"]}).size == 1
    venue.upload(probes("shop", -50))
    assert places_of_stays(gateway, venue) == ["shop", "shop"]
    assert venue.call("GET", "/audiences/next-door")["size"] == 0
    assert venue.customer("a").visits == 2


def test_a_day_sent_by_sensor_gives_the_predictions_of_one_file(gateway, mall):
    is_last_day = pl.col("time") > mall.first_midnight + 13 * 86_400
    last_day, results = mall.sightings.filter(is_last_day), []
    by_sensor = last_day.group_by(pl.col("sensor").hash() % 4, maintain_order=True)
    for name, files in (("whole", [last_day]), ("split", [rows for _, rows in by_sensor])):
        venue = gateway.venue(name, attributes=["gender"])
        gateway.analyse(load(venue, mall, mall.sightings.filter(~is_last_day)))
        before = fetch(venue, "/results/predictions.csv")
        for rows in files:
            venue.upload(csv(rows))
            gateway.settle()
        results.append(fetch(venue, "/results/predictions.csv"))
    assert results[0] == results[1] != before


def test_a_burst_of_uploads_is_caught_up_with_once_and_a_new_day_reads_only_itself(gateway, venue):
    gateway.settle()
    for day in range(5):
        venue.upload(log_of(("a", "A", day * DAY, day * DAY + 5)))
        gateway.step()
    gateway.settle()
    assert [task.name for task in gateway.tasks_run].count("sessionizer.survey") == 1

    gateway.tasks_run.clear()
    venue.upload(log_of(("a", "A", 5 * DAY, 5 * DAY + 5)))
    assert len(places_of_stays(gateway, venue)) == 6
    read = [
        task.arguments["part_keys"] for task in gateway.tasks_run if "part_keys" in task.arguments
    ]
    assert list(map(len, read)) == [1, 1]


def test_one_positive_signal_stops_nothing_and_many_are_named_as_the_problem(gateway, venue):
    venue.upload(probes("A", -50))
    venue.upload(f"device,sensor,time,rssi\nb,A,{T0},5".encode())
    venue.upload(log_of(("c", "A", 0, 5)))
    assert places_of_stays(gateway, venue) == ["A", "A"]

    venue.upload(probes("B", 61).replace(b"\na,", b"\nd,"))
    venue.upload(log_of(("e", "A", 0, 5)))
    gateway.settle()
    state = venue.call("GET")
    assert not state["up_to_date"]
    assert "rssi_scale" in state["problem"]
    assert table(venue, "stays")["place"].to_list() == ["A"] * 3
    venue.configure({"rssi_scale": "strength"})
    assert sorted(places_of_stays(gateway, venue)) == ["A", "A", "A", "B"]


def test_history_keeps_the_place_of_its_day(gateway, venue):
    venue.upload(log_of(*[("a", "unit-7", day * DAY, day * DAY + 5) for day in range(4)]))
    venue.put_places(
        b"sensor,place,category,from,until\n"
        b"unit-7,Bakery,Food,,2 March 2026\nunit-7,Books,Books,2026-03-04,9999-12-31"
    )
    assert places_of_stays(gateway, venue) == ["Bakery", "Books", "Books"]
    report = gateway.analyse(venue)
    assert report["counts"]["left_out"]["unknown_sensors"] == 6
    assert "have no place: unit-7." in " ".join(report["notes"])


def test_only_a_sensitive_tenants_dates_are_hidden(gateway, venue):
    places = "sensor,place,category,until,from,sensitive\n7,Shop,Shops,2026-03-02,,\n"
    places += "7,Clinic,Care,,{},{}"
    venue.put_places(places.format("2026-03-03", "no").encode())
    venue.upload(log_of(("a", "7", 0, 5), ("a", "7", DAY, DAY + 5)))
    assert places_of_stays(gateway, venue) == ["Shop", "Clinic"]
    venue.put_places(places.format("2026-03-03", "yes").encode())
    assert table(venue, "stays")["place"].to_list() == ["Shop"]
    assert places_of_stays(gateway, venue) == ["Shop"]
    with pytest.raises(ApiError, match="stop hiding 1 sensor"):
        venue.put_places(places.format("2026-03-04", "yes").encode())


def test_a_renamed_place_keeps_its_part_in_the_predictions_and_a_new_one_waits(gateway, venue):
    venue.put_people(b"device\na\nb")
    venue.upload(log_of(("a", "1", 0, 5)))
    gateway.analyse(venue)
    cursor, _ = follow(venue, {})
    venue.put_places(b"sensor,place,category\n1,Shop,Shops\n2,Annex,Shops")
    assert places_of_stays(gateway, venue) == ["Shop"]
    assert follow(venue, {}, cursor)[1] == []
    venue.upload(log_of(("b", "2", 0, 5)))
    gateway.settle()
    assert (venue.customer("b").visits, venue.customer("b").pattern) == (1, None)


def test_the_street_makes_passes_and_changes_no_visit(gateway):
    folder = reference("data", "zoyi-store")
    venue = gateway.venue()
    venue.call("PUT", "/settings", content=(folder / "venue.toml").read_bytes())
    places = pl.read_csv(folder / "places.csv")
    venue.put_places(csv(places))
    venue.upload(folder / "wifi_sessions.tsv")
    gateway.settle()
    stays = table(venue, "stays")
    assert stays["dwell_seconds"].min() >= 60

    street = pl.DataFrame({"sensor": "out", "place": "Street", "category": "-", "outside": "yes"})
    assert venue.put_places(csv(pl.concat([places, street], how="diagonal"))).outside == 1
    assert gateway.analyse(venue)["counts"]["passes"] > 0
    assert table(venue, "stays").equals(stays)


def test_a_pass_is_a_day_outside_with_no_visit(gateway, venue):
    venue.put_places(b"sensor,place,category,outside\nA,Shop,Shops,\nS,Street,Street,yes")
    outside = [
        ("a", "S", 0, 3),
        ("a", "S", DAY, DAY),
        ("a", "S", DAY + 99, DAY + 99),
        ("b", "S", 0, 0),
    ]
    venue.upload(log_of(*outside, ("a", "A", 4, 9)))
    counts = gateway.analyse(venue)["counts"]
    assert (counts["passes"], counts["visitors"], counts["visits"]) == (2, 1, 1)


def test_ignored_devices_weak_signals_and_stray_dates_are_left_out_and_counted(gateway, venue):
    with pytest.raises(ApiError, match="such as -75"):
        venue.configure({"min_rssi": 75})
    venue.configure({"min_rssi": -75})
    next_month = int(time.time() - T0) // 60 + 30 * DAY
    strays = [("a", "A", minute, minute + 1) for minute in (-9 * 365 * DAY, next_month)]
    venue.upload(log_of(("00:00:5e:00:53:01", "A", 0, 9), ("a", "A", 0, 29), *strays))
    venue.upload(probes("B", -76))
    assert venue.put_ignored_devices(b"MAC;what\n00-00-5E-00-53-01;till").devices == 1
    left_out = gateway.analyse(venue)["counts"]["left_out"]
    assert [left_out[why] for why in ("ignored_devices", "weak_signals", "stray_dates")] == [
        10,
        10,
        4,
    ]
    assert places_of_stays(gateway, venue) == ["A"]
    venue.call("DELETE", "/ignored-devices")
    assert places_of_stays(gateway, venue) == ["A", "A"]


def test_a_third_shift_makes_staff_of_a_visitor_on_their_earlier_days_too(gateway, venue):
    venue.configure({"consent": "everyone"})
    venue.upload(
        log_of(("a", "A", -30 * DAY, -30 * DAY + 5), ("a", "A", 0, 365), ("a", "A", DAY, DAY + 365))
    )
    gateway.analyse(venue)
    cursor, _ = follow(venue, copy := {})
    third = venue.upload(log_of(("a", "A", 2 * DAY, 2 * DAY + 365)))
    assert places_of_stays(gateway, venue) == []
    follow(venue, copy, cursor)
    assert copy == {}
    venue.call("DELETE", f"/uploads/{third.id}")
    assert places_of_stays(gateway, venue) == ["A"] * 3


def test_exports_in_many_slices_equal_those_in_one(gateway, venue, mall, monkeypatch):
    load(venue, mall)
    gateway.settle()
    whole = [fetch(venue, f"/results/{name}.csv") for name in ("stays", "visits")]
    monkeypatch.setattr(exports, "_SLICE_ROWS", 300)
    monkeypatch.setattr(exports, "_IN_MEMORY_BYTES", 1000)
    assert [fetch(venue, f"/results/{name}.csv") for name in ("stays", "visits")] == whole


def test_a_jobs_stages_never_go_backwards_and_it_keeps_its_own_state_of_the_table(gateway, venue):
    venue.upload(log_of(("a", "A", 0, 5)))
    job, seen = venue.start_job(), []
    while not (job := gateway.client.job(job.id)).finished_at:
        seen.append(
            [
                job.progress,
                *(["queued", "running", "succeeded"].index(s.status) for s in job.stages),
            ]
        )
        if job.stages[1].total == 1:
            venue.upload(log_of(("b", "A", 0, 5)))
        gateway.step()
    assert all(list(states) == sorted(states) for states in zip(*seen, strict=True))
    assert venue.call("GET", "/results/report.json")["counts"]["stays"] == 1
    assert len(places_of_stays(gateway, venue)) == 2


def test_replaced_objects_are_deleted_without_waiting_for_the_sweep(gateway, venue):
    for day in range(3):
        venue.put_people(f"device\na\n{'b' * day}".encode(), confirm=True)
        venue.upload(log_of(("a", "A", day * DAY, day * DAY + 5)))
        gateway.analyse(venue)
    store = gateway.runtime.store
    kinds = [key.split("/")[1] for key in store.listing("")]
    assert {kind: kinds.count(kind) for kind in kinds} == {
        "people": 1,
        "sightings": 3,
        "table": 3,
        "results": 4,
    }
    sweep(gateway.runtime)
    assert len(store.listing("")) == len(kinds)


@pytest.mark.parametrize(
    ("method", "withheld"), [("default", ["findings"]), ("svm", ["findings", "predictions"])]
)
def test_an_erased_persons_stays_go_at_once_and_what_they_shaped_is_withheld(
    gateway, method, withheld
):
    venue = gateway.venue(model={"method": method})
    venue.put_people(b"device\na\nb")
    venue.upload(log_of(("a", "A", 0, 5), ("b", "A", 0, 5)))
    gateway.analyse(venue)
    venue.erase("a")
    assert table(venue, "stays")["customer_id"].to_list() == ["b"]
    assert venue.call("GET")["withheld"] == withheld
    assert places_of_stays(gateway, venue) == ["A"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("7,Shop,S,,2026-03-02\n7,Cafe,C,2026-03-02,", "Line 3 gives a sensor a second place"),
        ("7,Shop,S,2026-03-02,2026-03-01", "Line 2 ends before it starts"),
        ("7,Shop,S,spring,", "Line 2 has no date"),
        ("7,Shop,S,01/03/2026,", "more than one order"),
    ],
)
def test_dates_of_places_that_cannot_be_right_are_refused(venue, rows, cause):
    with pytest.raises(ApiError, match=cause):
        venue.put_places(f"sensor,place,category,from,until\n{rows}".encode())


def test_a_catch_up_that_fails_or_lacks_a_worker_is_the_venues_problem(gateway, venue):
    venue.upload(log_of(("a", "A", 0, 5)))
    while not gateway.database.first(tasks.select().filter_by(name="sessionizer.survey")):
        gateway.step()
    assert venue.call("GET")["problem"] is None
    gateway.database.write(jobs.update().values(created_at=time.time() - 60))
    assert "No sessionizer worker" in venue.call("GET")["problem"]

    failing = tasks.update().filter_by(name="sessionizer.survey")
    gateway.database.write(failing.values(status="failed", error="Out of memory."))
    gateway.settle()
    assert venue.call("GET")["problem"] == "Out of memory."
    venue.upload(log_of(("b", "A", DAY, DAY + 5)))
    assert places_of_stays(gateway, venue) == ["A", "A"]


def test_a_stay_of_weeks_is_one_stay_however_its_days_arrive(gateway, venue):
    venue.configure({"stay_gap_minutes": 400})
    venue.put_people(b"device\na")
    minutes = range(0, 40 * DAY, 360)
    missing = minutes[80]
    for part in ([m for m in minutes if m != missing], [missing]):
        upload = venue.upload(log_of(*[("a", "A", minute, minute) for minute in part]))
        assert len(places_of_stays(gateway, venue)) == (1 if part == [missing] else 2)
    assert table(venue, "stays")["dwell_seconds"].to_list() == [60 * minutes[-1]]
    venue.call("DELETE", f"/uploads/{upload.id}")
    assert places_of_stays(gateway, venue) == ["A", "A"]
