"""Footfall: visitors and visits for a period, by time or by place, and against another period."""

import calendar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from footpath.gateway.figures.expired import add_totals, totals_for, totals_suffice
from footpath.gateway.figures.selection import Selection, grouped
from footpath.gateway.stays.calendar import Calendar, overlap
from footpath.gateway.stays.counting import Grouping, Tally, count, key_of_days
from footpath.gateway.stays.groups import Groups, passes_by_day
from footpath.gateway.stays.history import History
from footpath.shared.domain.clock import date_of
from footpath.shared.schemas.footfall import (
    By,
    Change,
    Footfall,
    FootfallQuery,
    FootfallRow,
    PeriodFootfall,
    Totals,
)

# A whole number of weeks, so that weekdays line up.
_YEAR_DAYS = 364


def footfall(history: History, query: FootfallQuery, for_viewer: bool = False) -> Footfall:
    selection = Selection(history, query, for_viewer)
    days = selection.days
    answer = Footfall(**dict(_period(selection, days, query.by)))
    if query.compare:
        back = _YEAR_DAYS if query.compare == "year" else len(days)
        earlier = range(days.start - back, days.stop - back)
        answer.compared = _period(selection, earlier, query.by)
        answer.gaps += [gap for gap in answer.compared.gaps if gap not in answer.gaps]
        now, then = answer.totals, answer.compared.totals
        if now.days == then.days and not selection.is_unfinished(days):
            answer.change = Change(
                visitors=_growth(now.visitors, then.visitors),
                visits=_growth(now.visits, then.visits),
                has_gap=bool(answer.gaps),
            )
    return answer


def _growth(now: float | None, then: float | None) -> float | None:
    return round(now / then - 1, 4) if then and now is not None else None


def _covered(selection: Selection, days: range, by: By | None) -> range:
    """Return those of the days for which stays or daily totals can answer."""
    if totals_suffice(selection, by):
        return overlap(days, selection.history.once(Calendar.of).days)
    return selection.in_table(days)


def _period(selection: Selection, days: range, by: By | None) -> PeriodFootfall:
    whole = _Table(selection, days, None)
    table = _Table(selection, days, by) if by else whole
    return PeriodFootfall(
        **selection.answer(days, has_daily_totals=totals_suffice(selection, by)),
        totals=Totals(**whole.figures(0)),
        rows=[FootfallRow(key=table.label(key), **table.figures(key)) for key in table.keys if by],
    )


@dataclass
class _Table:
    """One period's figures under one grouping. A key is a number, as in `count`."""

    selection: Selection
    asked: range
    by: By | None

    def __post_init__(self) -> None:
        selection, history, by = self.selection, self.selection.history, self.by
        self.groups: Groups | None = None
        self.grouping: Grouping
        match by:
            case "place" | "category" | "floor":
                self.groups = grouped(history, by)
                self.grouping = self.groups.of_place
            case _:
                self.grouping = by
        self.span, in_table = _covered(selection, self.asked, by), selection.in_table(self.asked)
        self.days, self.gaps = selection.with_data(self.span), selection.gaps(self.span)
        self.tallies = count(history, in_table, self.grouping, selection.places, selection.weights)
        self.kept = None
        if overlap(self.span, selection.expired):
            self.kept = totals_for(selection, self.span, by, self.grouping)
            add_totals(self.tallies, self.kept, self.days, self.grouping)

    @property
    def _is_by_days(self) -> bool:
        return self.by not in (None, "hour") and not self.groups

    @property
    def keys(self) -> list[int]:
        if self.groups:
            places = self.selection.places
            return np.unique(
                self.groups.of_place[slice(None) if places is None else places]
            ).tolist()
        if self.by == "hour":
            return list(range(24))
        return np.unique(key_of_days(np.array(self.span, np.int32), self.grouping)).tolist()

    def label(self, key: int) -> int | str:
        if self.groups:
            return self.groups.names[key]
        if self.by == "hour":
            return key
        if self.by == "weekday":
            return calendar.day_name[key]
        return date_of(key).isoformat()[: 7 if self.by == "month" else 10]

    def figures(self, key: int) -> dict[str, Any]:
        """Return the fields of `Totals` for a key."""
        selection, tally = self.selection, self.tallies.get(key, Tally())
        days = self._days_by_key.get(key if self._is_by_days else 0, 0)
        if self.groups and key in self._keys_with_gaps:
            own = self.groups.of_place == key
            days = len(
                selection.with_data(
                    self.span, own if selection.places is None else own & selection.places
                )
            )
        figures: dict[str, Any] = {"days": days, "has_gap": key in self._keys_with_gaps}
        if not tally.visits and figures["has_gap"] and not days:
            return figures
        if selection.is_too_small(tally.visitors):
            return figures | {"hidden": True}
        figures |= {
            "visitors": None if tally.visitors is None else selection.amount(tally.visitors),
            "visits": selection.amount(tally.visits),
            "mean_visit_seconds": round(tally.seconds / tally.visits, 2) if tally.visits else None,
            "visits_per_day": round(tally.visits / days, 2) if days else None,
        }
        if selection.unit == "people":
            figures["new_visitors"] = selection.amount(tally.new_visitors)
        if selection.weights is not None:
            # The two numbers would give away a small group who have another value.
            others = tally.known - (tally.visitors or 0)
            figures["rests_on"] = (
                None if others > 0.01 and selection.is_too_small(others) else tally.known
            )
        elif selection.places is None and not self.groups and self.by != "hour":
            passes = figures["passes"] = self._passes.get(key, 0)
            if self._has_outside and (heard := tally.visitor_days + passes):
                figures["capture_rate"] = round(tally.visitor_days / heard, 6)
        return figures

    @cached_property
    def _days_by_key(self) -> dict[int, int]:
        keys, counts = np.unique(key_of_days(self.days, self.grouping), return_counts=True)
        return dict(zip(keys.tolist(), counts.tolist(), strict=True))

    @cached_property
    def _keys_with_gaps(self) -> set[int]:
        found: set[int] = set()
        for gap in self.gaps:
            if self._is_by_days:
                days = np.array(overlap(gap.days, self.span), np.int32)
                found.update(key_of_days(days, self.grouping).tolist())
            elif self.groups and gap.places is not None:
                found.update(self.groups.of_place[list(gap.places)].tolist())
            else:
                found.update(self.keys)
        return found

    @cached_property
    def _has_outside(self) -> bool:
        return bool(self.selection.history.reader.table.inputs.places.is_outside.any())

    @cached_property
    def _passes(self) -> dict[int, int]:
        by_day = self.selection.history.once(passes_by_day)
        if self.kept is not None:
            by_day = by_day | dict(self.kept["day", "passes"].rows())
        keyed = {
            "key": key_of_days(self.days, self.grouping),
            "passes": np.array([by_day.get(day, 0) for day in self.days.tolist()], int),
        }
        return dict(pl.DataFrame(keyed).group_by("key").sum().rows())
