"""A venue's patterns: fitted from its stays and settings, named, and described for the report."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from footpath.shared.domain.places import Places
from footpath.shared.schemas.api import Pattern, PatternDrift
from footpath.shared.schemas.report import PatternFit
from footpath.shared.schemas.tasks import ModelSpec, PatternsOutput
from footpath.shared.tasks.stored_models import PatternFacts
from footpath.tensor_factorization.factorization import Factors, factorize
from footpath.tensor_factorization.naming import describe, inherit, is_made_of, unused
from footpath.tensor_factorization.poisson import normalised
from footpath.tensor_factorization.priors import Drift, Prior
from footpath.tensor_factorization.tensor import hours_stayed


@dataclass
class Patterns:
    """`places` is (place, pattern) and `times` is (hour, pattern). Each column sums to one."""

    facts: PatternFacts
    places: np.ndarray
    times: np.ndarray


def find_patterns(
    stays: pl.DataFrame, visitors: int, spec: ModelSpec, earlier: Patterns | None
) -> tuple[Patterns, PatternsOutput]:
    """Return the patterns to store, and their description. `earlier` are the last job's."""
    places, named = spec.places, list(spec.settings.patterns.named)
    if stays.is_empty():
        facts = PatternFacts(names=[], named=0, place_names=places.names)
        nothing = Patterns(facts, np.zeros((len(places.items), 0)), np.zeros((24, 0)))
        return nothing, PatternsOutput(patterns=[], pattern_fit=None)
    factors = _factorize(stays, visitors, spec)
    mixes = factors.mixes()
    kept = [k for k, total in enumerate(mixes.sum(axis=0)) if k < len(named) or total > 1e-6]
    by_place, by_hour = (normalised(factor[:, kept]) for factor in (factors.places, factors.times))
    names = _choose_names(by_place, by_hour, named, places, earlier)
    followers = np.bincount(mixes[mixes.any(axis=1)].argmax(axis=1), minlength=mixes.shape[1])[kept]
    shares = normalised(mixes.sum(axis=0))[kept]
    described = [
        Pattern(
            name=name,
            share=round(shares[k], 4),
            visitors=int(followers[k]),
            places=_largest_first(places.names, by_place[:, k]),
            categories=_largest_first(
                places.categories, np.bincount(places.category_of_place, by_place[:, k])
            ),
            hours=by_hour[:, k].round(4).tolist(),
            drift=_describe_drift(factors.drift[name], places) if k < len(named) else None,
        )
        for k, name in enumerate(names)
    ]
    method = spec.settings.patterns.method
    fit = PatternFit(method=method, rmse=round(factors.rmse, 5), zeros=round(factors.zeros, 4))
    facts = PatternFacts(names=names, named=len(named), place_names=places.names)
    return Patterns(facts, by_place, by_hour), PatternsOutput(patterns=described, pattern_fit=fit)


def _factorize(stays: pl.DataFrame, visitors: int, spec: ModelSpec) -> Factors:
    options, places = spec.settings.patterns, spec.places
    shape = (visitors, len(places.items), spec.settings.zone)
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
    return factorize(x, rank, spec.settings.seed, method=options.method, named=named, visits=halves)


def _choose_names(
    by_place: np.ndarray,
    by_hour: np.ndarray,
    named: list[str],
    places: Places,
    earlier: Patterns | None,
) -> list[str]:
    """Return the settings' names, then for each other pattern an inherited name or a new one."""
    names, inherited = list(named), {}
    if earlier:
        free, old = slice(len(named), None), slice(earlier.facts.named, None)
        row = {name: position for position, name in enumerate(earlier.facts.place_names)}
        padded = np.vstack([earlier.places, np.zeros(len(earlier.facts.names))])
        old_by_place = padded[[row.get(name, -1) for name in places.names]]
        pairs = inherit(
            by_place[:, free], by_hour[:, free], old_by_place[:, old], earlier.times[:, old]
        )
        inherited = {len(named) + new: earlier.facts.names[old][was] for new, was in pairs.items()}
        # A place in an old name may have been marked sensitive since.
        inherited = {k: name for k, name in inherited.items() if is_made_of(name, places)}
    for k in range(len(named), by_place.shape[1]):
        reserved = [name for other, name in inherited.items() if other != k]
        wanted = inherited.get(k) or describe(by_place[:, k], by_hour[:, k], places)
        names.append(unused(wanted, names + reserved))
    return names


def _largest_first(names: list[str], weights: np.ndarray) -> dict[str, float]:
    order = np.argsort(-weights, kind="stable")
    return {names[i]: round(weights[i], 4) for i in order if weights[i] >= 0.001}


def _describe_drift(drift: Drift, places: Places) -> PatternDrift:
    return PatternDrift(
        places_gained=[places.names[place] for place in drift.places_gained],
        places_lost=[places.names[place] for place in drift.places_lost],
        hours_gained=sorted(drift.hours_gained),
        hours_lost=sorted(drift.hours_lost),
    )
