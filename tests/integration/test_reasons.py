import numpy as np
import polars as pl
import pytest

from footpath.client import ApiError
from footpath.simulator import simulate
from tests.support.reasons import moved_by_removals, send_true_stays
from tests.support.venues import analyse, load, log_of, table


@pytest.fixture(scope="module")
def explained(embedded):
    venue = embedded.client().venue("explained")
    venue.configure({"timezone": "UTC"})
    mall = simulate(2500, seed=7, stores=44, visits=3)
    sightings = send_true_stays(venue, mall)
    analyse(venue)
    predictions = table(venue, "predictions")
    return venue, sightings, predictions


def test_a_prediction_has_three_to_five_reasons_in_words(explained):
    venue, _, predictions = explained
    stays = table(venue, "stays")
    for customer_id in predictions.filter(pl.col("gender").is_null())["customer_id"][:12]:
        found = venue.reasons(customer_id).attributes["gender"]
        served = venue.customer(customer_id).attributes["gender"]
        assert (found.value, found.probabilities) == (served.value, served.probabilities)
        assert 3 <= len(found.reasons) <= 5
        effects = [abs(reason.effect) for reason in found.reasons]
        assert effects == sorted(effects, reverse=True)
        for reason in (reason for reason in found.reasons if reason.place):
            count = stays.filter(customer_id=customer_id, place=reason.place).height
            assert reason.text.startswith(f"{count} stay{'s' * (count > 1)} at {reason.place}")


def test_the_stays_that_a_reason_names_matter_far_more_than_others(explained):
    venue, sightings, predictions = explained
    frequent = predictions.filter(pl.col("gender").is_null(), pl.col("visits") >= 3)
    said, named, others = moved_by_removals(venue, sightings, frequent["customer_id"][:25])
    assert np.abs(named).mean() >= 3 * np.abs(others).mean()
    assert np.allclose(said, named, atol=0.001)


def test_a_stated_value_has_no_reasons(explained):
    venue, _, predictions = explained
    customer_id, gender = predictions.drop_nulls("gender")["customer_id", "gender"].row(0)
    found = venue.reasons(customer_id).attributes["gender"]
    assert (found.summary, found.reasons) == (f"They stated {gender!r} themselves.", [])


def test_unknown_gives_the_chances_and_the_cause(venue, mall):
    load(venue, mall).configure({"min_confidence": 0.999})
    venue.patch_people(b"device,customer_id\nnever-seen,ghost")
    analyse(venue)
    unsure = table(venue, "predictions").filter(pl.col("visits") > 0, predicted_gender="unknown")
    found = venue.reasons(unsure["customer_id"][0]).attributes["gender"]
    assert found.summary.startswith("Unknown, because no value has a chance of over 99.9%. The")
    assert f"female {found.probabilities['female']:.0%}" in found.summary
    assert found.reasons
    ghost = venue.reasons("ghost").attributes["gender"]
    assert ghost.summary.startswith("Unknown, because they have not been seen to stay anywhere.")
    assert not ghost.reasons


def test_reasons_follow_the_rules_of_a_lookup_and_leave_nothing_behind(server, venue):
    venue.put_people(b"device,customer_id,tier\na,x/reasons,gold\nb,x,\nc,gone,")
    venue.upload(log_of(*[(device, "A", 0, 5) for device in "abc"]))
    with pytest.raises(ApiError, match="No job has succeeded"):
        venue.reasons("x")
    analyse(venue)
    assert venue.customer("x/reasons").attributes["tier"].value == "gold"
    assert venue.reasons("x/reasons").attributes["tier"].value == "gold"
    assert venue.reasons("x").attributes["tier"].summary.startswith("Unknown, because")
    assert 'kind="explanation"' not in server.client().http.get("/metrics").text
    venue.erase("gone")
    with pytest.raises(ApiError, match="no such customer"):
        venue.reasons("gone")
