"""Matching customers' predictions against the names and values that a user asks for."""

from collections.abc import Sequence

import polars as pl

from footpath.shared.domain.bands import in_bands
from footpath.shared.errors import InputError
from footpath.shared.schemas.report import AttributeReport


def spelled(wanted: Sequence[str], known: Sequence[str], what: str) -> list[str]:
    """Return the names as the results spell them."""
    spelling = {name.casefold(): name for name in known}
    for name in wanted:
        if name.casefold() not in spelling:
            options = ", ".join(map(repr, list(spelling.values())[:20])) or "none"
            raise InputError(f"The results have no {what} {name!r}. They have: {options}.")
    return list(dict.fromkeys(spelling[name.casefold()] for name in wanted))


def predictions_of(customers: pl.DataFrame, attribute: str) -> pl.Series:
    """Return one attribute's structs from a slice of the predictions."""
    # Most of polars takes a name such as `*` or `^a.*$` for a pattern.
    return customers["attributes"].struct.unnest().get_column(attribute).alias("predictions")


def probability_of_any(
    predictions: pl.Series, model: AttributeReport, values: list[str]
) -> pl.Series:
    """Return each customer's probability of having any of the values, or null if it is unknown."""
    value, source, probabilities = predictions.struct.unnest()
    stated = pl.DataFrame({"as": value, "band": in_bands(value, model.bands)})
    chance = stated.select(pl.any_horizontal(pl.all().is_in(values))).to_series().cast(pl.Float64)
    predicted = pl.Series([None] * len(predictions), dtype=pl.Float64)
    if not model.reason and (modelled := [name for name in values if name in model.values]):
        by_value = dict(zip(model.values, probabilities.struct.unnest(), strict=True))
        chances = pl.DataFrame([by_value[name].alias(str(n)) for n, name in enumerate(modelled)])
        predicted = chances.sum_horizontal().round(4)
    return chance.zip_with(source == "stated", predicted)
