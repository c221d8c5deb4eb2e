"""The venue's figures, from the counts of the sessionizer's shards."""

import datetime as dt
from typing import Any

import numpy as np
import polars as pl

from footpath.gateway.jobs.stages import State
from footpath.shared.domain.places import sensor_keys
from footpath.shared.domain.stays import VISIT_MINUTES
from footpath.shared.schemas.tasks import AnalysisSpec

_MAX_FLOWS = 300
# A sensor fell silent if it is heard on most days, and should have logged this many sightings.
_MISSED_SIGHTINGS, _USUAL_SHARE_OF_DAYS = 30, 0.8


def _date(day: int) -> str:
    return (dt.date(1970, 1, 1) + dt.timedelta(int(day))).isoformat()


def build_figures(state: State) -> dict[str, Any]:
    shards, places = state.store.read(state.shard_keys("figures")), state.spec.places
    counts = shards.group_by("figure", "a", "b").agg(pl.sum("count")).sort("a", "b")

    def rows(figure: str) -> pl.DataFrame:
        return counts.filter(figure=figure).drop("figure")

    def table(figure: str, *shape: int) -> np.ndarray:
        dense, own = np.zeros((*shape, 1)[:2], int), rows(figure)
        dense[own["a"].to_numpy(), own["b"].to_numpy()] = own["count"]
        return dense.reshape(shape)

    visits, visitors, new = (
        dict(rows(f"day_{name}").drop("b").rows()) for name in ("visits", "visitors", "new")
    )
    arrivals, frequency = table("arrivals", 7, 24), table("frequency", 11)[1:]
    seen, stays, seconds = (
        table(f"place_{name}", len(places.items)).tolist()
        for name in ("visitors", "stays", "seconds")
    )
    flows, category = rows("flows"), pl.Series(places.category_of_place)
    between = flows.with_columns(a=category.gather(flows["a"]), b=category.gather(flows["b"]))
    return {
        "by_day": [
            {
                "date": _date(day),
                "visits": visits[day],
                "visitors": n,
                "new": new.get(day, 0),
                "returning": n - new.get(day, 0),
            }
            for day, n in visitors.items()
        ],
        "by_hour": [
            {"hour": hour, "visits": int(arrivals[:, hour].sum()), "visitors": n}
            for hour, n in enumerate(table("hour_visitors", 24).tolist())
        ],
        "visits_by_weekday_and_hour": arrivals.tolist(),
        "dwell": {
            "mean_visit_seconds": round(
                rows("visit_seconds")["count"].sum() / max(int(arrivals.sum()), 1)
            ),
            "from_minutes": list(VISIT_MINUTES),
            "visits": table("visit_lengths", len(VISIT_MINUTES)).tolist(),
        },
        "visitors_by_visits": frequency.tolist(),
        "returning_visitors": int(frequency[1:].sum()),
        "places": [
            {
                "place": places.names[p],
                "category": places.items[p].category,
                "visitors": seen[p],
                "share": round(seen[p] / int(frequency.sum()), 4),
                "stays": stays[p],
                "mean_dwell_seconds": round(seconds[p] / stays[p]),
            }
            for p in sorted(np.flatnonzero(seen).tolist(), key=lambda p: -seen[p])
        ],
        "flows": _flows(flows, places.names),
        "category_flows": _flows(
            between.filter(pl.col("a") != pl.col("b")).group_by("a", "b").sum(), places.categories
        ),
        "silent_sensors": _silences(rows("heard"), state.spec),
    }


def _flows(flows: pl.DataFrame, names: list[str]) -> list[dict[str, Any]]:
    busiest = flows.sort("count", "a", "b", descending=[True, False, False]).head(_MAX_FLOWS)
    return [{"origin": names[a], "destination": names[b], "moves": n} for a, b, n in busiest.rows()]


def _silences(heard: pl.DataFrame, spec: AnalysisSpec) -> list[dict[str, Any]]:
    """Each sensor's longest silence, counted in the days on which the venue logged anything."""
    sensors, found = spec.ingested.sensors, []
    days, which = np.unique(heard["b"].to_numpy(), return_inverse=True)
    logged = np.r_[0, np.bincount(which, heard["count"].to_numpy()).cumsum()]
    is_listed = (spec.all_places.locate(sensors) >= 0) & ~spec.all_places.hides(sensors)
    by_sensor = (
        heard.with_columns(b=which).group_by("a", maintain_order=True).agg("b", pl.sum("count"))
    )
    for sensor, on, total in by_sensor.rows():
        lengths = np.diff([*on, len(days)]) - 1
        first, length = on[lengths.argmax()] + 1, int(lengths.max())
        during = logged[first + length] - logged[first]
        is_regular = len(on) >= _USUAL_SHARE_OF_DAYS * (len(days) - length - on[0])
        if (
            is_listed[sensor]
            and is_regular
            and total * during >= _MISSED_SIGHTINGS * (logged[-1] - during)
        ):
            back = _date(days[first + length]) if first + length < len(days) else None
            found.append({"sensor": sensors[sensor], "since": _date(days[first]), "back_on": back})
    known = {key.casefold() for key in sensor_keys(sensors)}
    listed = spec.places.sensors
    never = (
        sensor
        for sensor, key in zip(listed, sensor_keys(listed), strict=True)
        if key.casefold() not in known
    )
    return found + [{"sensor": sensor, "since": None, "back_on": None} for sensor in never]
