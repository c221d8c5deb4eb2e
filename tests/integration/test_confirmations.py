"""Nothing that removes data or protection happens because something was left out."""

import pytest

from footpath.client import ApiError
from tests.support.venues import log_of

PLACES = "\n".join(
    ["sensor,place,category,sensitive", *(f"{n},Shop {n},Shops," for n in range(20))]
)
PEOPLE = [(f"d{n}", f"c{n}", "fm"[n % 2]) for n in range(20)]


def refusal_of(call, *arguments, **options):
    with pytest.raises(ApiError) as refusal:
        call(*arguments, **options)
    return refusal.value.status, str(refusal.value)


@pytest.mark.parametrize(
    "later",
    [
        PLACES.replace("sensitive", "floor") + "\nB,Clinic,Care,",
        PLACES + "\nB,Clinic,Care,no",
        PLACES,
    ],
    ids=["no column", "unmarked", "left out"],
)
def test_a_place_stays_hidden_unless_its_return_is_confirmed(venue, later):
    assert venue.put_places(f"{PLACES}\nB,Clinic,Care,yes".encode()).sensitive == 1
    status, cause = refusal_of(venue.put_places, later.encode())
    assert (status, "stop hiding 1 sensor" in cause) == (409, True)
    assert venue.put_places(later.encode(), confirm=True).sensitive == 0


@pytest.mark.parametrize(
    ("header", "row", "loss"),
    [
        ("device,customer_id", "{0},{1}", "20 of the 20 stated values of 'gender'"),
        ("device,customer_id,gender", "{0},{1},", "20 of the 20 stated values of 'gender'"),
        ("device,customer_id,sex", "{0},{1},{2}", "20 of the 20 stated values of 'gender'"),
        ("device,customer_id,gender", "NULL,{1},{2}", "links to their devices"),
    ],
)
def test_a_people_file_that_loses_values_or_devices_must_be_confirmed(venue, header, row, loss):
    rows = ["device,customer_id,gender", *map(",".join, PEOPLE)]
    venue.put_people("\n".join(rows).encode())
    later = "\n".join([header, *(row.format(*person) for person in PEOPLE)]).encode()
    status, cause = refusal_of(venue.put_people, later)
    assert (status, loss in cause) == (409, True)
    # Two in twenty is the usual churn.
    venue.put_people("\n".join([rows[0], "d0,c0,", "d1,c1,", *rows[3:]]).encode())
    assert venue.put_people(later, confirm=True).customers == 20


def test_following_an_errors_advice_keeps_the_other_settings(venue):
    kept = {"timezone": "America/New_York", "retention_days": 36_500, "attributes": ["gender"]}
    venue.configure(kept | {"columns": {"sensor": "where"}})
    error = venue.wait_until_read(venue.upload(b"who,where,time\na,A,1772445600")).error
    advice, lines = error.split("\n", 1)
    assert "PATCH /v1/venues/VENUE/settings" in advice
    lines = lines.replace("NAME", "who")

    status, cause = refusal_of(venue.call, "PUT", "/settings", content=lines)
    assert status == 409
    assert all(key in cause for key in kept)
    settings = venue.call("PATCH", "/settings", content=lines)["settings"]
    assert settings | kept == settings
    assert (settings["columns"]["device"], settings["columns"]["sensor"]) == ("who", "where")
    assert (
        venue.call("PUT", "/settings?confirm=true", content=lines)["settings"]["timezone"] is None
    )


def test_a_run_with_a_venue_toml_does_not_drop_the_servers_zone(server, venue, tmp_path):
    (tmp_path / "log.csv").write_bytes(log_of(("a", "A", 0, 5)))
    (tmp_path / "venue.toml").write_text("seed = 1")
    arguments = [
        tmp_path / "log.csv",
        "--venue",
        tmp_path / "venue.toml",
        "--out",
        tmp_path / "out",
    ]
    arguments += ["--name", venue.call("GET")["name"]]
    assert "drop the setting timezone" in server.run("run", *arguments).stderr
    assert server.run("run", *arguments, "--replace").returncode == 0
    assert venue.configure().settings.timezone is None


def test_a_new_venue_cannot_take_the_name_of_an_old_one(venue):
    wish = {"json": {"timezone": "Asia/Seoul"}, "headers": {"If-None-Match": "*"}}
    status, cause = refusal_of(venue.call, "PUT", **wish)
    assert (status, cause[:18]) == (412, "That name is taken")
    assert venue.configure().settings.timezone == "UTC"
