"""Measuring whether those contacted came back more often than the control group."""

import datetime as dt
import math
from zoneinfo import ZoneInfo

import polars as pl

from footpath.gateway.audiences.members import members
from footpath.gateway.audiences.saved import find_audience, salt_of
from footpath.gateway.predictions.published import reading_results
from footpath.gateway.stays.query import StayReader
from footpath.gateway.venues.records import settings_of
from footpath.shared.domain.clock import DAY_US, SECOND_US
from footpath.shared.domain.labels import SMALLEST_GROUP
from footpath.shared.errors import ConflictError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.audiences import AudienceRule, Group, Uplift
from footpath.shared.storage.database import Row

_Z = 1.959964


def measure_uplift(runtime: Runtime, venue: Row, name: str, since: dt.date) -> Uplift:
    """Compare the members exported by that day or, if there was no export, the members then.

    Today's members would not do: coming back can itself make someone a member.
    """
    saved = find_audience(runtime.database, venue, name)
    rule = AudienceRule(**saved.rule)
    if not rule.control_share:
        raise ConflictError("This audience has no control group. Save it with a control_share.")
    with reading_results(runtime, venue.id, "predictions") as published:
        midnight = dt.datetime.combine(since, dt.time(), ZoneInfo(settings_of(venue).zone))
        since_us = int(midnight.timestamp()) * SECOND_US
        cohort = saved.cohort and pl.read_parquet(saved.cohort).filter(
            pl.col("exported_us") < since_us + DAY_US
        )
        was_exported = cohort is not None and cohort.height > 0
        found = members(
            published, AudienceRule() if was_exported else rule, salt_of(venue, name), since_us
        )
        people = pl.concat(frame.select("customer_id", "control") for frame in found)
        stays = StayReader(runtime, published.connection, venue.id)
    came_back = stays.customers_with(pl.col("start_us") >= since_us, since_us)
    people = people.with_columns(returned=pl.col("customer_id").is_in(came_back.implode()))
    if was_exported:
        hashes = runtime.pseudonyms(venue.id).customers(people["customer_id"])
        people = people.select("returned", customer_id=hashes).join(cohort, "customer_id")
    return compare(since, *(people.filter(control=side)["returned"] for side in (False, True)))


def _wilson(rate: float, size: int) -> tuple[float, float]:
    """Return how far Wilson's interval reaches below the rate, and above it."""
    centre = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    reach = _Z * math.sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return rate - (centre - reach), centre + reach - rate


def compare(since: dt.date, contacted: pl.Series, control: pl.Series) -> Uplift:
    groups = [
        Group(size=len(side), returned=int(side.sum()), rate=round(side.sum() / len(side), 4))
        if len(side) >= SMALLEST_GROUP
        else Group(size=len(side), returned=None, rate=None)
        for side in (contacted, control)
    ]
    difference, interval, verdict = None, None, f"Each group needs {SMALLEST_GROUP} people or more."
    if groups[0].rate is not None and groups[1].rate is not None:
        (below, above), (control_below, control_above) = (
            _wilson(group.rate or 0, group.size) for group in groups
        )
        difference = round(groups[0].rate - groups[1].rate, 4)
        interval = (
            round(difference - math.hypot(below, control_above), 4),
            round(difference + math.hypot(above, control_below), 4),
        )
        verdict = f"Those contacted came back {'more' if difference > 0 else 'less'} often."
        if interval[0] <= 0 <= interval[1]:
            verdict = "The difference could be chance."
    return Uplift(
        since=since,
        contacted=groups[0],
        control=groups[1],
        difference=difference,
        interval=interval,
        verdict=verdict,
    )
