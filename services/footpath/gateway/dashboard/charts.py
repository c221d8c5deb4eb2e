"""The report's charts, as data. static/charts.js draws each, and a table shows the same."""

import datetime as dt
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, TypedDict

import numpy as np

from footpath.gateway.dashboard.findings import WEEKDAYS
from footpath.shared.schemas.api import Pattern
from footpath.shared.schemas.report import AttributeReport, Figures, SensorCurve

# Charts show this many places or categories. Tables have the rest.
_ROWS = 12
_COLOURS = 7


class Chart(TypedDict):
    # columns and bars stack their series. A heat map has a row for each.
    kind: Literal["columns", "bars", "lines", "heat"]
    title: str
    labels: Sequence[Any]
    series: list[tuple[str, Sequence[float | None]]]
    axis: str
    percent: bool
    # What a heat map's rows are, and what the table says for a value of None.
    row_axis: str
    blank: str


def _chart(
    kind: Any,
    title: str,
    axis: str,
    labels: Sequence[Any],
    series: dict[str, Any],
    percent: bool = False,
    row_axis: str = "",
    blank: str = "hidden",
) -> Chart:
    return Chart(
        kind=kind,
        title=title,
        labels=labels,
        series=list(series.items()),
        axis=axis,
        percent=percent,
        row_axis=row_axis,
        blank=blank,
    )


def _busy_hours(by_hour: np.ndarray) -> list[int]:
    used = np.flatnonzero(by_hour > 0.002 * by_hour.sum())
    return list(range(used[0], used[-1] + 1))


def _clock(hours: Sequence[int]) -> list[str]:
    return [f"{hour}h" for hour in hours]


def traffic(figures: Figures) -> list[Chart]:
    days = {day.date: day for day in figures.by_day}
    first, last = min(days), max(days)
    span = (last - first).days + 1
    dates = [first + dt.timedelta(n) for n in range(span)] if span <= 1500 else list(days)
    arrivals = np.array(figures.visits_by_weekday_and_hour)
    hours, lows = _busy_hours(arrivals.sum(axis=0)), figures.dwell.from_minutes
    lengths = [f"{low}-{high}" for low, high in pairwise(lows)] + [f"{lows[-1]}+"]
    missing = [gap for gap in figures.gaps if gap.kind == "days"]
    unit = "Devices" if figures.unit == "devices" else "Visitors"
    fields = {unit: "visitors"} if unit == "Devices" else {"Returning": "returning", "New": "new"}
    by_day = {
        name: [
            None
            if any(gap.from_ <= date <= gap.to for gap in missing)
            else getattr(days.get(date), field, 0)
            for date in dates
        ]
        for name, field in fields.items()
    }
    # A report from before means were kept counts the weekdays that had a visit.
    days_seen = figures.days_by_weekday or np.bincount(
        [date.weekday() for date in days], minlength=7
    )
    by_weekday = {
        day[:3]: (row[hours] / seen).round(1).tolist()
        for day, row, seen in zip(WEEKDAYS, arrivals, days_seen, strict=True)
        if seen
    }
    found = [
        _chart("columns", f"{unit} by day", "Day", list(map(str, dates)), by_day, blank="no data"),
        _chart(
            "heat",
            "Arrivals on a mean day, by hour",
            "Hour",
            _clock(hours),
            by_weekday,
            row_axis="Day",
        ),
        _chart(
            "columns", "How long visits last", "Minutes", lengths, {"Visits": figures.dwell.visits}
        ),
    ]
    if figures.visitors_by_visits:
        labels, series = [*map(str, range(1, 10)), "10+"], {"Visitors": figures.visitors_by_visits}
        found.append(_chart("columns", "How often people came", "Visits", labels, series))
    return found


def places(figures: Figures) -> list[Chart]:
    top = figures.places[:_ROWS]
    found = [
        _chart(
            "bars",
            "Top places",
            "Place",
            [p.place for p in top],
            {"Share of visitors": [p.share for p in top]},
            True,
        )
    ]
    moves = {(flow.origin, flow.destination): flow.moves for flow in figures.category_flows}
    every = list(dict.fromkeys(name for pair in moves for name in pair))
    if names := sorted(every[:_ROWS]):
        # A pair that is not among the commonest moves may still have had some.
        unlisted = None if figures.category_flows_left_out else 0
        table = {origin: [moves.get((origin, to), unlisted) for to in names] for origin in names}
        which = f"the {_ROWS} busiest categories" if every[_ROWS:] else "categories"
        title = f"Moves between {which}, from row to column"
        found.append(_chart("heat", title, "To", names, table, row_axis="From", blank="few"))
    return found


def pattern(found: Pattern, figures: Figures) -> Chart:
    hours = _busy_hours(np.array([hour.visitors for hour in figures.by_hour]))
    shares = np.array(found.hours)[hours]
    table = {
        place: (weight * shares).round(4).tolist()
        for place, weight in list(found.places.items())[:8]
    }
    return _chart(
        "heat", "Its time, by place and hour", "Hour", _clock(hours), table, True, "Place"
    )


def scores(facts: AttributeReport) -> list[Chart]:
    values, calibration, coverage = (
        facts.values[:_ROWS],
        facts.calibration or [],
        facts.coverage or [],
    )
    calibration = [point for point in calibration if point.count >= 10] or calibration
    said = [point.said for point in calibration]
    observed = {"Turned out true": [point.observed for point in calibration], "Ideal": said}
    named = {
        "Right": [p.precision for p in coverage],
        "Given a value": [p.coverage for p in coverage],
    }
    confusion = {
        value: row[:_ROWS] for value, row in zip(values, facts.confusion or [], strict=False)
    }
    return [
        _chart("lines", "Do its probabilities hold?", "Probability given", said, observed, True),
        _chart(
            "lines",
            "Surer predictions for fewer people",
            "Least probability asked for",
            [p.min_confidence for p in coverage],
            named,
            True,
        ),
        _chart(
            "heat",
            "Stated (row) against predicted (column)",
            "Predicted",
            values,
            confusion,
            row_axis="Stated",
        ),
    ]


def sensors(name: str, curve: SensorCurve) -> Chart:
    series = {"Best first": curve.best_first, "In random order": curve.random}
    return _chart("lines", f"F score for {name}", "Places switched on", curve.sensors, series, True)


def mixes(facts: AttributeReport) -> list[Chart]:
    """Return charts of shares where most groups are shown whole, and otherwise of customers."""
    found = []
    for by in ("place", "hour", "pattern"):
        groups = facts.mix.get(by, {})
        whole = {group: row for group, row in groups.items() if None not in row}
        as_shares = 2 * len(whole) > len(groups)
        groups = whole if as_shares else groups
        if not groups:
            continue
        table = np.array([[n or 0 for n in row] for row in groups.values()], float)
        names = list(groups)
        rows = (
            np.arange(len(names))
            if by == "hour"
            else np.argsort(-table.sum(axis=1), kind="stable")[:_ROWS]
        )
        table = table[rows] / (table[rows].sum(axis=1, keepdims=True) if as_shares else 1)
        shown = np.sort(np.argsort(-table.sum(axis=0), kind="stable")[:_COLOURS])
        series = {
            facts.values[k]: [n or None for n in table[:, k].round(3).tolist()] for k in shown
        }
        if table.shape[1] > _COLOURS:
            series["(the rest)"] = np.delete(table, shown, axis=1).sum(axis=1).round(3).tolist()
        labels = [names[row] + "h" * (by == "hour") for row in rows]
        found.append(
            _chart(
                "columns" if by == "hour" else "bars",
                f"Customers by {by}",
                by.title(),
                labels,
                series,
                as_shares,
            )
        )
    return found
