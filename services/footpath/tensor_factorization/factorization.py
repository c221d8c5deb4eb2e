"""The entry points for factorising a visitor x place x hour tensor into behaviour patterns.

The tensor x usually holds hours stayed. It is approximated by a sum of `rank` non-negative patterns
(a CP decomposition). The factors u, t and v are (visitor, pattern), (place, pattern) and (hour,
pattern). A filled cell is one that is not zero.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import get_args

import numpy as np
from scipy.sparse import coo_array

from footpath.shared.errors import InputError
from footpath.shared.schemas.settings import PatternMethod, PatternOptions
from footpath.tensor_factorization import poisson
from footpath.tensor_factorization.cells import Cells, normalised
from footpath.tensor_factorization.fobos import fit_fobos
from footpath.tensor_factorization.poisson import Fit
from footpath.tensor_factorization.priors import Drift, Masks, Prior
from footpath.tensor_factorization.reproduction import Search, Shapes, alike_pairs, shows_loyalty

MAX_RANK = 100
_FOLD_IN_ROUNDS = 20
_MOST_VISITORS_FOR_RANK = 8000


@dataclass(frozen=True)
class Factors:
    """The fitted factors: `visitors`, `places` and `times`, each with a column a pattern.

    x[i, j, h] is about the sum over k of visitors[i, k] * places[j, k] * times[h, k].

    Named patterns come first, then the others by size. With the default method each column of
    `places` and `times` sums to one, so `visitors` is in the tensor's unit.
    """

    visitors: np.ndarray
    places: np.ndarray
    times: np.ndarray
    # By name: how each named pattern departs from its prior.
    drift: dict[str, Drift]
    _cells: Cells = field(repr=False)

    @cached_property
    def rmse(self) -> float:
        """Return the root mean squared error over the filled cells, in the tensor's unit."""
        cells = self._cells
        error = cells.predicted(self.visitors / cells.unit, self.places, self.times) - cells.value
        return float(np.sqrt(np.square(error).sum() / max(len(error), 1)) * cells.unit)

    @property
    def zeros(self) -> float:
        """Return the share of the three factors' entries that are zero."""
        factors = (self.visitors, self.places, self.times)
        return sum(int((f == 0).sum()) for f in factors) / max(sum(f.size for f in factors), 1)

    def mixes(self, x: coo_array | None = None) -> np.ndarray:
        """Return (visitor, pattern): each pattern's share of a visitor's time.

        Pass a tensor of new visitors to fit them to these patterns, which do not change.
        """
        if x is not None:
            return fit_mixes(x, self.places, self.times)
        return normalised((self.visitors * self.places.sum(axis=0) * self.times.sum(axis=0)).T).T


def fit_mixes(x: coo_array, places: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Fit the visitors of x to fixed patterns, and return their (visitor, pattern) shares of time.

    `places` is (place, pattern) and `times` is (hour, pattern). A row of the result sums to one, or
    to zero for a visitor with no filled cell.
    """
    cells = Cells.of(x)
    if cells.shape[1:] != (len(places), len(times)):
        raise InputError(
            f"The patterns have {len(places)} places and {len(times)} hours, not {cells.shape[1:]}."
        )
    t, v = (normalised(factor) + 1e-9 * factor.any(axis=0) for factor in (places, times))
    u = poisson.fold_in(cells, t, v, _FOLD_IN_ROUNDS).u
    return normalised(u.T).T * (cells.sizes > 0)[:, None]


def factorize(
    x: coo_array,
    rank: int | None = None,
    seed: int = 0,
    *,
    method: PatternMethod = "poisson",
    named: Mapping[str, Prior] | None = None,
    visits: tuple[coo_array, coo_array] | None = None,
) -> Factors:
    """Find `rank` non-negative patterns in x[visitor, place, hour].

    - `rank` includes the named patterns. If it is None, it is the largest that shows up again in
      random halves of the visitors.
    - `method` is "poisson", or "pure", "sparse" or "prior" from Oka and others (ICPRAM 2017).
    - `named` gives the places and hours of patterns that must be found, for "poisson" and "prior".
    - `visits` is x split into each visitor's odd and even visits. It helps to choose the rank:
      without it, no two patterns may differ only in their hours.

    Raise InputError if x has a negative, NaN or infinite value, or if the options disagree.
    """
    cells, named = Cells.of(x), named or {}
    masks = Masks.of(named, cells.shape)
    _check_options(rank, seed, method, masks.count)
    if visits is not None and (rank is not None or method == "prior"):
        raise InputError("visits only helps to choose the rank, and here the rank is given.")
    if rank is None:
        rank = masks.count if method == "prior" else _choose_rank(cells, masks, visits)
    if not len(cells.value):
        u, t, v = (np.zeros((size, rank)) for size in cells.shape)
        return Factors(u, t, v, _measure_drift(cells, Fit(u, t, v), masks, named), cells)

    if method == "poisson":
        fit = poisson.fit_poisson(cells, rank, masks, seed)
        with np.errstate(over="ignore"):
            fit.u = np.where(fit.u > 1e-11, fit.u, 0) * cells.unit
        if not np.isfinite(fit.u).all():
            raise InputError("The tensor's values are too large to add up.")
    else:
        fit = fit_fobos(cells, rank, masks, method, seed)
    size = (fit.u / cells.unit).sum(axis=0) * fit.t.sum(axis=0) * fit.v.sum(axis=0)
    order = np.r_[: masks.count, masks.count + np.argsort(-size[masks.count :], kind="stable")]
    drift = _measure_drift(cells, fit, masks, named)
    return Factors(fit.u[:, order], fit.t[:, order], fit.v[:, order], drift, cells)


def _choose_rank(cells: Cells, masks: Masks, visits: tuple[coo_array, coo_array] | None) -> int:
    seen = np.flatnonzero(cells.sizes)
    rng = np.random.default_rng(0)
    chosen = np.sort(rng.permutation(seen)[:_MOST_VISITORS_FOR_RANK])
    some = cells.of_visitors(chosen)
    by_parity = [Cells.of(x).of_visitors(chosen) for x in visits or ()]

    def fit(is_chosen: np.ndarray, count: int) -> Shapes:
        own = some.of_visitors(np.flatnonzero(is_chosen))
        found = poisson.fit_poisson(own, count, masks, seed=0)
        return Shapes(found.t, found.v)

    def are_distinct(count: int, _: int) -> bool:
        shapes = fit(np.ones(len(chosen), bool), count)
        pairs = alike_pairs(shapes.places, masks.count)
        if not pairs or not by_parity:
            return not pairs
        odd, even = (poisson.fold_in(own, *shapes, _FOLD_IN_ROUNDS).u for own in by_parity)
        return all(_keep_to_one(odd[:, pair], even[:, pair]) for pair in pairs)

    if not len(chosen):
        return max(masks.count, 1)
    draws = rng.integers(0, 2**63, len(chosen)).astype(np.uint64)
    return Search(draws, fit, masks.count).choose_count(are_distinct)


def _keep_to_one(odd: np.ndarray, even: np.ndarray) -> bool:
    """Return whether people keep to one of two patterns, from their hours in each."""
    in_both = np.all([u.sum(axis=1) > 0.1 * u.sum(axis=1).mean() for u in (odd, even)], axis=0)
    return shows_loyalty(*(u[in_both, 0] / u[in_both].sum(axis=1) for u in (odd, even)))


def _measure_drift(cells: Cells, fit: Fit, masks: Masks, names: Iterable[str]) -> dict[str, Drift]:
    """Return, by name, the places and hours that each named pattern gained or lost."""
    if not masks.count:
        return {}
    # The published method leaves exact zeros at places that no prior lists.
    factors = [factor + 1e-9 for factor in (fit.u / cells.unit, fit.t, fit.v)]
    ratio = cells.value / cells.predicted(*factors)
    return {
        name: masks.drift(k, cells, ratio * cells.predicted(*(f[:, [k]] for f in factors)))
        for k, name in enumerate(names)
    }


def _check_options(rank: int | None, seed: int, method: str, named: int) -> None:
    """Raise InputError for a wrong argument of `factorize`. `named` counts the named patterns."""
    if method not in get_args(PatternMethod):
        raise InputError(f"method must be one of {get_args(PatternMethod)}, not {method!r}.")
    if rank is not None and not (isinstance(rank, Integral) and 1 <= int(rank) <= MAX_RANK):
        raise InputError(f"rank must be a whole number from 1 to {MAX_RANK}, not {rank!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number from 0, not {seed!r}.")
    PatternOptions.check_counts(method, rank, named, "named patterns")
