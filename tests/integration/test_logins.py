"""Logins tie devices to visitors and to customers, whatever the order in which files arrive."""

import itertools
from collections import defaultdict

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from footpath.client import ApiError
from footpath.gateway.venues.records import find_venue
from footpath.shared.domain.pseudonyms import Pseudonyms
from footpath.shared.domain.sightings import SIGHTINGS
from tests.support.in_process import InProcess
from tests.support.venues import T0, table

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    return InProcess(tmp_path_factory.mktemp("gateway"), shard_sightings=1000)


@pytest.fixture
def venue(gateway):
    return gateway.venue(f"venue-{next(NUMBERS)}")


def log(*rows):
    """A ten-minute session for each (device, login, day, number), at a place of that number."""
    cells = (
        f"{device},{login or ''},p{number},{T0 + day * 86_400 + number * 900},600"
        for device, login, day, number in rows
    )
    return "\n".join(["device,login,sensor,time,dwell", *cells]).encode()


def groups(gateway, venue):
    """Return each visitor's customer id and the numbers of their sessions."""
    gateway.settle()
    found = table(venue, "stays").group_by("visitor").agg(pl.first("customer_id"), "place")
    return {
        (customer, frozenset(int(place[1:]) for place in places))
        for _, customer, places in found.rows()
    }


def expected_groups(rows, listed):
    """The rules, written plainly. `listed` has customer ids by device and by login."""
    crowds, logins_of = defaultdict(set), defaultdict(set)
    for device, login, day, _ in rows:
        crowds[login, day].add(device)
    no_logins = {None} | {login for (login, _), devices in crowds.items() if len(devices) > 10}
    for device, login, _, _ in rows:
        logins_of[device] |= {login} - no_logins
    found = defaultdict(set)
    for device, login, _, number in rows:
        if login in no_logins:
            login = next(iter(logins_of[device])) if len(logins_of[device]) == 1 else None
        key = device if device in listed else login or device
        found[listed.get(key), listed.get(key, key)].add(number)
    return {(customer, frozenset(numbers)) for (customer, _), numbers in found.items()}


SESSION = st.tuples(
    st.sampled_from("abcd"),
    st.sampled_from([None, "ann", "bob", "guest"]),
    st.sampled_from([0, 1, 30]),
)


@settings(max_examples=12, deadline=None)
@given(st.lists(st.lists(SESSION, min_size=1, max_size=4), min_size=2, max_size=3), st.data())
def test_visitors_follow_the_rules_after_every_change(gateway, files, data):
    venue, numbers = gateway.venue(f"venue-{next(NUMBERS)}"), itertools.count()
    crowd = [(f"x{n}", "guest", 0) for n in range(10)]
    files = [[(*row, next(numbers)) for row in rows] for rows in [*files, crowd]]
    uploads, listed = {}, {}
    for step in data.draw(st.permutations([*files, "people", "withdraw"])):
        if step == "people":
            venue.put_people(b"customer_id,device,login\nC1,,ann\nC2,d,")
            listed = {"ann": "C1", "d": "C2"}
        elif step != "withdraw":
            uploads[venue.upload(log(*step)).id] = step
        elif uploads:
            withdrawn = data.draw(st.sampled_from(range(len(uploads))))
            venue.call("DELETE", f"/uploads/{list(uploads)[withdrawn]}")
            del uploads[list(uploads)[withdrawn]]
        if uploads:
            rows = [row for rows in uploads.values() for row in rows]
            assert groups(gateway, venue) == expected_groups(rows, listed)


def test_a_random_address_with_a_login_is_no_passing_probe(gateway, venue):
    rows = (
        f"02:00:5e:00:53:0{n},{login},A,{T0 + 60 * m}"
        for n, login in enumerate(["ann", "NULL"])
        for m in range(5)
    )
    venue.upload("\n".join(["mac,username,ap,time", *rows]).encode())
    gateway.settle()
    assert table(venue, "stays").height == 1


def stored_sightings(gateway, venue):
    store = gateway.runtime.store
    keys = [key for key in store.listing(venue_id(gateway, venue)) if "/sightings/" in key]
    return sorted(store.read(keys, schema=SIGHTINGS)["sensor"].cast(str))


def venue_id(gateway, venue):
    return find_venue(gateway.database, venue.path.rpartition("/")[2]).id


ANN = [
    ("phone", "Ann@example.org", 0, 0),
    ("phone", None, 0, 1),
    ("tablet", "ann@example.org", 0, 2),
]
FAMILY = [("laptop", "ann@example.org", 0, 3), ("laptop", "bob@example.org", 0, 4)]


@pytest.mark.parametrize("is_caught_up", [True, False])
@pytest.mark.parametrize(
    "whom",
    [{"id": "C1"}, {"id": "Ann@Example.org"}, {"login": "ANN@example.org"}, {"device": "tablet"}],
)
def test_erasure_follows_a_login_to_its_devices(gateway, venue, whom, is_caught_up):
    people = b"customer_id,email\nC1,ann@example.org\nC2,bob@example.org"
    venue.put_people(people)
    gateway.settle()
    upload = venue.upload(log(*ANN, *FAMILY))
    while venue.call("GET", f"/uploads/{upload.id}")["status"] == "ingesting":
        gateway.step()
    if is_caught_up:
        gateway.settle()
    held = venue.call("GET", "/customer-exports/C1")
    assert [one["sensor"] for one in held["sightings"]] == ["p0", "p1", "p2", "p3"]
    assert (len(held["devices"]), len(held["logins"])) == (2, 1)

    venue.erase(whom["id"]) if "id" in whom else venue.call("POST", "/opt-outs", json=whom)
    venue.upload(log(("new", "ann@example.org", 1, 5), ("phone", None, 1, 6)))
    assert groups(gateway, venue) == {("C2", frozenset([4]))}
    assert stored_sightings(gateway, venue) == ["p4"]
    assert venue.put_people(people).erased_rows_skipped == 1


def test_erasing_one_person_takes_nothing_of_the_others_who_share_a_login(gateway, venue):
    venue.put_people(b"customer_id,device,login\nC1,d0,guest")
    venue.upload(log(*((f"d{n}", "guest", 0, n) for n in range(11))))
    gateway.settle()
    with pytest.raises(ApiError, match="share"):
        venue.call("POST", "/opt-outs", json={"login": "guest"})
    venue.erase("C1")
    gateway.settle()
    assert len(stored_sightings(gateway, venue)) == 10


def test_a_list_that_drops_its_devices_for_logins_must_be_confirmed(venue):
    rows = [f"C{n},{n}@example.org,d{n}" for n in range(50)]
    venue.put_people("\n".join(["customer_id,email,device", *rows]).encode())
    with pytest.raises(ApiError, match="links to their devices"):
        venue.put_people("\n".join(["customer_id,email,other", *rows]).encode())


def test_ids_stored_with_their_apostrophe_still_match(gateway, venue, monkeypatch):
    """Format 1 kept an apostrophe before a letter as part of a device's id."""
    rows = [(f"'aa:00:00:00:00:0{n}", None, 0, n) for n in range(3)]
    with monkeypatch.context() as as_released:
        as_released.setattr(Pseudonyms, "devices", lambda self, ids: self._hash(b"device:", ids))
        venue.put_people(f"customer_id,device\nC1,{rows[1][0]}".encode())
        venue.upload(log(*rows))
        venue.call("POST", "/opt-outs", json={"device": rows[0][0]})
        gateway.settle()
    venue.upload(log(*((device, None, 1, number + 3) for device, _, _, number in rows)))
    assert groups(gateway, venue) == {("C1", frozenset([1, 4])), (None, frozenset([2, 5]))}


def test_new_spellings_in_the_settings_need_no_new_people_file(gateway, venue):
    venue.put_people(b"email,gender\nann@example.org,1")
    venue.configure({"values": {"gender": {"female": ["1"]}}})
    assert venue.call("GET", "/customer-exports/ann@example.org")["stated"] == {"gender": "female"}
