import re
from typing import get_args

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from footpath.shared.schemas.settings import ModelMethod
from footpath.simulator import simulate
from tests.support.venues import analyse, csv, load, table


def test_probabilities_and_the_reported_auc_hold_on_withheld_people(venue):
    mall = simulate(9000, seed=3, labelled=0.4, probe_seconds=120)
    facts = analyse(load(venue, mall))["attributes"]["gender"]
    scored = table(venue, "predictions").join(mall.truth, "customer_id", suffix="_true")
    scored = scored.filter(pl.col("gender").is_null())
    chance, truth = scored["p_gender_male"].to_numpy(), (scored["gender_true"] == "male").to_numpy()
    bins = (chance * 10).astype(int)
    assert len(truth) >= 5000
    assert abs(np.bincount(bins, chance - truth)).sum() / len(truth) <= 0.03
    assert abs(roc_auc_score(truth, chance) - facts["auc"]) <= 0.025
    assert facts["telling_places"][0]["share"] > facts["telling_places"][0]["usual_share"]


def test_awkward_attributes_each_get_a_result_or_a_reason(venue, mall):
    rng, people = np.random.default_rng(0), mall.people.unique("customer_id", maintain_order=True)
    n = people.height
    people = people.with_columns(
        shuffled=people["gender"].shuffle(seed=1),
        years=pl.col("age").str.head(2).cast(int) + rng.integers(0, 12, n),
        club=pl.lit("gold"),
        district=pl.Series(rng.integers(0, 16, n)).cast(str) + "th",
        age=pl.when(pl.int_range(n) < 3).then(pl.lit("child")).otherwise("age"),
    )
    unseen = pl.DataFrame({"device": ["never-seen"], "customer_id": ["ghost"]})
    load(venue, mall).put_people(csv(pl.concat([people, unseen], how="diagonal")))
    facts = analyse(venue)["attributes"]
    predictions = table(venue, "predictions")
    assert facts["gender"]["reason"] is None
    assert (
        facts["shuffled"]["reason"]
        == facts["district"]["reason"]
        == "the model does not beat guessing"
    )
    assert set(predictions["predicted_shuffled"].drop_nulls()) == {"unknown"}
    assert "only 'gold'" in facts["club"]["reason"]
    assert facts["age"]["rare_values"] == 1
    assert facts["years"]["values"][-1].endswith("+")
    ghost = venue.customer("ghost").attributes["gender"]
    assert (ghost.value, ghost.source, ghost.reason) == (None, "unknown", "no stay was seen")


def test_several_devices_and_visits_do_not_leak_a_label(venue):
    """Each customer has a place of their own, so any leak between folds would score perfectly."""
    rng, rows = np.random.default_rng(0), ["device,sensor,time,dwell"]
    labels = rng.choice(["a", "b"], 200)
    for n in range(200):
        rows += [f"d{n}-{day % 2},s{n},{1_772_445_600 + day * 86_400},600" for day in range(6)]
    people = [f"d{n}-{device},c{n},{labels[n]}" for n in range(200) for device in (0, 1)]
    venue.put_people("\n".join(["device,customer_id,team", *people]).encode())
    venue.upload("\n".join(rows).encode())
    facts = analyse(venue)["attributes"]["team"]
    assert facts["labels"] == 200
    assert facts["auc"] < 0.6


@pytest.fixture(scope="module")
def by_default(server, mall):
    venue = server.client().venue("default-method")
    load(venue, mall)
    analyse(venue)
    return table(venue, "predictions")["p_gender_male"]


@pytest.mark.parametrize("method", ["svm", "paths", "medoids", "crisp", "fuzzy-knn"])
def test_each_published_method_can_be_chosen(venue, mall, method, by_default):
    load(venue, mall).configure({"model": {"method": method}})
    facts = analyse(venue)["attributes"]["gender"]
    assert facts["method"] == method
    assert ("leave_one_out" in facts) == (method == "svm")
    chosen = table(venue, "predictions")["p_gender_male"]
    assert chosen.n_unique() > 2
    assert not chosen.equals(by_default)


def test_compare_scores_every_method_and_publishes_nothing(server, mall, tmp_path):
    mall.write(tmp_path)
    files = [f"--{name}={tmp_path / name}.csv" for name in ("places", "people")]
    done = server.run("compare", tmp_path / "sightings.csv", *files, "--name", "compared")
    assert done.returncode == 0, done.stderr
    scores = re.findall(r"(?m)^  (\S+) +([01]\.\d{3})  ", done.stdout)
    assert sorted(method for method, _ in scores) == sorted(get_args(ModelMethod) * 2)
    assert len({auc for _, auc in scores}) > 6
    assert server.client().venue("compared").call("GET")["model_version"] is None
