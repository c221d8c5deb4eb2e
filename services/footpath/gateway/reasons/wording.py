"""Choosing the things that moved a probability most, and putting them in words."""

import calendar
from dataclasses import dataclass

from footpath.shared.domain.predictions import NOT_CONFIDENT, NOT_SEEN, ONLY_NEW_PLACES
from footpath.shared.schemas.reasons import (
    ExplainedAttribute,
    Explanation,
    Factor,
    Reason,
    WhatIfOutput,
)
from footpath.shared.schemas.report import AttributeReport
from footpath.shared.schemas.tasks import ModelSpec
from footpath.shared.wording import counted

_FEWEST, _MOST = 3, 5
# Beyond the fewest reasons, one must move the probability this far.
_LEAST_EFFECT = 0.005
# A category stands in for its places if it moves the probability this many times as far as any.
_CATEGORY_RATIO = 2
_PEOPLE = {"female": "women", "male": "men"}
_CAUSES = {
    NOT_SEEN: "they have not been seen to stay anywhere",
    ONLY_NEW_PLACES: "they have only been to places that were added after the last job",
}


@dataclass
class Explainer:
    """Explains one attribute of one customer. `facts` is None if no job has seen the attribute."""

    found: Explanation
    what_ifs: WhatIfOutput
    facts: AttributeReport | None
    spec: ModelSpec

    def explain(self) -> ExplainedAttribute:
        reasons = [self._reason(factor, effect) for factor, effect in self._strongest()]
        answer = self.found.model_dump(exclude={"effects"})
        return ExplainedAttribute(**answer, summary=self._summary(), reasons=reasons)

    @property
    def _chances(self) -> list[tuple[str, float]]:
        """Return each value with its probability, the likeliest first."""
        return sorted((self.found.probabilities or {}).items(), key=lambda item: -item[1])

    def _summary(self) -> str:
        value, cause = self.found.value, self.found.reason
        if self.found.source == "stated":
            return f"They stated {value!r} themselves."
        if not cause:
            return f"Predicted to be {value}, with a chance of {_percent(self._chances[0][1])}."
        if cause == NOT_CONFIDENT:
            cause = f"no value has a chance of over {100 * self.spec.settings.min_confidence:g}%"
        chances = ", ".join(f"{value} {_percent(chance)}" for value, chance in self._chances)
        return f"Unknown, because {_CAUSES.get(cause, cause)}." + (
            f" The chances are: {chances}." if chances else ""
        )

    def _strongest(self) -> list[tuple[Factor, float]]:
        """Return the factors to name, with their effects. No two name the same stays."""
        every = list(zip(self.what_ifs.factors, self.found.effects, strict=False))
        category_of = self.spec.places.category_of_place
        by_category: dict[int | None, float] = {}
        for factor, effect in every:
            if factor.kind == "place":
                category = category_of[factor.number or 0]
                by_category[category] = max(by_category.get(category, 0), abs(effect))
        standing_in = {
            factor.number
            for factor, effect in every
            if factor.kind == "category"
            and abs(effect) > _CATEGORY_RATIO * by_category.get(factor.number, 0)
        }

        def is_named(factor: Factor) -> bool:
            if factor.kind == "place":
                return category_of[factor.number or 0] not in standing_in
            return factor.kind != "category" or factor.number in standing_in

        ranked = sorted(
            (
                (factor, effect)
                for factor, effect in every
                if abs(effect) > 1e-9 and is_named(factor)
            ),
            key=lambda pair: -abs(pair[1]),
        )
        more = [pair for pair in ranked[_FEWEST:_MOST] if abs(pair[1]) >= _LEAST_EFFECT]
        return ranked[:_FEWEST] + more

    def _reason(self, factor: Factor, effect: float) -> Reason:
        places, number, stays = self.spec.places, factor.number or 0, counted(factor.stays, "stay")
        place = category = None
        most_often = "mostly " if self.what_ifs.visits > 1 else ""
        match factor.kind:
            case "place":
                place = places.names[number]
                text = f"{stays} at {place}{self._who_goes_to(place)}"
            case "category":
                category = places.categories[number]
                text = f"{stays} at places in {category}"
            case "lengths":
                text = f"The lengths of their stays: typically {number}% of the usual there"
            case "hours" if factor.number is None:
                text = "The times of day at which they arrive"
            case "weekdays" if factor.number is None:
                text = "The days of the week on which they come"
            case "hours":
                text = f"Arriving {most_often}between {number}:00 and {number + 1}:00"
            case "weekdays":
                text = f"Coming {most_often}on a {calendar.day_name[number]}"
        if effect < 0:
            text += f". This counts against {self._chances[0][0]}"
        return Reason(
            text=text,
            kind=factor.kind,
            place=place,
            category=category,
            stays=factor.stays,
            effect=round(effect, 4),
        )

    def _who_goes_to(self, place: str) -> str:
        """Return the likeliest value's share of a place's customers, unless a group is hidden."""
        value = self._chances[0][0]
        here, overall = self._share("place", place, value), self._share("all", "all", value)
        if here is None:
            return ""
        words = f", where {here:.0%} of customers are {_PEOPLE.get(value, value)}"
        return words if overall is None else f"{words} ({overall:.0%} overall)"

    def _share(self, way: str, group: str, value: str) -> float | None:
        counts = self.facts.mix.get(way, {}).get(group) if self.facts else None
        if not self.facts or not counts or None in counts:
            return None
        return (counts[self.facts.values.index(value)] or 0) / sum(filter(None, counts))


def _percent(chance: float) -> str:
    """Round a chance, but never to certainty."""
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"
