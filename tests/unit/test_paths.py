import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.process import cdist
from sklearn.base import clone

from footpath.path_gender import (
    FuzzyCMedoids,
    FuzzyKNN,
    KMedoids,
    MedoidClassifier,
    PathClassifier,
    memberships,
)
from footpath.path_gender._kernels import swap_costs
from footpath.path_gender.distances import Distinct
from footpath.path_gender.search import objective
from footpath.shared.errors import InputError

MALE, FEMALE = "DNCLH", "DFD"
paths = st.text("ABCD", max_size=7)


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != y)))
    return row[-1]


def test_the_papers_memberships_reproduce():
    found = memberships(["FH", "IDJCLH", "NAC", "DAN", "DCLI", "DCNC"], [MALE, FEMALE])
    assert found[:, 0].round(4).tolist() == [0.3333, 0.7143, 0.4286, 0.3333, 0.6, 0.5]


def test_distance_is_over_whole_categories():
    assert memberships(
        [["Books", "Cafes"]], [["Boots", "Cafes"], ["Sports", "Cafes"]]
    ).tolist() == [[0.5, 0.5]]
    assert memberships(["AB"], ["AB", "AB", "C"]).tolist() == [[0.5, 0.5, 0]]


def test_a_tie_is_equal_and_a_customer_gets_their_majority():
    model = MedoidClassifier().fit([MALE, MALE, "DNCL", FEMALE], ["m", "m", "m", "f"])
    assert model.predict(["FH", "DCLI", "DCNC"]).tolist() == ["f", "m", "equal"]
    visits, owners = ["FH", "DCLI", "DCLI", "FH", "DCLI"], [1, 1, 1, 2, 2]
    assert model.predict(visits, owners).tolist() == ["m", "equal"]


@given(st.lists(paths, min_size=3, max_size=12), st.sampled_from([1.0, 1.5, 2.0]))
def test_the_swap_kernel_agrees_with_the_objective(given_paths, m):
    distinct = Distinct.of(given_paths)
    distance, weights = distinct.distances(distinct.paths), distinct.weights()
    assert distance.tolist() == [
        [levenshtein(a, b) for b in distinct.paths] for a in distinct.paths
    ]
    with np.errstate(divide="ignore"):
        rest = (
            distance[0] if m == 1 else np.minimum(distance[0].astype(float) ** (1 / (1 - m)), 1e20)
        )
    found = swap_costs(distance, weights.astype(np.float32), rest.astype(np.float32), m)
    expected = [objective(distance[:, [0, other]], weights, m) for other in range(len(distance))]
    assert np.allclose(found, expected, atol=1e-4)


@given(st.lists(paths, min_size=4, max_size=10, unique=True))
def test_no_single_swap_improves_the_medoids(given_paths):
    model, distinct = FuzzyCMedoids(2, random_state=0).fit(given_paths), Distinct.of(given_paths)
    for pair in combinations(given_paths, 2):
        if set(pair) & set(model.medoids_):
            assert (
                model.objective_
                <= objective(distinct.distances(pair), distinct.weights(), 2) + 1e-4
            )


@pytest.mark.parametrize("kind", [FuzzyCMedoids, KMedoids])
def test_one_far_off_path_does_not_merge_the_groups(kind):
    groups = [
        [stem + tail for tail in ("", "", "", "", "X", "Y", "Z", "XY", "YZ", "ZX")]
        for stem in ("ABABAB", "CDCDCD", "EFEFEF")
    ]
    labels = (
        kind("auto", random_state=0).fit([*groups[0], *groups[1], *groups[2], "Q" * 60]).labels_
    )
    assert [len(set(labels[first : first + 10])) for first in (0, 10, 20)] == [1, 1, 1]
    assert len(set(labels[:30])) == 3


def test_more_clusters_than_distinct_paths_are_lowered():
    with pytest.warns(UserWarning, match="lowered to 2"):
        model = FuzzyCMedoids(3).fit([["a", "b"]] * 6 + [["c"]] * 4)
    assert model.medoids_ == [["a", "b"], ["c"]]
    assert np.bincount(model.labels_).tolist() == [6, 4]


def test_many_distinct_paths_need_no_matrix_of_all_pairs(monkeypatch):
    # RapidFuzz allocates where tracemalloc cannot see, so its matrices are checked separately.
    matrix_sizes = []

    def checked_cdist(rows, columns, **options):
        matrix_sizes.append(len(rows) * len(columns))
        assert matrix_sizes[-1] < 20e6
        return cdist(rows, columns, **options)

    # Compiling the kernel takes memory too, so that is done first.
    FuzzyCMedoids(1).fit(["A", "B"])
    monkeypatch.setattr("footpath.path_gender.distances.cdist", checked_cdist)
    steps = np.random.default_rng(0).integers(65, 85, (200_000, 7), np.uint8)
    many = [row.tobytes().decode() for row in steps]
    tracemalloc.start()
    try:
        model = FuzzyCMedoids(4, random_state=0).fit(many)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # All pairs would take 80 GB.
    assert peak_bytes < 150e6
    assert matrix_sizes
    assert len(set(model.medoids_)) == 4


@pytest.mark.parametrize("model", [PathClassifier(20), FuzzyKNN(5), MedoidClassifier(crisp=True)])
def test_each_classifier_learns_the_order_of_stops(model):
    rng = np.random.default_rng(0)
    y = rng.choice(["in", "out", "round"], 300)
    visits = [
        {"in": "ABCD", "out": "DCBA", "round": "BDAC"}[label] + rng.choice(list("XYZ"))
        for label in y
    ]
    fitted = clone(model).fit(visits[:200], y[:200])
    assert fitted.score(visits[200:], y[200:]) == 1
    assert np.allclose(fitted.predict_proba(visits[:6], [0, 0, 1, 1, 2, 2]).sum(axis=1), [1, 1, 1])


@pytest.mark.parametrize(
    ("model", "option"), [(FuzzyCMedoids(0), "n_clusters"), (FuzzyCMedoids(2, m=1), "m")]
)
def test_a_wrong_option_is_named(model, option):
    with pytest.raises(InputError, match=f"^{option} must be"):
        model.fit(["AB", "BC"])
