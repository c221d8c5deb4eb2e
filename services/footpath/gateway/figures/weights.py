"""How much each visitor counts in a figure by pattern or by attribute.

A stated value counts as 1 or 0, and a predicted one as its probability, so that a figure is the
number of people to expect. The weight is NaN for someone of whom it is not known.
"""

import threading
from collections import defaultdict

import numpy as np
import polars as pl
from cachetools import LRUCache, cached

from footpath.gateway.people.people_file import attribute_name
from footpath.gateway.predictions.exports import prediction_slices
from footpath.gateway.predictions.matching import predictions_of, probability_of_any, spelled
from footpath.gateway.predictions.published import Published, reading_results
from footpath.gateway.stays.history import History
from footpath.gateway.stays.query import StayReader
from footpath.shared.errors import InputError
from footpath.shared.schemas.footfall import Filters
from footpath.shared.schemas.report import Report

# For each attribute, the values of which a customer may have any.
type Conditions = tuple[tuple[str, tuple[str, ...]], ...]


def weights_of(history: History, filters: Filters) -> np.ndarray | None:
    """Return a weight for each visitor's number, or None if everyone counts alike."""
    if not filters.pattern and not filters.attribute:
        return None
    with reading_results(
        history.reader.runtime, history.reader.venue.id, "predictions"
    ) as published:
        report = published.report
        patterns, conditions = (
            _patterns(report, filters.pattern),
            _conditions(report, filters.attribute),
        )
        by_pseudonym = _customers_weights(published, patterns, conditions)
    everyone = pl.DataFrame({"visitor": history.numbering.pseudonyms})
    found = everyone.join(by_pseudonym, "visitor", "left", maintain_order="left")
    weights = np.empty(len(history.numbering), np.float32)
    weights[history.numbering.numbers] = found["weight"].fill_null(np.nan).to_numpy()
    return weights


def _patterns(report: Report, wanted: list[str]) -> tuple[str, ...]:
    names = {one.id: one.name for one in report.patterns}
    return tuple(spelled([names.get(one, one) for one in wanted], list(names.values()), "pattern"))


def _conditions(report: Report, wanted: list[str]) -> Conditions:
    values: dict[str, list[str]] = defaultdict(list)
    for one in wanted:
        given, colon, value = one.partition(":")
        if not colon:
            raise InputError(
                f"attribute must be a name and a value, such as gender:female, not {one!r}."
            )
        (name,) = spelled([attribute_name(given)], list(report.attributes), "attribute")
        values[name] += spelled([value.strip()], report.attributes[name].common, "value")
    return tuple((name, tuple(dict.fromkeys(own))) for name, own in values.items())


def _version(published: Published, *wanted: tuple) -> tuple:
    venue = published.venue
    return venue.id, venue.result_job_id, venue.last_change, venue.people_key, *wanted


@cached(LRUCache(64 << 20, pl.DataFrame.estimated_size), _version, threading.Lock())
def _customers_weights(
    published: Published, patterns: tuple[str, ...], conditions: Conditions
) -> pl.DataFrame:
    """Return each customer's `visitor` and `weight`."""
    slices = []
    for customers in prediction_slices(published):
        weight = pl.repeat(1.0, customers.height, eager=True)
        if patterns:
            weight *= customers["pattern"].is_in(patterns).cast(pl.Float64)
        for name, values in conditions:
            model = published.report.attributes[name]
            weight *= probability_of_any(predictions_of(customers, name), model, list(values))
        slices.append(customers.select("customer_id", weight=weight.cast(pl.Float32)))
    reader = StayReader(published.runtime, published.connection, published.venue.id)
    return reader.with_visitors(pl.concat(slices)).select("visitor", "weight")
