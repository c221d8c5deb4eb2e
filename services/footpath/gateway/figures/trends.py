"""What changed in the last week of a period, and what peaks, as far as either is beyond chance."""

import numpy as np

from footpath.gateway.figures.chance import LEAST_DEVIATIONS, daily_spread, deviations, leaders
from footpath.gateway.figures.selection import Selection
from footpath.gateway.stays.calendar import Calendar
from footpath.gateway.stays.counting import visits_by_place
from footpath.shared.domain.clock import date_of, today, weekday_of
from footpath.shared.schemas.report import Figures, Peaks, PlaceChange, WeekChange

# Many places are tried, so one of them must move further than the venue.
_LEAST_FOR_A_PLACE = 4.5


def _whole_days(selection: Selection, days: range) -> tuple[range, np.ndarray]:
    """Return the finished days, and each one's visits, which are NaN for a missing day."""
    history = selection.history
    days = range(days.start, min(days.stop - selection.is_unfinished(days), today(history.zone)))
    calendar = history.once(Calendar.of)
    visits, known = np.full(len(days), np.nan), selection.with_data(days)
    visits[known - days.start] = calendar.visits[known - calendar.days.start]
    return days, visits


def last_weeks_change(selection: Selection, days: range) -> WeekChange | None:
    days, visits = _whole_days(selection, days)
    if len(days) < 14:
        return None
    history, week, before = selection.history, days[-7:], days[-14:-7]
    gaps, spread = selection.gaps(days[-14:]), daily_spread(visits[-70:])
    now, then = np.nansum(visits[-7:]), np.nansum(visits[-14:-7])
    each_place = np.arange(len(history.places.items))
    by_place = np.array([visits_by_place(history, own) for own in (week, before)])
    moved_alone = deviations(by_place[0], by_place[1], 1)
    # A place is judged against how all the places moved, and against their own scatter.
    moved = deviations(by_place[0], by_place[1] * by_place[0].sum() / max(by_place[1].sum(), 1), 1)
    moved /= max(1.5 * np.median(np.abs(moved)), 1) if len(moved) else 1
    movers = [
        PlaceChange(
            place=history.places.names[place],
            visits=by_place[0, place],
            visits_before=by_place[1, place],
        )
        for place in np.argsort(-np.abs(moved), kind="stable")
        if abs(moved[place]) > _LEAST_FOR_A_PLACE
        and abs(moved_alone[place]) > LEAST_DEVIATIONS
        and not any(gap.touches(days[-14:], each_place == place) for gap in gaps)
    ]
    # A sensor that was silent throughout takes as much from both weeks.
    gaps = [one for one in gaps if not (before[0] in one.days and week[-1] in one.days)]
    silent = {place for one in gaps for place in one.gap.places}
    is_comparable = np.isfinite(visits[-14:]).all() and 10 * len(silent) <= len(each_place)
    return WeekChange(
        comparable=is_comparable,
        to=date_of(week[-1]),
        visits=now,
        visits_before=then,
        beyond_chance=is_comparable and abs(deviations(now, then, spread)) > LEAST_DEVIATIONS,
        has_gap=bool(gaps),
        places=movers[:3],
    )


def find_peaks(selection: Selection, days: range, figures: Figures) -> Peaks:
    days, visits = _whole_days(selection, days)
    is_known = np.isfinite(visits)
    weekday = weekday_of(np.array(days, int))[is_known]
    by_weekday, days_seen = (
        np.bincount(weekday, visits[is_known], 7),
        np.bincount(weekday, minlength=7),
    )
    # With one of a weekday, that day cannot be told from its weekday.
    weekdays = leaders(by_weekday, days_seen, daily_spread(visits)) if days_seen.min() > 1 else []
    places = leaders(np.array([place.visitors for place in figures.places]))
    return Peaks(
        hours=leaders(np.array([hour.visits for hour in figures.by_hour])),
        weekdays=weekdays,
        places=[figures.places[position].place for position in places],
    )
