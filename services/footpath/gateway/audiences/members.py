"""Finding the customers who meet a rule."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from footpath.gateway.figures.exports import answer_slices
from footpath.gateway.people.people_file import attribute_name
from footpath.gateway.people.records import stated_values
from footpath.gateway.predictions.published import Published
from footpath.gateway.venues.hidden_names import HIDDEN
from footpath.shared.domain.draws import draws_for
from footpath.shared.domain.labels import in_bands
from footpath.shared.domain.stays import DAY_US
from footpath.shared.errors import InputError
from footpath.shared.schemas.audiences import AudienceRule, AudienceSize, Condition
from footpath.shared.storage.tables import customers


def _spelled(wanted: Sequence[str], known: Sequence[str], what: str) -> list[str]:
    """Return the names as the results spell them."""
    spelling = {name.casefold(): name for name in known}
    for name in wanted:
        if name.casefold() not in spelling:
            options = ", ".join(map(repr, list(spelling.values())[:20])) or "none"
            raise InputError(f"The results have no {what} {name!r}. They have: {options}.")
    return list(dict.fromkeys(spelling[name.casefold()] for name in wanted))


def _unmasked(names: Sequence[str]) -> list[str]:
    return [name for name in names if name != HIDDEN]


def _values(published: Published, attribute: str, condition: Condition) -> list[str]:
    """Return the wanted values as the results spell them. An error offers only the common ones."""
    common = published.report["attributes"][attribute]["common"]
    others = {value.casefold() for value in condition.values} - {one.casefold() for one in common}
    rare = []
    if others:
        stated = stated_values(published.runtime, published.venue, attribute)
        rare = [value for value in stated if value.casefold() in others]
    found = {value.casefold() for value in rare}
    rest = [value for value in condition.values if value.casefold() not in found]
    return rare + _spelled(rest, common, "value")


def _chance(answers: pl.Series, facts: dict[str, Any], values: list[str]) -> pl.Series:
    """Return each customer's probability of having any of the values, or null if it is unknown."""
    value, source, probabilities = answers.struct.unnest()
    stated = pl.DataFrame({"as": value, "band": in_bands(value, facts["bands"])})
    chance = stated.select(pl.any_horizontal(pl.all().is_in(values))).to_series().cast(pl.Float64)
    predicted = pl.Series([None] * len(answers), dtype=pl.Float64)
    if not facts["reason"] and (modelled := [name for name in values if name in facts["values"]]):
        by_value = dict(zip(facts["values"], probabilities.struct.unnest(), strict=True))
        chances = pl.DataFrame([by_value[name].alias(str(n)) for n, name in enumerate(modelled)])
        predicted = chances.sum_horizontal().round(4)
    return chance.zip_with(source == "stated", predicted)


def _was_seen(
    frame: pl.DataFrame, rule: AudienceRule, published: Published, now_us: int
) -> np.ndarray:
    places, stays = published.spec.places, published.stays_in(frame["history"])
    names = _spelled(_unmasked(rule.places), places.visible.names, "place")
    categories = _spelled(_unmasked(rule.categories), places.visible.categories, "category")
    if rule.places or rule.categories:
        wanted = [p.name in names or p.category in categories for p in places.items]
        stays = stays.filter(pl.col("place").is_in(np.flatnonzero(wanted).tolist()))
    if rule.within_days:
        stays = stays.filter(pl.col("end_us") >= now_us - rule.within_days * DAY_US)
    rows = stays.filter(pl.col("start_us") <= now_us)["row"]
    return np.bincount(rows.to_numpy(), minlength=frame.height) > 0


def _is_control(ids: pl.Series, rule: AudienceRule, salt: str) -> pl.Series:
    """A draw that depends only on the audience and the customer, so nobody changes sides."""
    if not rule.control_share:
        return pl.repeat(False, len(ids), eager=True)
    return pl.Series(draws_for(ids, salt).astype(np.uint32) < rule.control_share * 2**32)


def members(
    published: Published, rule: AudienceRule, salt: str, now_us: int, *, history: bool = False
) -> Iterator[pl.DataFrame]:
    """Slices of answers, with the `probability` that the attributes hold, and `control`."""
    attributes, rule = published.report["attributes"], published.hidden_names.mask_rule(rule)
    patterns = _spelled(
        _unmasked(rule.patterns),
        [pattern["name"] for pattern in published.report["patterns"]],
        "pattern",
    )
    conditions = []
    for given, condition in rule.attributes.items():
        (name,) = _spelled([attribute_name(given)], list(attributes), "attribute")
        conditions.append((name, _values(published, name, condition), condition))
    needs_stays = bool(rule.places or rule.categories or rule.within_days)
    for frame in answer_slices(published, *[customers.c.history] * (needs_stays or history)):
        keep, probability = np.ones(frame.height, bool), np.ones(frame.height)
        for name, values, condition in conditions:
            # Most of polars takes a name such as `*` or `^a.*$` for a pattern.
            answers = frame["attributes"].struct.unnest().get_column(name).alias("answers")
            chance = _chance(answers, attributes[name], values).fill_null(0).to_numpy()
            is_known = (frame["visits"] > 0) | (answers.struct.field("source") == "stated")
            keep &= (chance >= condition.min_probability) & (chance > 0) & is_known.to_numpy()
            probability *= chance
        if rule.patterns:
            keep &= frame["pattern"].is_in(patterns).fill_null(False).to_numpy()
        if needs_stays:
            keep &= _was_seen(frame, rule, published, now_us)
        found = frame.with_columns(probability=probability.round(4)).filter(keep)
        yield found.with_columns(control=_is_control(found["customer_id"], rule, salt))


def measure(slices: Iterator[pl.DataFrame]) -> AudienceSize:
    found = pl.concat(frame.select("probability", "control") for frame in slices)
    contacted = found.filter(~pl.col("control"))["probability"]
    return AudienceSize(
        size=len(contacted),
        expected_right=round(contacted.sum()),
        control_size=found.height - len(contacted),
    )
