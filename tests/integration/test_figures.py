"""What the figures say of gaps, of predicted groups, of expired days, and of chance."""

import datetime as dt
import io
import time
import tomllib
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from footpath.client import ApiError
from footpath.gateway.dashboard.findings import headline
from footpath.shared.schemas.report import Report
from footpath.simulator import simulate
from tests.support.patterns import real_store
from tests.support.venues import T0, csv, fetch, load, log_of, reference, table

DAY = 86_400


def crowd(gateway, visits_by_day, name="larch", start=T0, hours=1):
    """Return a venue with this many visitors on each day. Each comes once, to one of 5 places."""
    day, rng = np.repeat(np.arange(len(visits_by_day)), visits_by_day), np.random.default_rng(0)
    log = {
        "device": [f"d{n}" for n in range(len(day))],
        "sensor": rng.choice(list("ABCDE"), len(day)),
        "time": start + day * DAY + rng.integers(0, hours * 3600, len(day)),
        "dwell": 300,
    }
    (venue := gateway.venue(name)).upload(csv(pl.DataFrame(log)))
    gateway.settle()
    return venue


def findings(gateway, venue):
    return " ".join(headline(Report(**gateway.analyse(venue))))


def test_a_missing_day_is_a_gap_and_never_zero_but_a_closed_sunday_is_zero(gateway):
    visits = [40, 40, 40, 40, 40, 40, 0] * 4 + [40]
    visits[16] = 0
    venue = crowd(gateway, visits)
    answer = venue.footfall("2026-03-23", "2026-03-29", by="day", compare="previous")
    assert [(gap.kind, str(gap.from_), str(gap.to)) for gap in answer.gaps] == [
        ("days", "2026-03-18", "2026-03-18")
    ]
    assert [row.visitors for row in answer.compared.rows] == [40, 40, None, 40, 40, 40, 0]
    assert (answer.totals.has_gap, answer.compared.totals.has_gap) == (False, True)
    assert answer.change is None
    assert "cannot be compared" in findings(gateway, venue)
    assert b"no data</td>" in fetch(venue, "/results/report.html")


def test_a_real_stores_silent_floor_is_flagged_with_its_date_and_nothing_else_is(gateway):
    venue = real_store(gateway, "zoyi-store")
    gateway.settle()
    (gap,) = venue.footfall().gaps
    assert (gap.from_, gap.ongoing) == (dt.date(2017, 10, 11), True)
    assert len(gap.sensors) >= 12
    assert all("1f" in sensor for sensor in gap.sensors)

    places = pl.read_csv(reference("data", "zoyi-store", "places.csv"))
    venue.put_places(csv(places.with_columns(floor=pl.col("sensor").str.extract(r"(\d)f"))))
    gateway.settle()
    answer = venue.footfall("2017-10-12", by="floor")
    assert answer.gaps[0].message.startswith("Floor 1 heard nothing from 2017-10-11 on.")
    assert (answer.rows[0].visitors, answer.rows[0].has_gap) == (None, True)


def test_twenty_healthy_malls_have_no_gap(gateway):
    for seed in range(20):
        mall = simulate(150 * (1 + seed % 5) ** 2, seed=seed, failing_sensors=0, probe_seconds=200)
        venue = gateway.venue(f"mall-{seed}")
        venue.upload(csv(mall.sightings))
        gateway.settle()
        assert venue.footfall().gaps == [], seed


@pytest.mark.parametrize("columns", [["floor", "x", "y"], []], ids=["positions", "no positions"])
def test_a_dead_sensors_neighbours_are_flagged_too(gateway, columns):
    outage = pl.DataFrame({"store": [10], "first_day": [12], "last_day": [15]})
    mall = replace(simulate(2500, seed=1, stores=33), outages=outage)
    venue = gateway.venue()
    venue.put_places(csv(mall.places["sensor", "place", "category", *columns]))
    venue.upload(csv(mall.sightings))
    gateway.settle()
    answer, names = venue.footfall("2026-03-14", "2026-03-17", by="place"), mall.mall.stores
    (gap,) = answer.gaps
    assert (gap.places, str(gap.from_), str(gap.to)) == ([names[10]], "2026-03-14", "2026-03-17")
    flagged = {row.key: row.visitors for row in answer.rows if row.has_gap}
    assert flagged[names[10]] is None
    assert {names[9], names[11]} < flagged.keys()
    assert len(flagged) <= 7
    assert venue.footfall(place=names[11]).gaps == [gap]
    assert venue.footfall(place=names[25]).gaps == venue.footfall(to="2026-03-13").gaps == []


def test_a_sensors_gap_outlives_the_stays_and_its_days_are_not_counted(gateway):
    first = dt.datetime.now(dt.UTC).date() - dt.timedelta(60)
    outage = pl.DataFrame({"store": [10], "first_day": [12], "last_day": [15]})
    mall = replace(simulate(1500, seed=1, stores=33, first_day=first), outages=outage)
    venue = load(gateway.venue(), mall, attributes=())
    answers = []
    for settings in ({}, {"retention_days": 7}):
        venue.configure(settings)
        gateway.settle()
        answers.append(venue.footfall(place=mall.mall.stores[10], by="day"))
    assert table(venue, "stays").is_empty()
    assert answers[0].rows == answers[1].rows
    assert [row.visits for row in answers[1].rows[12:16]] == [None] * 4
    assert answers[1].totals.days == 24


def test_a_day_whose_data_ends_at_noon_is_not_compared(gateway):
    venue = crowd(gateway, [80] * 15, hours=8)
    venue.upload(log_of(*[(f"late{n}", "A", 15 * 1440 + n, 15 * 1440 + n + 5) for n in range(20)]))
    gateway.settle()
    answer = venue.footfall("2026-03-17", compare="previous")
    assert (answer.totals.visits, answer.change) == (20, None)
    assert answer.notes == ["The data ends part of the way through 2026-03-17."]
    assert venue.call("GET", "/figures")["last_week"]["to"] == "2026-03-16"


def test_weekdays_are_compared_by_their_means(gateway):
    # From a Monday for 31 days there are five Tuesdays and four Saturdays.
    venue = crowd(gateway, ([500, 510, 500, 500, 500, 630, 500] * 5)[:31])
    assert "The busiest day of the week is Saturday (630 visits on average)." in findings(
        gateway, venue
    )
    rows = venue.footfall(by="weekday").rows
    assert max(rows, key=lambda row: row.visits).key == "Tuesday"
    assert max(rows, key=lambda row: row.visits_per_day).key == "Saturday"


def test_chance_alone_makes_no_peak_and_no_change(gateway):
    for seed in range(5):
        venue = crowd(gateway, np.random.default_rng(seed).poisson(60, 28), f"even-{seed}", hours=8)
        figures = venue.call("GET", "/figures")
        assert figures["peaks"] == {"hours": [], "weekdays": [], "places": []}
        assert (figures["last_week"]["beyond_chance"], figures["last_week"]["places"]) == (
            False,
            [],
        )


def test_the_findings_lead_with_a_real_change(gateway):
    said = findings(gateway, crowd(gateway, [100] * 21 + [140] * 7))
    assert said.startswith(
        "The week to 2026-03-29 had 980 visits, against 700 the week before: a rise of 40%."
    )


def test_random_addresses_are_counted_as_devices_with_no_return_rate(gateway):
    folder = reference("data", "brno-probes")
    venue = gateway.venue(**tomllib.loads((folder / "venue.toml").read_text()))
    for capture in folder.rglob("*.pcap*"):
        venue.upload(capture, sensor=capture.parent.name)
    said, answer = findings(gateway, venue), venue.footfall()
    assert (answer.unit, answer.totals.new_visitors) == ("devices", None)
    assert f"{answer.totals.visitors} devices made" in said
    assert "random ones" in said
    assert "more than once" not in said
    assert venue.call("GET", "/cohorts")["rows"] == []
    assert b"Came back" not in fetch(venue, "/results/report.html")


def test_hashed_ids_that_never_come_back_are_devices_too(gateway, mall):
    hashed = pl.struct("device", day=pl.col("time") // DAY).hash().cast(pl.String)
    for name, log, unit in (
        ("lasting", mall.sightings, "people"),
        ("changing", mall.sightings.with_columns(device="h" + hashed), "devices"),
    ):
        (venue := gateway.venue(name)).upload(csv(log))
        gateway.settle()
        assert venue.footfall().unit == unit


def test_a_typical_path_has_both_its_shares(gateway, mall):
    venue = load(gateway.venue(), mall, attributes=())
    typical = gateway.analyse(venue)["typical_paths"][0]
    paths = table(venue, "visits").filter(pl.col("path").str.contains(" > "))["path"]
    assert typical["exact_share"] == pytest.approx(
        (paths == " > ".join(typical["path"])).mean(), abs=1e-6
    )
    assert typical["exact_share"] < typical["share"]
    assert b"took exactly this path" in fetch(venue, "/results/report.html")


def test_a_figure_by_attribute_adds_up_probabilities_and_says_what_it_rests_on(gateway, mall):
    venue = load(gateway.venue(), mall)
    pattern = gateway.analyse(venue)["patterns"][0]
    seen = table(venue, "predictions").filter(pl.col("visits") > 0)
    chance = seen["p_gender_female"].fill_null(seen["gender"] == "female")
    totals = venue.footfall(attribute="Gender:Female").totals
    assert (totals.visitors, totals.rests_on) == (
        pytest.approx(chance.sum(), abs=0.01),
        seen.height,
    )
    assert totals.visits == pytest.approx((chance * seen["visits"]).sum(), abs=0.01)
    rows = venue.footfall(by="hour", attribute="gender:female").rows
    assert {row.hidden for row in rows} == {True, False}
    assert all(row.visits is None if row.hidden else row.visitors >= 11 for row in rows)
    own = seen.filter(pattern=pattern["name"])
    assert venue.footfall(pattern=pattern["id"]).totals.visits == own["visits"].sum()


def test_hidden_places_and_erased_people_leave_the_figures_at_once(gateway):
    places = b"sensor,place,category,sensitive\nA,Shop,Shops,\nB,Clinic,Care,"
    venue = gateway.venue()
    venue.put_places(places)
    venue.put_people(b"device\na\nb")
    venue.upload(log_of(("a", "B", 0, 5), ("a", "A", 6, 16), ("b", "A", 0, 10), ("c", "B", 0, 5)))
    gateway.settle()
    assert venue.footfall().totals.visitors == 3
    venue.put_places(places + b"yes")
    answer = venue.footfall(by="place")
    assert [(row.key, row.visitors) for row in answer.rows] == [("Shop", 2)]
    assert (answer.totals.visitors, answer.totals.mean_visit_seconds) == (2, 600)
    venue.erase("a")
    assert venue.footfall().totals.visitors == 1


def test_daily_totals_outlive_their_stays(gateway):
    today = dt.datetime.now(dt.UTC).date()
    first = today - dt.timedelta(380)
    malls = [simulate(300, stores=12, days=20, first_day=first)]
    malls.append(
        simulate(300, seed=1, days=20, first_day=first + dt.timedelta(360), mall=malls[0].mall)
    )
    venue = gateway.venue(timezone="Asia/Tokyo")
    venue.put_places(csv(malls[0].places))
    for mall in malls:
        venue.upload(csv(mall.sightings))
    gateway.settle()
    week = (today - dt.timedelta(12), today - dt.timedelta(6))

    def answers():
        questions = [
            {"by": "day"},
            {"by": "week"},
            {"by": "day", "place": malls[0].mall.stores[0]},
            {"by": "category"},
        ]
        return [venue.footfall(*week, compare="year", **question) for question in questions]

    before = answers()
    for days in (30, 9):
        venue.configure({"retention_days": days})
        gateway.settle()
    assert table(venue, "stays")["start"].min() >= str(today - dt.timedelta(9))
    for then, now in zip(before, answers(), strict=True):
        assert [row.visits for row in now.compared.rows] == [
            row.visits for row in then.compared.rows
        ]
        assert [row.visits for row in now.rows] == [row.visits for row in then.rows]
        assert now.change.visits == then.change.visits
    days, weeks, place, categories = answers()
    assert (days.compared.rows, weeks.compared.rows) == (
        before[0].compared.rows,
        before[1].compared.rows,
    )
    assert (days.totals.visitors, days.compared.totals) == (
        before[0].totals.visitors,
        before[0].compared.totals,
    )
    assert place.compared.rows == before[2].compared.rows
    # A category's visitors cannot be added up over days.
    assert {row.visitors for row in categories.compared.rows if row.visits > 20} == {None}


def test_occupancy_now_counts_those_whose_stay_may_go_on(gateway):
    venue, now = gateway.venue(), int(time.time() - T0) // 60
    venue.upload(log_of(("old", "A", 0, 5)))
    gateway.settle()
    assert venue.call("GET", "/occupancy")["now"] is None
    stays = [
        ("gone", "A", -60, -30),
        ("moved", "A", -9, -6),
        ("moved", "B", -5, -1),
        ("c", "A", -4, 0),
    ]
    venue.upload(
        log_of(*[(who, place, now + start, now + end) for who, place, start, end in stays])
    )
    gateway.settle()
    assert [
        venue.call("GET", "/occupancy", params=query)["now"] for query in ({}, {"place": "A"})
    ] == [2, 1]


def test_venues_side_by_side_and_csv(gateway):
    crowd(gateway, [3, 4], "birch")
    gateway.venue("empty")
    venue = crowd(gateway, [5, 6])
    query = {"from": "2026-03-03", "to": "2026-03-03", "compare": "previous"}
    found = gateway.client.call("GET", "/v1/footfall", params=query)["venues"]
    assert [(one["venue"], one["totals"]["visits"]) for one in found] == [
        ("birch", 4),
        ("empty", 0),
        ("larch", 6),
    ]
    assert found[2]["change"]["visits"] == 0.2
    rows = pl.read_csv(io.BytesIO(fetch(venue, "/footfall.csv?by=day")))
    assert rows["key", "visitors"].rows() == [("2026-03-02", 5), ("2026-03-03", 6)]


@pytest.mark.parametrize(
    "path", ["/footfall", "/footfall.csv", "/figures", "/occupancy", "/cohorts"]
)
def test_a_venue_with_no_data_has_empty_figures(gateway, path):
    assert fetch(gateway.venue(), path)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/footfall?form=2026-03-02", "did you mean 'from'"),
        ("/figures?by=day", "by"),
        ("/footfall?from=2026-03-05&to=2026-03-02", "is before"),
        ("/footfall?place=Z", "no place 'Z'.* It has: 'A'"),
        ("/footfall?by=floor", "no floors"),
        ("/footfall?attribute=gender:female", "no results yet"),
        ("/cross-visits", "Say whose visitors"),
    ],
)
def test_a_wrong_question_is_refused_with_its_cause(gateway, path, cause):
    with pytest.raises(ApiError, match=cause):
        crowd(gateway, [20]).call("GET", path)
