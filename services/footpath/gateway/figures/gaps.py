"""Gaps: missing days, and silent sensors and floors, judged against their usual traffic."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from footpath.gateway.figures.neighbours import neighbours_of
from footpath.gateway.figures.silences import Heard, Silence, find_silences
from footpath.gateway.stays.calendar import Calendar, overlap
from footpath.gateway.stays.counting import count
from footpath.gateway.stays.history import History
from footpath.shared.domain.clock import date_of, weekday_of
from footpath.shared.schemas.footfall import Gap
from footpath.shared.wording import listed

# Days with no data are missing if they would usually have had this many visits between them.
_LEAST_MISSED_VISITS = 12
# A day's usual traffic is the median of this many of the same weekday, the nearest ones.
_LIKE_DAYS = 4


@dataclass
class FoundGap:
    gap: Gap
    days: range
    # The positions of the places whose figures it touches, or None for all of them.
    places: set[int] | None
    # Those of them that no other sensor heard.
    deaf: frozenset[int] = frozenset()

    def touches(self, days: range, places: np.ndarray | None = None) -> bool:
        """Return whether it falls on one of these days, at one of the places of a mask."""
        if not overlap(self.days, days):
            return False
        return places is None or self.places is None or bool(places[list(self.places)].any())


def find_gaps(history: History) -> list[FoundGap]:
    heard = history.once(Heard.of)
    silent = (_sensors_gap(history, heard, silence) for silence in find_silences(heard))
    missing = _missing_days(history.once(Calendar.of))
    return sorted([*missing, *filter(None, silent)], key=lambda found: found.days.start)


def unfinished_day(history: History) -> int | None:
    """Return the data's last day, if many visits usually start later than any of that day's did."""
    days = history.once(Calendar.of).days
    if len(days) < 2 or not (hours := count(history, days[-1:], "hour")):
        return None
    before = days[-15:-1]
    usual = {hour: tally.visits for hour, tally in count(history, before, "hour").items()}
    later = sum(visits for hour, visits in usual.items() if hour > max(hours))
    is_many = later >= max(_LEAST_MISSED_VISITS * len(before), 0.1 * sum(usual.values()))
    return days[-1] if is_many else None


def _missing_days(calendar: Calendar) -> list[FoundGap]:
    found, days = [], np.array(calendar.days)
    for is_heard, run in groupby(range(len(days)), calendar.is_heard.__getitem__):
        if is_heard:
            continue
        positions = list(run)
        others = np.r_[: positions[0], positions[-1] + 1 : len(days)]
        # The nearest days are the same for a weekday however far into a long run it lies.
        others = others[
            np.argsort(np.maximum(positions[0] - others, others - positions[-1]), kind="stable")
        ]
        usual = {}
        for weekday in range(7):
            alike = others[weekday_of(days[others]) == weekday][:_LIKE_DAYS]
            usual[weekday] = np.quantile(
                calendar.visits[alike if len(alike) else others], 0.5, method="lower"
            )
        missed = [int(days[n]) for n in positions if usual[weekday_of(days[n])]]
        if sum(usual[weekday_of(day)] for day in missed) >= _LEAST_MISSED_VISITS:
            span = range(missed[0], missed[-1] + 1)
            message = f"There is no data {_when(span)}, although there usually is."
            gap = Gap(kind="days", message=message, **_dates(span))
            found.append(FoundGap(gap, span, None))
    return found


def _sensors_gap(history: History, heard: Heard, silence: Silence) -> FoundGap | None:
    rows = [row for row in silence.rows if heard.names[row]]
    if not rows:
        return None
    days = range(int(heard.days[silence.first]), int(heard.days[silence.last]) + 1)
    items, own = history.places.items, {int(heard.place[row, silence.first]) for row in rows} - {-1}
    neighbours = neighbours_of(history, heard, silence, own) if own else set()
    sensors, floor = sorted(heard.names[row] or "" for row in rows), _whole_floor(history, own)
    is_ongoing = silence.last == len(heard.days) - 1
    who = f"The sensor {sensors[0]}" if len(sensors) == 1 else f"The sensors {listed(sensors)}"
    when = f"from {date_of(days.start)} on" if is_ongoing else _when(days)
    message = f"{f'Floor {floor}' if floor else who} heard nothing {when}."
    near = sorted(items[place].name for place in neighbours)
    if near:
        message += f" Its stays may have been counted at {listed(near)}."
    gap = Gap(
        kind="floor" if floor else "sensors",
        ongoing=is_ongoing,
        floor=floor,
        sensors=sensors,
        places=sorted(items[place].name for place in own),
        neighbours=near,
        message=message,
        **_dates(days),
    )
    is_working = heard.devices[:, silence.first : silence.last + 1].any(axis=1)
    deaf = own - set(heard.place[is_working, silence.first].tolist())
    return FoundGap(gap, days, own | neighbours, frozenset(deaf))


def _whole_floor(history: History, silent: set[int]) -> str | None:
    """Return the floor of these places, if they are nearly all of one that has several."""
    floors = [place.floor for place in history.places.items]
    own = {floors[place] for place in silent}
    if len(own) == 1 and len(silent) >= max(2, 0.8 * floors.count(*own)):
        return own.pop()
    return None


def _dates(days: range) -> dict:
    return {"from": date_of(days.start), "to": date_of(days[-1])}


def _when(days: range) -> str:
    first, last = date_of(days.start), date_of(days[-1])
    return f"on {first}" if first == last else f"from {first} to {last}"
