import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array

from footpath.shared.errors import InputError, validated
from footpath.shared.schemas.settings import PatternOptions
from footpath.simulator import simulate
from footpath.tensor_factorization import Prior, _kernels, factorize
from footpath.tensor_factorization.cells import Cells
from footpath.tensor_factorization.tensor import hours_stayed
from tests.support.patterns import recovery, shapes, tensor_and_planted, true_stays
from tests.support.venues import T0


def random_tensor(seed, shape=(6, 5, 4)):
    rng = np.random.default_rng(seed)
    return rng.random(shape) * (rng.random(shape) < 0.4)


def priors_of(simulation, planted):
    return {
        habit: Prior(
            *(np.flatnonzero(s > 0.2 * s.max()).tolist() for s in (shape.sum(1), shape.sum(0)))
        )
        for habit, shape in zip(simulation.mall.habits, planted.reshape(5, -1, 24), strict=True)
    }


def is_sound(factors):
    return all(
        np.isfinite(f).all() and (f >= 0).all()
        for f in (factors.visitors, factors.places, factors.times)
    )


def test_planted_patterns_and_their_number_are_found_on_twelve_malls():
    recoveries, right = [], 0
    for seed in range(100, 112):
        simulation = simulate(7000, seed=seed, habits=4 + seed % 3)
        x, planted = tensor_and_planted(simulation)
        factors = factorize(x, len(planted))
        recoveries.append(recovery(planted, shapes(factors.places, factors.times)))
        stays = true_stays(simulation)
        halves = [
            hours_stayed(stays.filter(pl.col("visit") % 2 == i), 7000, 110, "UTC") for i in (0, 1)
        ]
        right += factorize(x, visits=halves).places.shape[1] == len(planted)
    assert min(recoveries) >= 0.98
    assert right >= 10


def test_a_seed_repeats_exactly_on_any_number_of_threads(monkeypatch):
    x, _ = tensor_and_planted(simulate(7000))
    found = []
    for threads in ("1", "3"):
        monkeypatch.setenv("FOOTPATH_THREADS", threads)
        found.append(factorize(x, 5, seed=4))
    for factor in ("visitors", "places", "times"):
        assert np.array_equal(getattr(found[0], factor), getattr(found[1], factor))


@given(st.integers(0, 1000))
def test_the_poisson_kernel_agrees_with_a_dense_step(seed):
    x, rng = random_tensor(seed), np.random.default_rng(seed)
    cells = Cells.of(x)
    u, t, v = (rng.random((size, 3)) for size in x.shape)
    parts = np.einsum("ik,jk,hk->ijhk", u, t, v)
    shares = parts / parts.sum(axis=3, keepdims=True) * x[..., None] / cells.unit
    by_place, by_hour, fit = _kernels.expectation_kernel(
        cells.offsets, cells.place, cells.hour, cells.value, u, t, v, 1, True
    )
    assert np.allclose(u, shares.sum(axis=(1, 2)))
    assert np.allclose(by_place, shares.sum(axis=(0, 2)))
    assert np.allclose(by_hour, shares.sum(axis=(0, 1)))
    assert fit == pytest.approx((x / cells.unit * np.log(parts.sum(axis=3))).sum())


@given(st.integers(0, 1000))
def test_the_fobos_kernel_agrees_with_the_papers_steps(seed):
    rng, cells = np.random.default_rng(seed), Cells.of(random_tensor(seed))
    where, steps = np.stack([cells.visitor, cells.place, cells.hour]), np.array([0.3, 0.2, 0.1])
    factors = tuple(rng.random((size, 3)) for size in cells.shape)
    expected, draws = [f.copy() for f in factors], rng.integers(0, len(cells.value), 30)
    for cell in draws:
        for axis in range(3):
            rows = [expected[a][where[a, cell]] for a in range(3)]
            error = cells.value[cell] - np.prod(rows, axis=0).sum()
            moved = rows[axis] + steps[axis] * 2 * error * np.prod(np.delete(rows, axis, 0), axis=0)
            rows[axis][:] = np.maximum(
                np.where(moved < 0, rows[axis], moved) - steps[axis] * 0.03, 0
            )
    _kernels.fobos_epoch(draws, where, cells.value, factors, steps, 0.03)
    assert all(np.allclose(a, b) for a, b in zip(factors, expected, strict=True))


def test_at_the_papers_size_pure_has_least_error_and_the_others_far_more_zeros():
    simulation = simulate(200, stores=18, visits=1.5)
    x, planted = tensor_and_planted(simulation)
    named = priors_of(simulation, planted)
    pure, sparse = (factorize(x, 5, method=method) for method in ("pure", "sparse"))
    prior = factorize(x, method="prior", named=named)
    assert pure.rmse < min(sparse.rmse, prior.rmse)
    assert min(sparse.zeros, prior.zeros) > pure.zeros + 0.3


@pytest.mark.parametrize(("method", "rank"), [("poisson", None), ("poisson", 1), ("prior", 5)])
def test_a_lunch_place_that_the_prior_omits_is_reported_as_drift(method, rank):
    simulation = simulate(3000, stores=33)
    x, planted = tensor_and_planted(simulation)
    lunch = planted[0].reshape(33, 24).sum(axis=1)
    favourite, *others = sorted(
        np.flatnonzero(np.array(simulation.mall.categories) == "Catering"), key=lambda p: -lunch[p]
    )
    bookshop = simulation.mall.categories.index("Books")
    named = priors_of(simulation, planted) if method == "prior" else {}
    named["lunch"] = Prior([*others, bookshop], range(11, 14))
    factors = factorize(x, rank, method=method, named=named)
    assert favourite in factors.drift["lunch"].places_gained
    assert factors.times[11:14, 0].sum() > 0.66 * factors.times[:, 0].sum()
    if rank is None:
        assert factors.drift["lunch"].places_lost == [bookshop]


def test_new_visitors_are_fitted_to_fixed_patterns():
    first = simulate(2000)
    factors = factorize(tensor_and_planted(first)[0], 5)
    before, newcomers = factors.places.copy(), simulate(300, seed=9, visits=1, mall=first.mall)
    mixes = factors.mixes(tensor_and_planted(newcomers)[0])
    habits = newcomers.stays.unique("person")
    agreement = np.zeros((5, 5))
    np.add.at(agreement, (habits["habit"], mixes.argmax(axis=1)[habits["person"]]), 1)
    assert agreement.max(axis=1).sum() > 0.9 * habits.height
    assert np.allclose(mixes[habits["person"]].sum(axis=1), 1)
    assert np.array_equal(before, factors.places)


def test_a_stay_is_split_at_each_hour_of_the_venues_day():
    stay = pl.DataFrame(
        {"row": [0], "place": [0], "start_us": [T0 * 10**6], "end_us": [(T0 + 5400) * 10**6]}
    )
    assert hours_stayed(stay, 1, 1, "Asia/Kolkata").toarray()[0, 0, 15:18].tolist() == [0.5, 1, 0]


@pytest.mark.parametrize("method", ["poisson", "pure", "sparse"])
@pytest.mark.parametrize(
    ("x", "rank"),
    [
        (np.zeros((3, 4, 5)), 2),
        (np.zeros((0, 4, 5)), None),
        (random_tensor(0, (1, 5, 4)), 3),
        (random_tensor(1), 40),
        (np.ones((2, 3, 4)), 2),
        (random_tensor(2).astype(np.float32) * 24_000, 10),
    ],
    ids=["empty", "no visitor", "one visitor", "high rank", "rank one data", "large counts"],
)
def test_awkward_tensors_give_finite_factors(x, rank, method):
    factors = factorize(coo_array(x), rank, method=method)
    assert is_sound(factors)
    assert np.isfinite(factors.rmse)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_default_does_not_depend_on_the_unit(scale):
    x = random_tensor(3)
    scaled, plain = factorize(coo_array(x * scale), 2), factorize(coo_array(x), 2)
    assert np.allclose(scaled.places, plain.places)
    assert np.allclose(scaled.times, plain.times)
    assert np.allclose(scaled.visitors / scale, plain.visitors)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_impossible_values_are_refused(value):
    with pytest.raises(InputError, match="negative, NaN or infinite"):
        factorize(coo_array(np.full((2, 2, 2), value)), 1)


@pytest.mark.parametrize(
    ("method", "count", "names", "message"),
    [
        ("poisson", 1, "ab", "one for each name: ask for 2 or more, not 1"),
        ("prior", None, "", "'prior' needs"),
        ("pure", 2, "a", "'pure' takes no"),
        ("sparse", 2, "a", "'sparse' takes no"),
        ("prior", 3, "ab", "only its named patterns: ask for 2, not 3"),
    ],
)
def test_the_settings_and_factorize_refuse_the_same_options(method, count, names, message):
    options = {"method": method, "count": count, "named": {name: {} for name in names}}
    with pytest.raises(InputError, match=message):
        validated(PatternOptions, options)
    named = {name: Prior([0], [0]) for name in names}
    with pytest.raises(InputError, match=message):
        factorize(coo_array(random_tensor(0)), count, method=method, named=named)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 2, "free": 1}, "not both"),
        ({"free": 0}, "at least one pattern"),
        ({"method": "prior", "free": 1, "named": {"a": {}}}, "only its named patterns"),
    ],
)
def test_free_patterns_count_towards_the_total(options, message):
    with pytest.raises(InputError, match=message):
        validated(PatternOptions, options)


@pytest.mark.parametrize(
    ("option", "value"), [("rank", 0), ("rank", 101), ("rank", 1.5), ("seed", -1), ("method", "x")]
)
def test_a_wrong_argument_is_named_with_its_value(option, value):
    with pytest.raises(InputError, match=f"{option} must be .* not {value!r}"):
        factorize(coo_array(random_tensor(0)), **{option: value})


def test_memory_follows_the_filled_cells():
    rng, shape = np.random.default_rng(0), (12, 30_000, 30_000)
    x = coo_array(
        (rng.random(1000), tuple(rng.integers(0, size, 1000) for size in shape)), shape=shape
    )
    tracemalloc.start()
    assert is_sound(factorize(x, 3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
