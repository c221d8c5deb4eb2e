import polars as pl
import pytest

from tests.support.patterns import agreement, changed_by_a_week, most_alike, real_store, store_rows
from tests.support.venues import analyse, csv, fetch, load, log_of, table


def test_patterns_are_named_and_keep_their_names_as_data_arrives(venue, mall):
    later = pl.col("time") > mall.first_midnight + 10 * 86_400
    load(venue, mall, mall.sightings.filter(~later), attributes=())
    bookshop = mall.places.filter(category="Books")["place"][0]
    lunch = {"categories": ["catering"], "places": [bookshop], "hours": "11:00-14:00"}
    venue.configure({"patterns": {"named": {"lunch": lunch}, "free": 4}})
    first = analyse(venue)["patterns"]
    assert first[0]["name"] == "lunch"
    assert first[0]["drift"]["places_lost"] == [bookshop]
    assert any(p["name"].startswith("Entertainment") for p in first)

    venue.upload(csv(mall.sightings.filter(later)))
    analyse(venue)
    names = {pattern["name"] for pattern in venue.call("GET", "/patterns")}
    assert names == {pattern["name"] for pattern in first}
    assert set(table(venue, "predictions")["pattern"].drop_nulls()) == names


def test_a_named_pattern_with_an_unknown_category_fails_the_job(venue, mall):
    load(venue, mall).configure({"patterns": {"named": {"lunch": {"categories": ["Katering"]}}}})
    job = venue.client.wait(venue.start_job())
    assert "The nearest is 'Catering'" in job.error
    assert [stage.status for stage in job.stages][1:3] == ["succeeded", "failed"]


@pytest.mark.parametrize("name", ["zoyi-store", "zoyi-year"])
def test_a_real_store_has_distinct_patterns_whatever_the_seed(gateway, name):
    first, second = (
        gateway.analyse(real_store(gateway, name, f"seed-{seed}", seed=seed))["patterns"]
        for seed in (1, 2)
    )
    assert len(first) == len(second) >= 2
    assert agreement(first, second) >= 0.95
    assert most_alike(first) <= 0.9
    assert min(one["reproducibility"] for one in first) >= 0.85
    assert all(sum(one["weekdays"]) == pytest.approx(1, abs=0.001) for one in first)


def test_one_more_week_moves_few_people_to_another_pattern(gateway):
    assert changed_by_a_week(gateway, "zoyi-year") < 0.05


def test_an_audience_follows_its_pattern_through_a_new_name_and_says_when_it_is_gone(gateway, mall):
    venue = gateway.venue()
    load(venue, mall, attributes=())
    before = next(one for one in gateway.analyse(venue)["patterns"] if "Catering" in one["name"])
    saved = venue.save_audience("diners", {"patterns": [before["name"].upper()]})
    assert saved.rule.patterns == [before["id"]]

    renamed = mall.places.with_columns(pl.col("category").replace("Catering", "Food"))
    venue.put_places(csv(renamed), confirm=True)
    after = next(one for one in gateway.analyse(venue)["patterns"] if one["id"] == before["id"])
    assert after["name"] == before["name"].replace("Catering", "Food")
    assert venue.call("GET", "/audiences/diners")["size"] == saved.size > 0

    venue.configure({"patterns": {"named": {"reading": {"categories": ["Books"]}}, "free": 0}})
    assert before["id"] not in [one["id"] for one in gateway.analyse(venue)["patterns"]]
    gone = venue.call("GET", "/audiences/diners")
    assert gone["size"] == 0
    assert "no longer shows up" in gone["notes"][0]


def test_a_venue_with_no_distinct_patterns_says_so(gateway):
    venue = gateway.venue()
    venue.put_people(b"device\nd0")
    venue.upload(log_of(*[(f"d{n}", "A", n, n + 5) for n in range(40)]))
    report = gateway.analyse(venue)
    assert report["patterns"] == []
    assert "no distinct patterns" in report["notes"][0]
    assert (venue.customer("d0").pattern, venue.customer("d0").visits) == (None, 1)


def test_an_audience_keeps_its_people_when_its_pattern_divides(gateway):
    is_early = pl.col("ts") < 1_496_000_000
    venue = real_store(gateway, "zoyi-store", keep=is_early, patterns={"count": 2})
    largest = gateway.analyse(venue)["patterns"][0]
    venue.save_audience("main", {"patterns": [largest["id"]]})
    before = set(pl.read_csv(fetch(venue, "/audiences/main/members.csv"))["customer_id"])
    venue.upload(store_rows("zoyi-store", ~is_early))
    venue.configure({"patterns": {"count": 4}})
    gateway.analyse(venue)
    after = set(pl.read_csv(fetch(venue, "/audiences/main/members.csv"))["customer_id"])
    assert len(before & after) >= 0.85 * len(before)
    assert "has divided" in venue.call("GET", "/audiences/main")["notes"][0]
