import time

import pytest

from footpath.client import ApiError
from footpath.gateway.analysis.schedule import retry_privacy_reruns
from footpath.gateway.predictions.tables import customers
from footpath.gateway.upkeep.sweep import sweep
from footpath.gateway.venues.tables import venues
from footpath.shared.storage.tables import jobs
from tests.support.deployment import on_both_backends
from tests.support.servers import wait_until
from tests.support.stored import objects_of
from tests.support.venues import T0, analyse, csv, fetch, follow, load, log_of, settle, table

pytestmark = on_both_backends


def id_of(server, venue):
    return server.database.first(venues.select().filter_by(name=venue.path.rpartition("/")[2])).id


def test_erasure_during_a_job_removes_everything_and_lasts(server, venue, mall):
    analyse(load(venue, mall))
    customer_id = mall.people.drop_nulls("gender")["customer_id"][7]
    held = venue.call("GET", f"/customer-exports/{customer_id}")
    own = mall.sightings.join(mall.people.filter(customer_id=customer_id), "device")
    assert (len(held["sightings"]), held["answer"]["customer_id"]) == (own.height, customer_id)
    assert held["stays"]
    assert held["stated"]["gender"] == own["gender"][0]

    job = venue.start_job()
    wait_until(lambda: venue.client.job(job.id).stages[1].done)
    venue.erase(customer_id)
    assert venue.client.wait(job).status == "succeeded"
    assert venue.put_people(csv(mall.people.drop("age"))).erased_rows_skipped == len(
        held["devices"]
    )
    venue.upload(csv(own.select(mall.sightings.columns)))
    assert analyse(venue)["counts"]["left_out"]["erased_or_expired"] == 2 * own.height
    settle(venue)

    stored = b"".join(objects_of(server, id_of(server, venue)).values())
    for trace in (
        customer_id,
        *(str(int(name[1:], 16)) for name in (held["pseudonym"], *held["devices"])),
    ):
        assert trace.encode() not in stored
    with pytest.raises(ApiError, match="no such customer"):
        venue.customer(customer_id)
    log = [(entry["action"], entry["subject"]) for entry in venue.client.call("GET", "/v1/audit")]
    assert log[:2] == [
        ("erase customer", held["pseudonym"]),
        ("export customer", held["pseudonym"]),
    ]


def test_a_device_can_opt_out_and_strangers_need_consent(venue):
    venue.configure({"consent": "everyone"})
    venue.put_people(b"device,customer_id\nx,xavier")
    venue.upload(log_of(("00:00:5e:00:53:01", "A", 0, 5), ("b", "A", 0, 5), ("x", "A", 0, 5)))
    analyse(venue)
    with pytest.raises(ApiError, match="nobody was erased"):
        venue.call("POST", "/opt-outs", json={"device": "NULL"})
    venue.call("POST", "/opt-outs", json={"device": "00-00-5E-00-53-01"})
    assert table(venue, "stays").height == table(venue, "predictions").height == 2
    venue.configure({"consent": "enrolled"})
    follow(venue, copy := {})
    assert list(copy) == ["xavier"]


def test_a_sensitive_place_reaches_no_output(venue):
    venue.put_places(b"sensor,place,category,sensitive\nA,Shop,Shops,\nB,Clinic,Care,yes")
    venue.put_people(b"device\na")
    venue.upload(log_of(("a", "A", 0, 5), ("a", "B", 6, 30)))
    assert "Clinic" not in str(analyse(venue))
    assert table(venue, "stays")["place"].to_list() == ["Shop"]
    assert {row["sensor"] for row in venue.call("GET", "/customer-exports/a")["sightings"]} == {
        "A",
        None,
    }


def test_a_place_marked_sensitive_later_is_hidden_at_once_and_then_forgotten(server, venue):
    places = b"sensor,place,category,sensitive\nA,Shop,Shops,\nB,Clinic,Care,"
    venue.put_places(places)
    venue.put_people(b"device\na")
    venue.upload(log_of(("a", "A", 0, 5), ("a", "B", 6, 30)))
    assert "Clinic" in str(analyse(venue))
    # Times without a zone make every job fail, so the old results stay.
    venue.configure({"timezone": None})
    local = venue.wait_until_read(venue.upload(b"device,sensor,time\na,A,2026-03-02 12:00"))
    venue.put_places(places + b"yes")
    wait_until(lambda: venue.call("GET", "/jobs")[0]["status"] == "failed")
    assert "time zone is needed" in venue.call("GET")["problem"]
    assert table(venue, "stays")["place"].to_list() == ["Shop"]
    assert table(venue, "visits")["path"].to_list() == ["Shops"]
    assert [stay["place"] for stay in venue.call("GET", "/customer-exports/a")["stays"]] == ["Shop"]
    assert venue.call("GET")["withheld"] == ["findings", "predictions"]
    failed = venue.call("GET", "/jobs")[0]["id"]
    for path in ("/patterns", "/customers/a", "/predictions", "/results/predictions.csv"):
        refusal = venue.client.http.get(venue.path + path)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (409, "5")
        assert f"/v1/jobs/{failed}" in refusal.json()["detail"]

    venue.call("DELETE", f"/uploads/{local.id}")
    server.database.write(jobs.update().filter_by(id=failed).values(finished_at=time.time() - 601))
    retry_privacy_reruns(server.runtime)
    settle(venue)
    assert "Clinic" not in str(venue.call("GET", "/results/report.json"))
    assert venue.call("POST", "/audience-previews", json={"places": ["Clinic"]})["size"] == 0


def test_hiding_a_place_leaves_no_gap_in_the_numbers_of_visits(venue):
    places = b"sensor,place,category,sensitive\nA,Shop,Shops,\nB,Clinic,Care,"
    venue.put_places(places)
    venue.upload(log_of(("a", "A", 0, 5), ("a", "B", 500, 505), ("a", "A", 1000, 1005)))
    analyse(venue)
    venue.put_places(places + b"yes")
    assert table(venue, "stays")["visit"].to_list() == [1, 2]


def test_rules_and_named_patterns_work_again_once_a_place_is_unmarked(venue):
    places = b"sensor,place,category,sensitive\nA,Shop,Shops,\nB,Clinic,Care,"
    venue.put_places(places)
    venue.configure({"patterns": {"named": {"check-up": {"places": ["Clinic"]}}, "free": 0}})
    venue.put_people(b"device\na")
    venue.upload(log_of(("a", "A", 0, 5), ("a", "B", 6, 30)))
    analyse(venue)
    assert venue.save_audience("patients", {"categories": ["care"]}).size == 1

    venue.put_places(places + b"yes")
    audience = venue.call("GET", "/audiences/patients")
    assert (audience["size"], audience["rule"]["categories"]) == (0, ["(hidden)"])
    assert venue.customer("a").patterns == {}

    venue.put_places(places, confirm=True)
    analyse(venue)
    assert venue.call("GET", "/audiences/patients")["size"] == 1
    assert venue.customer("a").pattern == "check-up"


def test_a_venue_whose_places_are_all_sensitive_has_empty_results(venue):
    venue.put_places(b"sensor,place,category,sensitive\nB,Clinic,Care,yes")
    venue.put_people(b"device\na")
    venue.upload(log_of(("a", "B", 0, 30)))
    assert analyse(venue)["counts"]["stays"] == venue.customer("a").visits == 0


@pytest.mark.parametrize("by", ["setting", "file"])
def test_an_attribute_that_is_taken_away_is_served_no_more(venue, by):
    venue.put_people(b"device,gender,tier\na,female,gold")
    venue.upload(log_of(("a", "A", 0, 5)))
    analyse(venue)
    if by == "setting":
        venue.configure({"attributes": ["gender"]})
    else:
        venue.put_people(b"device,gender\na,female", confirm=True)
    assert list(venue.customer("a").attributes) == ["gender"]


def test_withdrawing_every_upload_empties_the_results(venue):
    venue.put_people(b"device,gender\na,female")
    upload = venue.upload(log_of(("a", "A", 0, 5)))
    assert analyse(venue)["counts"]["stays"] == 1
    venue.call("DELETE", f"/uploads/{upload.id}")
    assert analyse(venue)["counts"]["stays"] == venue.customer("a").visits == 0
    assert table(venue, "stays").height == table(venue, "visits").height == 0
    assert b"No visit was found" in fetch(venue, "/results/report.html")


def test_someone_taken_off_the_list_is_exported_with_their_stays(venue):
    def places_of_ann():
        return [stay["place"] for stay in venue.call("GET", "/customer-exports/ann")["stays"]]

    venue.put_people(b"device,customer_id\na,ann\nb,bob")
    assert places_of_ann() == []
    venue.upload(log_of(("a", "A", 0, 5), ("b", "B", 0, 5)))
    analyse(venue)
    venue.put_people(b"device,customer_id\nb,bob", confirm=True)
    assert places_of_ann() == ["A"]
    analyse(venue)
    assert places_of_ann() == ["A"]
    record = venue.call("GET", "/customer-records", params={"id": "ann"})
    assert record == {"customer_id": "ann", "listed": False, "devices": 1}


def test_after_an_erasure_a_request_waits_for_totals_without_them(venue):
    venue.put_people(b"device\na\nb")
    venue.upload(log_of(("a", "A", 0, 5), ("b", "A", 0, 5)))
    analyse(venue)
    venue.wait_until_read(venue.upload(b"not,a\nlog,file", "bad.csv"))
    venue.call("POST", "/opt-outs", json={"device": "never-seen"})
    venue.erase("a")
    assert venue.call("GET", "/results/report.json")["counts"]["visitors"] == 1
    assert [job["status"] for job in venue.call("GET", "/jobs")] == ["succeeded"] * 2
    assert "bad.csv" in venue.client.wait(venue.start_job()).error


@pytest.mark.parametrize(
    ("now_listed", "erased", "stays_left", "sightings_left"),
    [
        ("", {"customer": "ann"}, ["bob"], 6),
        ("", {"device": "a1"}, ["bob"], 6),
        ("a1,anna\na2,anna", {"customer": "anna"}, ["bob"], 6),
        ("a1,anna", {"customer": "ann"}, ["anna", "bob"], 12),
        ("a1,bob\na2,ann", {"customer": "bob"}, ["ann"], 6),
    ],
)
def test_erasure_reaches_ids_and_devices_that_left_the_list_but_nobody_else(
    venue, now_listed, erased, stays_left, sightings_left
):
    venue.put_people(b"device,customer_id\nb,bob\na1,ann\na2,ann")
    venue.upload(log_of(("a1", "A", 0, 5), ("a2", "A", 500, 505), ("b", "A", 0, 5)))
    analyse(venue)
    venue.put_people(f"device,customer_id\nb,bob\n{now_listed}".encode(), confirm=True)
    unowned_or_hers = 2 - now_listed.count(",anna") - now_listed.count(",bob")
    if unowned_or_hers:
        assert len(venue.call("GET", "/customer-exports/ann")["sightings"]) == 6 * unowned_or_hers
    if "device" in erased:
        venue.call("POST", "/opt-outs", json=erased)
    else:
        venue.erase(erased["customer"])
    settle(venue)
    assert table(venue, "stays")["customer_id"].to_list() == stays_left
    assert venue.call("GET")["sightings"] == sightings_left


def test_a_stranger_who_enrols_is_no_longer_served_under_their_pseudonym(server, venue):
    venue.configure({"consent": "everyone"})
    venue.upload(log_of(("a", "A", 0, 5)))
    analyse(venue)
    cursor, _ = follow(venue, copy := {})
    venue.patch_people(b"device,customer_id,gender\na,ann,prefer not to say")
    settle(venue)
    follow(venue, copy, cursor)
    assert list(copy) == ["ann"]
    assert copy["ann"]["attributes"]["gender"]["value"] == "prefer not to say"
    assert table(venue, "predictions")["visits"].to_list() == [1]


def test_old_sightings_expire_with_what_was_made_of_them(venue):
    now = int(time.time() - T0) // 60
    venue.put_people(b"device\na")
    venue.upload(log_of(("a", "old", 0, 5), ("a", "new", now - 60, now - 50)))
    analyse(venue)
    venue.configure({"retention_days": 7})
    wait_until(lambda: venue.customer("a").visits == 1, 30)
    assert {row["sensor"] for row in venue.call("GET", "/customer-exports/a")["sightings"]} == {
        "new"
    }


def test_a_cursor_from_before_an_expired_tombstone_gets_410(server, venue):
    venue.put_people(b"device\nlong-gone\nb\nc")
    venue.upload(log_of(("b", "A", 0, 5)))
    analyse(venue)
    cursor, _ = follow(venue, {})
    venue.erase("long-gone")
    server.database.write(
        customers.update().filter_by(customer_id="long-gone").values(deleted_at=1)
    )
    sweep(server.runtime)
    with pytest.raises(ApiError, match="expired") as refusal:
        venue.changes(cursor)
    assert refusal.value.status == 410
    assert [item["customer_id"] for item in follow(venue, {}, limit=1)[1]] == ["b", "c"]


def test_deleting_a_venue_takes_its_files_and_keys(server, venue):
    venue.upload(log_of(("a", "A", 0, 5)))
    folder, bound = id_of(server, venue), server.client("admin", analyse(venue)["venue"])
    assert objects_of(server, folder)
    venue.call("DELETE")
    assert not objects_of(server, folder)
    with pytest.raises(ApiError, match="revoked"):
        bound.call("GET", "/v1/venues")
