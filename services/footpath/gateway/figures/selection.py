"""What a question is about: its days, its places, and how much each visitor counts."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from footpath.gateway.figures.gaps import FoundGap, find_gaps, unfinished_day
from footpath.gateway.figures.unit import DEVICES_NOTE, find_unit
from footpath.gateway.figures.weights import weights_of
from footpath.gateway.stays.calendar import Calendar, overlap
from footpath.gateway.stays.daily_totals import kept_totals
from footpath.gateway.stays.groups import LEVELS, NO_FLOOR, Groups, Level, groups_of
from footpath.gateway.stays.history import History
from footpath.shared.domain.clock import date_of, day_of
from footpath.shared.domain.labels import SMALLEST_GROUP
from footpath.shared.errors import InputError
from footpath.shared.schemas.footfall import Filters, Period, Unit
from footpath.shared.wording import listed

_TOTALS_STAND_IN = "Daily totals stand in for them, with the places that there were then"


def days_asked(history: History, period: Period) -> range:
    covered = history.once(Calendar.of).days
    first = day_of(period.from_) if period.from_ else covered.start
    last = day_of(period.to) if period.to else covered.stop - 1
    if period.from_ and not period.to:
        last = max(first, last)
    if period.to and (not period.from_) and (first > last or not covered):
        first = last
    return range(first, last + 1)


def grouped(history: History, level: Level) -> Groups:
    groups = groups_of(history.places, level)
    if level == "floor" and groups.names == [NO_FLOOR]:
        raise InputError("The places have no floors. Add a column 'floor' to the places file.")
    return groups


@dataclass
class Selection:
    history: History
    filters: Filters
    # A viewer is not shown what else is known of a few people.
    for_viewer: bool = False

    @cached_property
    def days(self) -> range:
        return days_asked(self.history, self.filters)

    @cached_property
    def chosen(self) -> dict[Level, list[int]]:
        """For each level that is filtered by, the positions of the groups that are wanted."""
        chosen: dict[Level, list[int]] = defaultdict(list)
        for level in LEVELS:
            for wanted in getattr(self.filters, level):
                names = grouped(self.history, level).names
                matches = [
                    n for n, name in enumerate(names) if name.casefold() == wanted.casefold()
                ]
                if not matches:
                    options = listed([repr(name) for name in names], 20) or "none"
                    raise InputError(
                        f"The venue has no {level} {wanted!r} with stays. It has: {options}."
                    )
                chosen[level] += [names.index(wanted)] if wanted in names else matches
        return chosen

    @cached_property
    def places(self) -> np.ndarray | None:
        """A mask of the places, or None for the whole venue."""
        masks = [
            np.isin(groups_of(self.history.places, level).of_place, wanted)
            for level, wanted in self.chosen.items()
        ]
        return np.all(masks, axis=0) if masks else None

    @cached_property
    def weights(self) -> np.ndarray | None:
        return weights_of(self.history, self.filters)

    @property
    def unit(self) -> Unit:
        return self.history.once(find_unit)

    @cached_property
    def expired(self) -> range:
        """The days of which only daily totals are left."""
        days = self.history.once(kept_totals)["day"].to_numpy()
        return range(days.min(), days.max() + 1) if len(days) else range(0)

    def in_table(self, days: range) -> range:
        """Return those of the days that lie within the data, and have not expired."""
        days = overlap(days, self.history.once(Calendar.of).days)
        return overlap(days, range(self.expired.stop, days.stop)) if self.expired else days

    def gaps(self, days: range) -> list[FoundGap]:
        return [one for one in self.history.once(find_gaps) if one.touches(days, self.places)]

    def with_data(self, days: range, places: np.ndarray | None = None) -> np.ndarray:
        """Return the days that lie within the data, and on which any chosen place could be heard.

        `places` is a mask that takes the place of the selection's own.
        """
        span = overlap(days, self.history.once(Calendar.of).days)
        places = self.places if places is None else places
        wanted = set() if places is None else set(np.flatnonzero(places).tolist())
        deaf_places = np.zeros(len(span), int)
        for one in self.gaps(days):
            own = overlap(one.days, span)
            deaf = max(len(wanted), 1) if one.gap.kind == "days" else len(one.deaf & wanted)
            deaf_places[own.start - span.start : own.stop - span.start] += deaf
        return np.array(span, np.int32)[deaf_places < max(len(wanted), 1)]

    def is_unfinished(self, days: range) -> bool:
        """Return whether the data ends part of the way through one of these days."""
        day = self.history.once(unfinished_day)
        return day is not None and day in days

    def is_too_small(self, people: float | None) -> bool:
        is_guarded = self.filters.attribute or (self.for_viewer and self.filters.pattern)
        return bool(is_guarded) and (people or 0) < SMALLEST_GROUP

    def amount(self, number: float) -> int | float:
        """Return a count as it is shown. A sum of probabilities need not be whole."""
        return round(number, 2) if self.filters.attribute else round(number)

    def shown(self, people: float) -> int | float | None:
        return None if self.is_too_small(people) else self.amount(people)

    def answer(self, days: range, *, has_daily_totals: bool = False) -> dict[str, Any]:
        """Return the fields of an `Answer` about these days."""
        covered, notes = self.history.once(Calendar.of).days, []
        if not covered:
            notes.append("The venue has no data yet.")
        elif overlap(days, covered) != days:
            notes.append(
                f"There is data only from {date_of(covered.start)} to {date_of(covered[-1])}."
            )
        if self.is_unfinished(days):
            notes.append(f"The data ends part of the way through {date_of(covered[-1])}.")
        if overlap(days, self.expired):
            left = _TOTALS_STAND_IN if has_daily_totals else "They are left out here"
            notes.append(f"The stays up to {date_of(self.expired[-1])} have expired. {left}.")
        if self.unit == "devices":
            notes.append(DEVICES_NOTE)
        if self.weights is not None:
            notes.append("Only customers count here, since nobody else has patterns or attributes.")
        return {
            "from": date_of(days.start) if days else None,
            "to": date_of(days[-1]) if days else None,
            "unit": self.unit,
            "gaps": [one.gap for one in self.gaps(days)],
            "notes": notes,
        }
