import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from footpath.attribute_classifier import (
    AttributeClassifier,
    SensorSVM,
    leave_one_out,
    rank_sensors,
    sensor_curve,
    sensor_scores,
    weigh,
)
from footpath.attribute_classifier.breakdowns import hide_small_groups
from footpath.attribute_classifier.evaluation import auc_with_error
from footpath.shared.domain.labels import labels_of

COUNTS = np.array([[4, 0, 1], [0, 2, 1], [0, 0, 3], [0, 0, 0]])
IDF = np.log([4, 4, 4 / 3])


def people(count, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, count)
    return rng.poisson(np.where(y[:, None], [6, 1, 1, 1, 1, 1], [1, 6, 1, 1, 1, 1])), y


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("freq", COUNTS),
        ("binary", COUNTS > 0),
        ("idf", (COUNTS > 0) * IDF),
        ("tfidf", COUNTS * IDF),
    ],
)
def test_the_eight_weightings_follow_their_formulas(name, expected):
    assert np.allclose(weigh(COUNTS, name).toarray(), expected)
    normalised = expected / np.maximum(expected.sum(axis=1, keepdims=True), 1e-9)
    assert np.allclose(weigh(COUNTS, f"{name}-norm").toarray(), normalised)


def test_sensors_are_scored_by_formula_and_ranked_best_first():
    half = np.log(3 / 2)
    assert np.allclose(sensor_scores(COUNTS), [4 * half, 2 * half, 2 * half + 3 * np.log(3)])
    assert sensor_scores(COUNTS, "user-freq-norm").tolist() == [0.5, 0.5, 2]
    assert rank_sensors(COUNTS, "tfidf").tolist() == [0, 1, 2]
    assert rank_sensors(COUNTS).tolist() == [2, 0, 1]


def test_the_svm_agrees_with_scikit_learns():
    counts, y = people(80)
    ours = SensorSVM("freq").fit(counts, y).decision_function(counts)
    assert np.allclose(ours, SVC().fit(counts, y).decision_function(counts), atol=0.01)


def test_leave_one_out_stands_beside_always_answering_yes():
    counts, y = people(47)
    found = leave_one_out(counts, y, "freq-norm")[1]
    assert found["baseline_f"] == pytest.approx(2 * y.mean() / (1 + y.mean()), abs=1e-4)
    assert found["f"] > 0.9


def test_the_curve_finds_the_few_sensors_that_matter():
    curve = sensor_curve(*people(400), "freq")
    assert set(curve["order"][:2]) == {0, 1}
    assert curve["enough"] <= 2


def test_the_auc_agrees_with_scikit_learns():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 200)
    chances = rng.dirichlet([1, 1, 1], 200).round(1) + 0.1 * np.eye(3)[y]
    expected = np.mean([roc_auc_score(y == k, chances[:, k]) for k in range(3)])
    assert auc_with_error(np.eye(3, dtype=bool)[y], chances)[0] == pytest.approx(expected)


def test_a_label_cannot_reach_its_own_held_out_probability():
    counts, y = people(150)
    before = AttributeClassifier().fit(counts, y).held_out_
    after = AttributeClassifier().fit(counts, np.r_[1 - y[0], y[1:]]).held_out_
    assert np.array_equal(before[0], after[0])
    assert not np.array_equal(before[1:], after[1:])


def test_the_default_model_follows_scikit_learns_conventions():
    check_estimator(AttributeClassifier(), legacy=False)


def labels(values):
    return labels_of(pl.DataFrame({"stated:a": values, "fold_hash": range(len(values))}), "a")


def test_years_are_cut_into_bands():
    found = labels([str(age) for age in range(20, 60)] * 3)
    assert found.values == ["0-29", "30-39", "40-49", "50+"]
    assert np.bincount(found.y).tolist() == [30] * 4


def test_rare_values_are_set_aside_and_declined_ones_are_not_learned():
    found = labels(["f"] * 10 + ["m"] * 12 + ["x"] * 9 + ["prefer not to say"] * 20 + [None])
    assert (found.values, found.rare_values, found.reason) == (["f", "m"], 1, None)
    assert "only 'f' has that many" in labels(["f"] * 30 + ["m"]).reason


def test_a_small_group_cannot_be_worked_out_from_the_total():
    assert hide_small_groups(np.array([40, 11, 25])) == [40, 11, 25]
    assert hide_small_groups(np.array([40, 10, 25])) == [40, None, None]
