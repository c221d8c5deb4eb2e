"""A venue's default patterns, which are learned from visits."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from footpath.shared.domain.places import Place, Places
from footpath.simulator import simulate
from footpath.tensor_factorization import _kernels
from tests.support.patterns import (
    places_of,
    recovery,
    shapes,
    tensor_and_planted,
    true_stays,
    venue_patterns,
)

HOUR_US, DAY_US = 3600 * 10**6, 86_400 * 10**6


def some_places(count):
    items = [
        Place(name=f"Shop {n}", category=f"Kind {n // 3}", sensors=[str(n)]) for n in range(count)
    ]
    return Places(items=items)


def stays_at_random(visitor, day, hour, chances, rng):
    """Return the stays of these visits, at a few places each, drawn by the same chances."""
    visit = np.repeat(np.arange(len(visitor)), 1 + rng.poisson(1.5, len(visitor)))
    columns = {
        "row": visitor[visit],
        "visit": visit,
        "place": rng.choice(len(chances), len(visit), p=chances / chances.sum()),
        "length": (60e6 * (1 + rng.lognormal(1.5, 1, len(visit)))).astype(int),
        "arrival": (day * DAY_US + hour * HOUR_US).astype(int)[visit],
    }
    end = pl.col("arrival") + pl.col("length").cum_sum().over("visit")
    return pl.DataFrame(columns).select(
        "row", "visit", "place", start_us=end - pl.col("length"), end_us=end
    )


def test_the_planted_patterns_and_their_number_are_found_on_twelve_malls():
    recoveries, right = [], 0
    for seed in range(100, 112):
        simulation = simulate(7000, seed=seed, habits=4 + seed % 3)
        found, _ = venue_patterns(true_stays(simulation), places_of(simulation))
        planted = tensor_and_planted(simulation)[1]
        if found.places.shape[1] == len(planted):
            right += 1
            recoveries.append(recovery(planted, shapes(found.places, found.times)))
    assert right >= 11
    assert min(recoveries) >= 0.98


@pytest.mark.parametrize(
    ("places", "skew", "visitors"), [(10, 0, 5000), (40, 1, 5000), (5, 1, 300)]
)
def test_visits_to_places_at_random_have_no_patterns(places, skew, visitors):
    rng = np.random.default_rng(places)
    hour, chances = rng.normal(15, 2.5, visitors).clip(10, 21), np.arange(1.0, places + 1) ** -skew
    stays = stays_at_random(np.arange(visitors), 0, hour, chances, rng)
    assert venue_patterns(stays, some_places(places))[1] == []


@pytest.mark.parametrize("are_loyal", [True, False])
def test_hours_alone_make_patterns_only_if_people_keep_to_them(are_loyal):
    rng = np.random.default_rng(0)
    visitor, day = np.divmod(np.arange(3000), 3)
    is_late = visitor % 2 if are_loyal else rng.integers(0, 2, 3000)
    stays = stays_at_random(visitor, day, rng.normal(9 + 9 * is_late, 0.7), np.ones(8), rng)
    endings = sorted(
        one.name.rpartition(", ")[2] for one in venue_patterns(stays, some_places(8))[1]
    )
    assert endings == (["evenings", "mornings"] if are_loyal else [])


def test_weekdays_are_shares_of_a_mean_week():
    # There are two Mondays and one Tuesday, each with as many visits. Day 4 was a Monday.
    day = np.repeat([4, 5, 11], 50)
    stays = stays_at_random(np.arange(150), day, 10, np.ones(3), np.random.default_rng(0))
    (only,) = venue_patterns(stays, some_places(3), patterns={"count": 1})[1]
    assert only.weekdays == [0.5, 0.5, 0, 0, 0, 0, 0]


def test_ids_last_through_other_data_and_are_never_used_again():
    first = simulate(3000, seed=1)
    places, later = places_of(first), true_stays(simulate(3000, seed=2, mall=first.mall))
    stored, before = venue_patterns(true_stays(first), places)
    stored, after = venue_patterns(later, places, stored, seed=5)
    leading = [{one.id: next(iter(one.categories)) for one in found} for found in (before, after)]
    assert leading[0] == leading[1]

    stored, _ = venue_patterns(later.clear(), places, stored)
    assert not leading[0].keys() & {one.id for one in venue_patterns(later, places, stored)[1]}


@given(st.integers(0, 1000))
def test_the_kernel_for_visits_agrees_with_a_dense_step(seed):
    rng = np.random.default_rng(seed)
    weights = rng.random((9, 5)) * (rng.random((9, 5)) < 0.5) + np.eye(9, 5)[np.arange(9) % 5]
    hour, (visit, place) = rng.integers(0, 24, 9), np.nonzero(weights)
    log_t, log_v = np.log(rng.uniform(0.1, 1, (5, 3))), np.log(rng.uniform(0.1, 1, (24, 3)))
    offsets = np.r_[0, np.bincount(visit).cumsum()]
    cells = [axis.astype(np.uint32) for axis in (offsets, place, hour[visit])]
    chances = np.empty((9, 3))
    by_place, by_hour, likelihood = _kernels.assign_visits(
        *cells, weights[visit, place], log_t, log_v, chances
    )
    scores = weights @ log_t + log_v[hour]
    assert np.allclose(chances, softmax(scores, axis=1), atol=1e-4)
    assert np.allclose(by_place, weights.T @ chances)
    assert np.allclose(by_hour, np.eye(24)[hour].T @ chances)
    assert likelihood == pytest.approx(logsumexp(scores, axis=1).sum(), abs=1e-3)
