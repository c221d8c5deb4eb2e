import polars as pl

from tests.support.venues import analyse, csv, load, table


def test_patterns_are_named_and_keep_their_names_as_data_arrives(venue, mall):
    later = pl.col("time") > mall.first_midnight + 10 * 86_400
    load(venue, mall, mall.sightings.filter(~later), attributes=())
    lunch = {"categories": ["catering"], "places": ["Books 1"], "hours": "11:00-14:00"}
    venue.configure({"patterns": {"named": {"lunch": lunch}, "free": 4}})
    first = analyse(venue)["patterns"]
    assert first[0]["name"] == "lunch"
    assert first[0]["drift"]["places_lost"] == ["Books 1"]
    assert any(p["name"].startswith("Entertainment") and p["name"].endswith("h") for p in first)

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
