"""The tasks that bring the stays table up to date, in the order in which they run.

1. `survey` sums up each device's sightings on the days that a change touched.
2. `link_logins` notes which devices have used which logins, if the logs have any.
3. `compare` sets those sums against the table's, to tell whose stays are stale on which days.
4. `find_stays` finds these stays again.
5. `merge` writes the partitions in which they replace the old ones.
"""

from collections.abc import Sequence

import polars as pl
from celery import shared_task

from footpath.sessionizer.comparison import Comparison, is_on
from footpath.sessionizer.devices import DeviceLists
from footpath.sessionizer.screening import screen
from footpath.sessionizer.staleness import IS_ACTIVE
from footpath.sessionizer.survey import survey_devices, survey_sensors
from footpath.sessionizer.table_rows import find_rows
from footpath.shared.domain.clock import DAY_US, written_range_us
from footpath.shared.domain.logins import LOGIN_LINKS, count_links, replace_links
from footpath.shared.domain.people import read_owners
from footpath.shared.domain.shards import Shard
from footpath.shared.domain.sightings import SIGHTINGS
from footpath.shared.domain.stay_table import (
    DEVICE_DAYS,
    PASSES,
    PERIOD_DAYS,
    SCHEMAS,
    SENSOR_DAYS,
    STAYS,
    SURVEYED_DAYS,
    Section,
)
from footpath.shared.schemas.stay_table import (
    CatchUpSpec,
    CompareOutput,
    DaysRequest,
    LoginsOutput,
    MergeOutput,
    MergeRequest,
    Partition,
    StaleRuns,
    SurveyOutput,
    TableInputs,
)
from footpath.shared.storage.layout import new_key
from footpath.shared.tasks.work import LeasedTask, Work

_ROW_GROUP = 1 << 15
_DEVICES = pl.Schema({"device": pl.UInt64()})


def _read_sightings(
    work: Work, keys: Sequence[str], days: Sequence[int], zone: str, wanted: pl.Expr
) -> pl.DataFrame:
    """Return the wanted sightings that may start on these days."""
    is_near = pl.col("time_us").is_between(*written_range_us(min(days), max(days), zone))
    if max(days) - min(days) >= len(days):
        utc_days = sorted({day + step for day in days for step in (-1, 0, 1)})
        is_near &= (pl.col("time_us") // DAY_US).is_in(utc_days)
    return work.store.read(
        keys, lambda rows: rows.filter(is_near, wanted).drop("upload"), SIGHTINGS
    )


@shared_task(base=LeasedTask, name="sessionizer.survey")
def survey(work: Work) -> SurveyOutput:
    inputs, request = CatchUpSpec(**work.job.spec).inputs, DaysRequest(**work.arguments)
    sightings = _read_sightings(
        work, request.part_keys, request.days, inputs.settings.zone, request.shard.has("device")
    )
    screened = screen(sightings, request.days, inputs)
    devices = survey_devices(screened, inputs) if screened else SURVEYED_DAYS.to_frame()
    sensors = survey_sensors(screened) if screened else SENSOR_DAYS.to_frame()
    work.write("surveyed", devices)
    work.write("sensor_days", sensors)
    by_day = dict(sensors.group_by("day").agg(pl.sum("sightings")).rows())
    return SurveyOutput(
        sightings_by_day=by_day, device_days=devices.height, has_logins=devices["login"].count() > 0
    )


def _login_links(work: Work, key: str | None) -> pl.DataFrame:
    return work.store.read([key] if key else [], schema=LOGIN_LINKS)


@shared_task(base=LeasedTask, name="sessionizer.link_logins")
def link_logins(work: Work) -> LoginsOutput:
    spec = CatchUpSpec(**work.job.spec)
    periods = {day // PERIOD_DAYS for day in spec.surveyed_days}
    table = work.store.scan(spec.old.keys("device_days", periods), DEVICE_DAYS)
    surveyed = work.store.scan(work.shard_keys("surveyed", spec.survey_tasks), SURVEYED_DAYS)
    old, new = count_links(table.filter(is_on(spec.surveyed_days))), count_links(surveyed)
    if old.sort("device", "login").equals(new.sort("device", "login")):
        return LoginsOutput(logins_key=spec.old.logins_key)
    links = replace_links(_login_links(work, spec.old.logins_key), old, new)
    if links.is_empty():
        return LoginsOutput(logins_key=None)
    key = new_key(work.job.venue_id, "table", work.job.id)
    work.store.put_frame(key, links)
    return LoginsOutput(logins_key=key)


def _device_lists(work: Work, inputs: TableInputs, logins_key: str | None) -> DeviceLists:
    keys = [inputs.ignored_devices_key] if inputs.ignored_devices_key else []
    ignored = work.store.read(keys, schema=_DEVICES)["device"]
    listed = read_owners(work.store, inputs.people_key)
    return DeviceLists(listed, ignored, _login_links(work, logins_key))


@shared_task(base=LeasedTask, name="sessionizer.compare")
def compare(work: Work) -> CompareOutput:
    """Find the stale days of one shard of the visitors."""
    spec = CatchUpSpec(**work.job.spec)
    old_lists = lists = _device_lists(work, spec.inputs, spec.logins_key)
    if (spec.inputs.list_keys, spec.logins_key) != (spec.old.inputs.list_keys, spec.old.logins_key):
        old_lists = _device_lists(work, spec.old.inputs, spec.old.logins_key)
    table = work.store.scan(spec.old.keys("device_days"), DEVICE_DAYS)
    surveyed = work.store.scan(work.shard_keys("surveyed", spec.survey_tasks), SURVEYED_DAYS)
    shard = Shard(number=work.shard, of=spec.compare_tasks)
    stale = Comparison(spec, shard, table, surveyed, old_lists, lists).find_stale()

    stale_key = new_key(work.job.venue_id, "stale", work.job.id)
    work.store.put_frame(stale_key, stale.days.sort("day"), _ROW_GROUP)
    replacements = stale.device_days.sort("first_day")
    work.store.put_frame(work.files.shard("device_days", work.shard), replacements, _ROW_GROUP)
    runs = replacements.filter(IS_ACTIVE).group_by("first_day")
    runs_by_day = runs.agg(last_day=pl.max("day"), sightings=pl.col("kept").cast(pl.Int64).sum())
    return CompareOutput(
        runs=[StaleRuns(**row) for row in runs_by_day.iter_rows(named=True)],
        periods=(stale.days["day"] // PERIOD_DAYS).unique().to_list(),
        stale_key=stale_key,
        stale_rows=stale.days.height,
    )


@shared_task(base=LeasedTask, name="sessionizer.find_stays")
def find_stays(work: Work) -> None:
    """Find the stays and passes of the stale runs that start on some days."""
    spec, request = CatchUpSpec(**work.job.spec), DaysRequest(**work.arguments)
    first_day, last_day, zone = request.days[0], request.days[-1], spec.inputs.settings.zone
    is_ours = pl.col("first_day").is_between(first_day, last_day) & request.shard.has("visitor")
    wanted = work.store.read(
        work.shard_keys("device_days", spec.compare_tasks),
        lambda rows: rows.filter(is_ours, IS_ACTIVE).select("device", "login", "day", "visitor"),
    )
    stays, passes = STAYS.to_frame(), PASSES.to_frame()
    if wanted.height:
        # A few runs may go on long after the rest, and only their devices are read that far.
        _, until_us = written_range_us(first_day, last_day, zone)
        lasting = wanted.filter(pl.col("day") > last_day)["device"]
        is_wanted = pl.col("device").is_in(wanted["device"].implode())
        if len(lasting):
            is_wanted &= (pl.col("time_us") <= until_us) | pl.col("device").is_in(lasting.implode())
        days = wanted["day"].unique().to_list()
        sightings = _read_sightings(work, request.part_keys, days, zone, is_wanted)
        if screened := screen(sightings, days, spec.inputs):
            stays, passes = find_rows(screened, wanted, spec.inputs)
    work.write("stays", stays)
    work.write("passes", passes)


@shared_task(base=LeasedTask, name="sessionizer.merge")
def merge(work: Work) -> MergeOutput:
    """Write the partitions of some periods anew."""
    spec, request = CatchUpSpec(**work.job.spec), MergeRequest(**work.arguments)
    period = (pl.col("day") // PERIOD_DAYS).alias("period")
    first_day, last_day = request.periods[0] * PERIOD_DAYS, (request.periods[-1] + 1) * PERIOD_DAYS
    is_ours = pl.col("day").is_between(first_day, last_day - 1)
    stale = work.store.read(request.stale_keys, lambda rows: rows.filter(is_ours))
    writers: dict[Section, int] = {
        "stays": spec.find_tasks,
        "passes": spec.find_tasks,
        "device_days": spec.compare_tasks,
        "sensor_days": spec.survey_tasks,
    }
    partitions = []
    for section, schema in SCHEMAS.items():
        old = work.store.read(spec.old.keys(section, request.periods), schema=schema)
        new = schema.to_frame()
        if keys := work.shard_keys(section, writers[section]):
            new = work.store.read(keys, lambda rows: rows.filter(is_ours)).select(schema.names())
        if section == "sensor_days":
            rows = pl.concat([old.filter(~is_on(spec.surveyed_days)), new])
            rows = rows.group_by("day", "sensor").sum().sort("day", "sensor")
        else:
            # Joining only the rows of stale visitors is much quicker than joining all.
            is_touched = pl.col("visitor").is_in(stale["visitor"].implode())
            untouched_days = old.filter(is_touched).join(stale, ["visitor", "day"], "anti")
            rows = pl.concat([old.filter(~is_touched), untouched_days, new]).sort("visitor")
        for number in rows.select(period.unique())["period"]:
            own = rows.filter(period == number)
            key = new_key(work.job.venue_id, "table", work.job.id)
            work.store.put_frame(key, own, _ROW_GROUP)
            partitions.append(Partition(section=section, period=number, key=key, rows=own.height))
    return MergeOutput(partitions=partitions)
