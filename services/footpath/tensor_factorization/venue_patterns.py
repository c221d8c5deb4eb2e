"""A venue's patterns: fitted from its stays and settings, named, and described for the report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from footpath.shared.domain.places import Places
from footpath.shared.schemas.tasks import AnalysisSpec
from footpath.tensor_factorization.factorization import factorize
from footpath.tensor_factorization.naming import describe, inherit, is_made_of, unused
from footpath.tensor_factorization.poisson import normalised
from footpath.tensor_factorization.priors import Drift, Prior
from footpath.tensor_factorization.tensor import hours_stayed


@dataclass
class Patterns:
    names: list[str]
    # How many of them, from the first, the settings named.
    named: int
    place_names: list[str]
    places: np.ndarray
    times: np.ndarray


def find_patterns(
    stays: pl.DataFrame, visitors: int, spec: AnalysisSpec, earlier: Patterns | None
) -> tuple[Patterns, dict[str, Any]]:
    options, places = spec.settings.patterns, spec.places
    shape = (visitors, len(places.items), spec.settings.zone)
    if stays.is_empty():
        nothing = Patterns([], 0, places.names, np.zeros((shape[1], 0)), np.zeros((24, 0)))
        return nothing, {"patterns": [], "pattern_fit": None}
    named = {
        name: Prior(places.of_pattern(name, wanted), wanted.hours_of_day)
        for name, wanted in options.named.items()
    }
    rank = options.count if options.free is None else len(named) + options.free
    halves = None
    if not rank:
        odd = pl.col("visit") % 2 == 1
        halves = hours_stayed(stays.filter(odd), *shape), hours_stayed(stays.filter(~odd), *shape)
    x = hours_stayed(stays, *shape)
    factors = factorize(
        x, rank, spec.settings.seed, method=options.method, named=named, visits=halves
    )

    mixes = factors.mixes()
    kept = [k for k, total in enumerate(mixes.sum(axis=0)) if k < len(named) or total > 1e-6]
    t, v = (normalised(factor[:, kept]) for factor in (factors.places, factors.times))
    patterns = Patterns(_names(t, v, list(named), places, earlier), len(named), places.names, t, v)
    mains = np.bincount(mixes[mixes.any(axis=1)].argmax(axis=1), minlength=mixes.shape[1])[kept]
    shares = normalised(mixes.sum(axis=0))[kept]
    described = [
        {
            "name": name,
            "share": round(shares[k], 4),
            "visitors": int(mains[k]),
            "places": _weights(places.names, t[:, k]),
            "categories": _weights(
                places.categories, np.bincount(places.category_of_place, t[:, k])
            ),
            "hours": v[:, k].round(4).tolist(),
            "drift": _drift(factors.drift[name], places) if k < len(named) else None,
        }
        for k, name in enumerate(patterns.names)
    ]
    fit = {
        "method": options.method,
        "rmse": round(factors.rmse, 5),
        "zeros": round(factors.zeros, 4),
    }
    return patterns, {"patterns": described, "pattern_fit": fit}


def _names(
    t: np.ndarray, v: np.ndarray, named: list[str], places: Places, earlier: Patterns | None
) -> list[str]:
    names, free, before = list(named), slice(len(named), None), {}
    if earlier:
        row = {name: position for position, name in enumerate(earlier.place_names)}
        padded = np.vstack([earlier.places, np.zeros(len(earlier.names))])
        old_t = padded[[row.get(name, -1) for name in places.names]]
        old = slice(earlier.named, None)
        pairs = inherit(t[:, free], v[:, free], old_t[:, old], earlier.times[:, old])
        before = {len(named) + new: earlier.names[old][was] for new, was in pairs.items()}
        # A place in an old name may have been marked sensitive since.
        before = {k: name for k, name in before.items() if is_made_of(name, places)}
    for k in range(len(named), t.shape[1]):
        reserved = [name for other, name in before.items() if other != k]
        names.append(unused(before.get(k) or describe(t[:, k], v[:, k], places), names + reserved))
    return names


def _weights(names: list[str], weights: np.ndarray) -> dict[str, float]:
    order = np.argsort(-weights, kind="stable")
    return {names[i]: round(weights[i], 4) for i in order if weights[i] >= 0.001}


def _drift(drift: Drift, places: Places) -> dict[str, list[Any]]:
    return {
        change: [places.names[i] for i in found] if change.startswith("places") else sorted(found)
        for change, found in drift._asdict().items()
    }
