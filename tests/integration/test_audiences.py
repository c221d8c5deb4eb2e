import datetime as dt
import io
import json

import polars as pl
import pytest

from footpath.client import ApiError
from tests.support.deployment import on_both_backends
from tests.support.venues import analyse, csv, fetch, load, log_of, table

pytestmark = on_both_backends


def test_an_audience_has_a_size_a_stable_control_group_and_an_uplift(venue, mall):
    analyse(load(venue, mall))
    rule = {
        "attributes": {"Gender": {"values": ["Female"], "min_probability": 0.6}},
        "categories": ["clothing"],
        "control_share": 0.3,
    }
    audience = venue.save_audience("fashion", rule)
    exported = pl.read_csv(io.BytesIO(fetch(venue, "/audiences/fashion/members.csv")))
    wanted = table(venue, "predictions").filter(
        (pl.col("gender") == "female") | (pl.col("p_gender_female") >= 0.6),
        pl.col("customer_id").is_in(
            table(venue, "stays").filter(category="Clothing")["customer_id"].implode()
        ),
    )
    assert (audience.size, audience.size + audience.control_size) == (
        exported.height,
        wanted.height,
    )
    assert audience.expected_right == round(exported["p_gender_female"].fill_null(1).sum())
    assert set(exported["customer_id"]) < set(wanted["customer_id"])

    venue.save_audience("fashion", {"control_share": 0.3})
    lines = fetch(venue, "/audiences/fashion/members.jsonl").splitlines()
    assert {json.loads(line)["customer_id"] for line in lines} & set(wanted["customer_id"]) == set(
        exported["customer_id"]
    )
    low, high = venue.call("GET", "/audiences/fashion/uplift", params={"since": "2026-03-09"})[
        "interval"
    ]
    assert 0.1 < high - low < 0.3
    today = venue.call("GET", "/audiences/fashion/uplift", params={"since": str(dt.date.today())})
    assert (today["contacted"]["size"], today["contacted"]["returned"]) == (len(lines), 0)
    assert venue.call("POST", "/audience-previews", json={"within_days": 1})["size"] == 0
    with pytest.raises(ApiError, match="no pattern 'brunch'"):
        venue.save_audience("late", {"patterns": ["brunch"]})


def test_a_rare_value_selects_its_customer_and_is_never_offered(venue):
    rows = [f"d{n},{'Platinum' if n == 0 else 'basic'}" for n in range(12)]
    venue.put_people("\n".join(["device,tier", *rows]).encode())
    venue.upload(log_of(*[(f"d{n}", "A", 0, 5) for n in range(12)]))
    assert "platinum" not in str(analyse(venue)).lower()
    assert venue.save_audience("top", {"attributes": {"tier": {"values": ["platinum"]}}}).size == 1
    with pytest.raises(ApiError, match=r"no value 'gold'\. They have: 'basic'\.$"):
        venue.save_audience("top", {"attributes": {"tier": {"values": ["gold"]}}})


@pytest.mark.parametrize(
    ("attribute", "value", "pattern"), [("^a.*$", "*", "^.*$"), ("*", "^.*$", "*")]
)
def test_names_that_look_like_patterns_are_text(venue, mall, attribute, value, pattern):
    stated = mall.people["gender"].replace("female", value)
    people = pl.DataFrame([*mall.people["device", "customer_id"], stated.alias(attribute)])
    load(venue, mall).put_people(csv(people), confirm=True)
    venue.configure({"patterns": {"named": {pattern: {"categories": ["Catering"]}}, "free": 1}})
    analyse(venue)
    rule = {"attributes": {attribute: {"values": [value]}}, "patterns": [pattern]}
    size = venue.save_audience("odd", rule).size

    predictions = table(venue, "predictions")
    chance = predictions.get_column(f"p_{attribute}_{value}")
    has_value = (predictions.get_column(attribute).alias("stated") == value) | (chance >= 0.5)
    wanted = predictions["customer_id"].filter(has_value & (predictions["pattern"] == pattern))
    exported = pl.read_csv(fetch(venue, "/audiences/odd/members.csv"))
    assert size == len(wanted) > 0
    assert exported["customer_id"].equals(wanted)
