"""The figures of the report and of `V/figures`: one period, seen from every side."""

import numpy as np
import polars as pl

from footpath.gateway.figures.occupancy import presence
from footpath.gateway.figures.selection import Selection
from footpath.gateway.figures.trends import find_peaks, last_weeks_change
from footpath.gateway.stays.counting import Tally, count, keyed_rows
from footpath.gateway.stays.history import History
from footpath.shared.domain.clock import date_of, weekday_of
from footpath.shared.domain.labels import SMALLEST_GROUP
from footpath.shared.domain.places import access_points, sensor_keys
from footpath.shared.domain.stays import starts_run
from footpath.shared.schemas.footfall import Filters, Period
from footpath.shared.schemas.report import (
    DayFigures,
    Figures,
    Flow,
    HourFigures,
    PlaceFigures,
    Silence,
    VisitLengths,
)

# Where the bins of visits' lengths start.
_VISIT_MINUTES = (0, 5, 15, 30, 45, 60, 90, 120, 180, 240)
_MANY_VISITS = 10
_MAX_FLOWS = 300


def overview(history: History, period: Period, for_viewer: bool = False) -> Figures:
    selection = Selection(history, Filters(**period.model_dump()))
    days, has_returns = selection.in_table(selection.days), selection.unit == "people"
    whole = count(history, days).get(0, Tally())
    arrivals, lengths, by_visits = _distributions(history, days)
    by_place, by_category = _flows(history, days)
    if for_viewer and (whole.visitors or 0) < SMALLEST_GROUP:
        by_place, by_category = by_place.clear(), by_category.clear()
    # A visit of the last day may run on past midnight.
    present = presence(selection, range(days.start, days.stop + (period.to is None)))[0]
    figures = Figures(
        unit=selection.unit,
        by_day=[
            _day(day, tally, has_returns) for day, tally in count(history, days, "day").items()
        ],
        by_hour=[
            HourFigures(hour=hour, visits=arrivals[:, hour].sum(), visitors=round(present[hour]))
            for hour in range(24)
        ],
        visits_by_weekday_and_hour=arrivals.tolist(),
        days_by_weekday=np.bincount(weekday_of(selection.with_data(days)), minlength=7).tolist(),
        dwell=VisitLengths(
            mean_visit_seconds=round(whole.seconds / max(whole.visits, 1)),
            from_minutes=list(_VISIT_MINUTES),
            visits=lengths.tolist(),
        ),
        visitors_by_visits=by_visits.tolist() if has_returns else [],
        returning_visitors=by_visits[1:].sum() if has_returns else None,
        places=_places(history, days, whole),
        flows=_busiest(by_place, history.places.names),
        flows_left_out=max(by_place.height - _MAX_FLOWS, 0),
        category_flows=_busiest(by_category, history.places.categories),
        category_flows_left_out=max(by_category.height - _MAX_FLOWS, 0),
        silent_sensors=_silences(selection),
        gaps=[found.gap for found in selection.gaps(selection.days)],
        last_week=last_weeks_change(selection, days),
        notes=selection.answer(selection.days)["notes"],
    )
    figures.peaks = find_peaks(selection, days, figures)
    return figures


def _day(day: int, tally: Tally, has_returns: bool) -> DayFigures:
    visitors, new = round(tally.visitors or 0), round(tally.new_visitors)
    return DayFigures(
        date=date_of(day),
        visits=round(tally.visits),
        visitors=visitors,
        new=new if has_returns else None,
        returning=visitors - new if has_returns else None,
    )


def _distributions(history: History, days: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return visits by (weekday, hour) and by length, and visitors by their number of visits."""
    arrivals, lengths = np.zeros(7 * 24, int), np.zeros(len(_VISIT_MINUTES), int)
    visits_of_each = np.zeros(len(history.numbering), np.int32)
    for rows in keyed_rows(history, days):
        day, hour, seconds, visitor = (
            rows[name].to_numpy() for name in ("day", "hour", "seconds", "visitor")
        )
        arrivals += np.bincount(weekday_of(day) * 24 + hour, minlength=len(arrivals))
        bins = np.searchsorted(_VISIT_MINUTES, seconds / 60, "right") - 1
        lengths += np.bincount(bins, minlength=len(lengths))
        np.add.at(visits_of_each, visitor, 1)
    by_visits = np.bincount(visits_of_each.clip(max=_MANY_VISITS), minlength=_MANY_VISITS + 1)
    return arrivals.reshape(7, 24), lengths, by_visits[1:]


def _places(history: History, days: range, whole: Tally) -> list[PlaceFigures]:
    items = history.places.items
    figures = [
        PlaceFigures(
            place=items[place].name,
            category=items[place].category,
            visitors=round(tally.visitors or 0),
            share=round((tally.visitors or 0) / (whole.visitors or 1), 4),
            stays=round(tally.stays),
            mean_dwell_seconds=round(tally.seconds / tally.stays),
        )
        for place, tally in count(history, days, np.arange(len(items))).items()
    ]
    return sorted(figures, key=lambda place: -place.visitors)


def _flows(history: History, days: range) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the numbers of moves within visits: between places, and between categories."""
    moves = [pl.DataFrame(schema={"origin": pl.Int64, "place": pl.Int64, "len": pl.UInt32})]
    for period in history.periods(days):
        stays = history.stays_of_visits(period)
        stays = stays.filter(pl.col("visit_day").is_between(days.start, days.stop - 1))
        stays = stays.with_columns(origin=pl.col("place").shift())
        is_move = ~starts_run("visitor", "visit_start_us") & starts_run("place")
        moves.append(stays.filter(is_move).group_by("origin", "place").len())
    places, between = history.places, pl.concat(moves)
    category = pl.Series(places.category_of_place)
    categories = between.with_columns(
        category.gather(between[end]).alias(end) for end in ("origin", "place")
    )
    categories = categories.filter(pl.col("origin") != pl.col("place"))
    return between.group_by("origin", "place").sum(), categories.group_by("origin", "place").sum()


def _busiest(moves: pl.DataFrame, names: list[str]) -> list[Flow]:
    busiest = moves.sort("len", "origin", "place", descending=[True, False, False]).head(_MAX_FLOWS)
    return [
        Flow(origin=names[origin], destination=names[place], moves=number)
        for origin, place, number in busiest.rows()
    ]


def _silences(selection: Selection) -> list[Silence]:
    """Return the sensors of each gap, and then the listed ones that were never heard."""
    reader = selection.history.reader
    silences = [
        Silence(
            sensor=sensor,
            since=one.gap.from_,
            back_on=None if one.gap.ongoing else date_of(one.days.stop),
        )
        for one in selection.gaps(selection.days)
        for sensor in one.gap.sensors
    ]
    listed, sent = reader.table.inputs.places.visible.sensors, reader.table.inputs.ingested.sensors
    heard = {key.casefold() for key in sensor_keys([*sent, *access_points(sent)])}
    keys = sensor_keys(access_points(listed))
    return silences + [
        Silence(sensor=name, since=None, back_on=None)
        for name, key, is_hidden in zip(listed, keys, reader.hides_sensors(listed), strict=True)
        if key.casefold() not in heard and not is_hidden
    ]
