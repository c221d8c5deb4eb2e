"""Finding the customers who meet a rule."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from footpath.gateway.audiences.pattern_ids import current_names
from footpath.gateway.people.people_file import attribute_name
from footpath.gateway.people.records import stated_values
from footpath.gateway.predictions.exports import prediction_slices
from footpath.gateway.predictions.matching import predictions_of, probability_of_any, spelled
from footpath.gateway.predictions.published import Published
from footpath.gateway.stays.query import StayReader
from footpath.gateway.venues.hidden_names import HIDDEN
from footpath.gateway.venues.records import hidden_names
from footpath.shared.domain.clock import DAY_US
from footpath.shared.domain.draws import draws_for
from footpath.shared.schemas.audiences import AudienceRule, AudienceSize, Condition


def _unmasked(names: Sequence[str]) -> list[str]:
    return [name for name in names if name != HIDDEN]


def _values(published: Published, attribute: str, condition: Condition) -> list[str]:
    """Return the wanted values as the results spell them. An error offers only the common ones."""
    common = published.report.attributes[attribute].common
    others = {value.casefold() for value in condition.values} - {one.casefold() for one in common}
    rare = []
    if others:
        stated = stated_values(published.runtime, published.venue, attribute)
        rare = [value for value in stated if value.casefold() in others]
    found = {value.casefold() for value in rare}
    rest = [value for value in condition.values if value.casefold() not in found]
    return rare + spelled(rest, common, "value")


def _customers_seen(published: Published, rule: AudienceRule, now_us: int) -> pl.Series:
    """Return the ids of those who were at the rule's places, within its days before `now_us`."""
    stays = StayReader(published.runtime, published.connection, published.venue.id)
    names = spelled(_unmasked(rule.places), stays.places.names, "place")
    categories = spelled(_unmasked(rule.categories), stays.places.categories, "category")
    wanted = pl.col("start_us") <= now_us
    if rule.places or rule.categories:
        is_named = [one.name in names or one.category in categories for one in stays.places.items]
        wanted &= pl.col("place_id").is_in(
            stays.places.ids.filter(pl.Series(is_named, dtype=pl.Boolean)).implode()
        )
    if rule.within_days:
        wanted &= pl.col("end_us") >= now_us - rule.within_days * DAY_US
    return stays.customers_with(wanted)


def _is_control(ids: pl.Series, rule: AudienceRule, salt: str) -> pl.Series:
    """Draw the control group from the audience and the customer alone, so nobody changes sides."""
    if not rule.control_share:
        return pl.repeat(False, len(ids), eager=True)
    return pl.Series(draws_for(ids, salt).astype(np.uint32) < rule.control_share * 2**32)


def members(
    published: Published, rule: AudienceRule, salt: str, now_us: int
) -> Iterator[pl.DataFrame]:
    """Yield slices of the members' predictions, with `probability` and `control`.

    `probability` is that of having all the rule's attributes. `salt` decides the control group.
    """
    attributes = published.report.attributes
    rule = hidden_names(published.runtime, published.venue).mask_rule(rule)
    patterns = [name for own in current_names(published, rule).values() for name in own]
    conditions = []
    for given, condition in rule.attributes.items():
        (name,) = spelled([attribute_name(given)], list(attributes), "attribute")
        conditions.append((name, _values(published, name, condition), condition))
    needs_stays = bool(rule.places or rule.categories or rule.within_days)
    seen = _customers_seen(published, rule, now_us).implode() if needs_stays else None
    for frame in prediction_slices(published):
        keep, probability = np.ones(frame.height, bool), np.ones(frame.height)
        for name, values, condition in conditions:
            predictions = predictions_of(frame, name)
            chance = (
                probability_of_any(predictions, attributes[name], values).fill_null(0).to_numpy()
            )
            is_known = (frame["visits"] > 0) | (predictions.struct.field("source") == "stated")
            keep &= (chance >= condition.min_probability) & (chance > 0) & is_known.to_numpy()
            probability *= chance
        if rule.patterns:
            keep &= frame["pattern"].is_in(patterns).fill_null(False).to_numpy()
        if seen is not None:
            keep &= frame["customer_id"].is_in(seen).to_numpy()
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
