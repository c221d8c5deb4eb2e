"""A venue's patterns: fitted from its stays and settings, named, and described for the report."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from footpath.shared.domain.clock import weekday_of
from footpath.shared.domain.places import Places
from footpath.shared.schemas.api import Pattern, PatternDrift
from footpath.shared.schemas.report import PatternFit
from footpath.shared.schemas.tasks import ModelSpec, PatternsOutput
from footpath.shared.tasks.samples import Sample
from footpath.shared.tasks.stored_models import PatternFacts
from footpath.tensor_factorization.cells import Cells, normalised
from footpath.tensor_factorization.factorization import Factors, factorize
from footpath.tensor_factorization.naming import Namer
from footpath.tensor_factorization.poisson import fold_in
from footpath.tensor_factorization.priors import Drift, Masks, Prior
from footpath.tensor_factorization.reproduction import Search, Shapes
from footpath.tensor_factorization.stored_patterns import Patterns
from footpath.tensor_factorization.tensor import hours_stayed
from footpath.tensor_factorization.visit_model import VisitModel, time_shares
from footpath.tensor_factorization.visit_patterns import VisitPatterns
from footpath.tensor_factorization.visits import Visits

# The published methods are slow, so their halves are of this many visitors at most.
_MOST_VISITORS_IN_HALVES = 4000


@dataclass
class _Fitted:
    factors: Factors
    # (visit, pattern): how each visit is shared among the patterns.
    by_visit: np.ndarray
    agreement: np.ndarray
    model: VisitModel | None = None


def find_patterns(
    sample: Sample, spec: ModelSpec, earlier: Patterns | None
) -> tuple[Patterns, PatternsOutput]:
    """Return the patterns to store, and their description. `earlier` are the last job's."""
    places, named = spec.places, list(spec.settings.patterns.named)
    if sample.stays.is_empty():
        return _no_patterns(places, earlier)
    visits = Visits.of(sample.stays, len(places.items), spec.settings.zone)
    fitted = _fit(sample, visits, spec, len(earlier.facts.names) if earlier else 0)
    if fitted is None:
        return _no_patterns(places, earlier)
    factors, mixes = fitted.factors, fitted.factors.mixes()
    sizes = mixes.sum(axis=0)
    free = [k for k in np.argsort(-sizes, kind="stable") if k >= len(named) and sizes[k] > 1e-6]
    kept = [*range(len(named)), *free]
    shapes = Shapes(normalised(factors.places[:, kept]), normalised(factors.times[:, kept]))
    weekdays = _weekdays(visits, fitted.by_visit[:, kept])
    facts = _identify(shapes, Namer(*shapes, weekdays, places), named, earlier)
    main = mixes[mixes.any(axis=1)].argmax(axis=1)
    described = [
        Pattern(
            id=facts.ids[k],
            name=name,
            share=round(sizes[kept[k]] / max(sizes.sum(), 1), 4),
            visitors=int((main == kept[k]).sum()),
            reproducibility=round(fitted.agreement[kept[k]], 3),
            places=_largest_first(places.names, shapes.places[:, k]),
            categories=_largest_first(
                places.categories, np.bincount(places.category_of_place, shapes.places[:, k])
            ),
            hours=shapes.times[:, k].round(4).tolist(),
            weekdays=weekdays[:, k].round(4).tolist(),
            drift=_describe_drift(factors.drift[name], places) if k < len(named) else None,
        )
        for k, name in enumerate(facts.names)
    ]
    patterns = Patterns(facts, *shapes)
    if model := fitted.model:
        patterns.visit_places, patterns.visit_hours = (
            f[:, kept].copy() for f in (model.t, model.v)
        )
    method = spec.settings.patterns.method
    fit = PatternFit(method=method, rmse=round(factors.rmse, 5), zeros=round(factors.zeros, 4))
    return patterns, PatternsOutput(patterns=described, pattern_fit=fit)


def _no_patterns(places: Places, earlier: Patterns | None) -> tuple[Patterns, PatternsOutput]:
    before = earlier.facts if earlier else PatternFacts()
    facts = PatternFacts(
        place_names=places.names, last_number=before.last_number, first_ids=before.first_ids
    )
    nothing = Patterns(facts, np.zeros((len(places.items), 0)), np.zeros((24, 0)))
    return nothing, PatternsOutput(patterns=[], pattern_fit=None)


def _fit(sample: Sample, visits: Visits, spec: ModelSpec, last_count: int) -> _Fitted | None:
    """Fit the patterns that the settings ask for. Return None if the data has no distinct ones."""
    options, places, seed = spec.settings.patterns, spec.places, spec.settings.seed
    named = {
        name: Prior(places.of_pattern(name, wanted), wanted.hours_of_day)
        for name, wanted in options.named.items()
    }
    masks, draws = Masks.of(named, visits.time.shape), sample.visitors["fingerprint"].to_numpy()
    finder = VisitPatterns(visits, draws, masks)
    given = options.count if options.free is None else len(named) + options.free
    given = len(named) if options.method == "prior" else given
    count = given or finder.choose_count(last_count)
    x = hours_stayed(sample.stays, len(draws), len(places.items), spec.settings.zone)
    if options.method != "poisson":
        is_wanted = given or count > 1
        return _fit_as_published(x, visits, draws, count, named, spec) if is_wanted else None

    model, agreement = finder.fit(count, seed, may_cut=not given)
    if model.t.shape[1] == 1 and not given and not named:
        return None
    chances = model.chances(visits)
    hours_by_cell = (visits.time.value * own[visits.time.visitor] for own in chances.T)
    drift = {name: masks.drift(k, visits.time, next(hours_by_cell)) for k, name in enumerate(named)}
    by_visitor = visits.hours_by_visitor(chances, len(draws))
    factors = Factors(by_visitor, *time_shares(visits, chances, masks), drift, Cells.of(x))
    return _Fitted(factors, chances, agreement, model)


def _fit_as_published(
    x: coo_array,
    visits: Visits,
    draws: np.ndarray,
    count: int,
    named: dict[str, Prior],
    spec: ModelSpec,
) -> _Fitted:
    def fit(tensor: coo_array) -> Factors:
        method = spec.settings.patterns.method
        return factorize(tensor, count, spec.settings.seed, method=method, named=named)

    def fit_half(is_chosen: np.ndarray, _: int) -> Shapes:
        own = np.isin(x.coords[0], np.flatnonzero(is_chosen))
        half = fit(coo_array((x.data[own], tuple(axis[own] for axis in x.coords)), x.shape))
        return Shapes(half.places, half.times)

    factors = fit(x)
    search = Search(draws[:_MOST_VISITORS_IN_HALVES], fit_half)
    t, v = (normalised(factor) + 1e-9 for factor in (factors.places, factors.times))
    by_visit = normalised(fold_in(visits.time, t, v, 10).u.T).T
    return _Fitted(factors, by_visit, search.agreement_of(Shapes(t, v), splits=1))


def _weekdays(visits: Visits, by_visit: np.ndarray) -> np.ndarray:
    """Return (weekday, pattern) shares of a mean week, from Monday."""
    # A period may have more of some weekdays than of others.
    days_seen = np.bincount(weekday_of(np.unique(visits.day)), minlength=7)
    totals = np.stack([np.bincount(weekday_of(visits.day), own, 7) for own in by_visit.T], axis=1)
    return normalised(totals / np.maximum(days_seen, 1)[:, None])


def _identify(
    shapes: Shapes, namer: Namer, named: list[str], earlier: Patterns | None
) -> PatternFacts:
    """Give each pattern a name, and the id that it had in the last job or else a new one."""
    place_names = namer.places.names
    before = earlier.facts if earlier else PatternFacts()
    was, divided = earlier.successors(named, shapes, place_names) if earlier else ({}, {})
    names = namer.names(named, {new: before.names[old] for new, old in was.items()})
    numbers = itertools.count(before.last_number + 1)
    ids = [before.ids[was[k]] if k in was else f"p{next(numbers)}" for k in range(len(names))]
    parts = {before.ids[old]: [ids[k] for k in new] for old, new in divided.items()}
    parts |= {
        whole: [part for one in own for part in parts.get(one, [one])]
        for whole, own in before.parts.items()
    }
    return PatternFacts(
        parts=parts,
        names=names,
        ids=ids,
        last_number=next(numbers) - 1,
        named=len(named),
        place_names=place_names,
        first_ids=before.first_ids,
    )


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
