"""Numbers are cut into bands whose edges are round, and stay put."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footpath.shared.domain.bands import find_bands


def as_text(numbers):
    return pl.Series(list(numbers)).cast(pl.String)


@pytest.mark.parametrize(
    ("numbers", "names"),
    [
        (list(range(18, 63)) * 3, "0-29 30-39 40-49 50+"),
        (list(range(1950, 2006)) * 3, "1900-1959 1960-1979 1980-1989 1990+"),
        (range(20_013, 100_000, 97), "0-39999 40000-59999 60000-79999 80000+"),
    ],
)
def test_bands_have_round_edges(numbers, names):
    assert list(find_bands(as_text(numbers), 10)) == names.split()


@given(st.integers(0, 1000), st.integers(1, 150))
def test_bands_stay_put_as_customers_are_added(seed, added):
    ages = np.random.default_rng(seed).normal(41, 13, 300 + added).clip(16, 90).astype(int)
    before = find_bands(as_text(ages[:300]), 10)
    assert find_bands(as_text(ages), 10, earlier=list(before.values())) == before


def test_chosen_edges_are_taken_as_they_are():
    assert list(find_bands(as_text(range(20, 70)), 10, chosen=[25, 65])) == ["0-24", "25-64", "65+"]
