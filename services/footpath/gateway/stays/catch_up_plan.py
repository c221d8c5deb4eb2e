"""The plan of a catch-up: the one way in which the stays table changes.

A venue runs one at a time, so nothing else replaces its parts or its partitions meanwhile. A first
load is a catch-up in which every day is new.
"""

import math
from collections.abc import Mapping

import numpy as np
import sqlalchemy as sa

from footpath.gateway.jobs.batches import in_batches
from footpath.gateway.jobs.queue import active_jobs
from footpath.gateway.jobs.stages import JobState, NewTask, NotYet, Plan, Stage, Step
from footpath.gateway.predictions.analyses import request_privacy_rerun
from footpath.gateway.sightings.parts import PartIndex, spans_of_parts
from footpath.gateway.sightings.rewrites import plan_rewrites, replace_parts, retention_cutoff_us
from footpath.gateway.sightings.tables import parts
from footpath.gateway.stays.daily_totals import with_totals_until
from footpath.gateway.stays.days import find_stray_days, sightings_by_day
from footpath.gateway.stays.history import history_of
from footpath.gateway.stays.inputs import current_inputs, find_problem, rereads_every_day
from footpath.gateway.stays.query import StayReader
from footpath.gateway.stays.state import load_table, save_table
from footpath.gateway.stays.tables import purged_spans, stay_changes
from footpath.gateway.venues.pins import delete_unused, pin
from footpath.gateway.venues.records import read_venue, update_venue
from footpath.shared.domain.clock import days_of, today
from footpath.shared.domain.shards import Shard
from footpath.shared.domain.stay_table import PERIOD_DAYS
from footpath.shared.schemas.sightings import RewriteOutput, Span
from footpath.shared.schemas.stay_table import (
    CatchUpSpec,
    CompareOutput,
    DaysRequest,
    LoginsOutput,
    MergeOutput,
    MergeRequest,
    StayTable,
    SurveyOutput,
)
from footpath.shared.storage.database import Row
from footpath.shared.storage.layout import new_key

# A device-day takes as much memory as this many sightings.
_DEVICE_DAY_WEIGHT = 3


def _rewrite_parts(state: JobState) -> Step:
    """Fix the inputs, and have purged sightings deleted and small parts merged."""
    runtime = state.runtime
    with runtime.database.snapshot() as connection:
        venue = read_venue(connection, state.job.venue_id)
        inputs = current_inputs(runtime, connection, venue)
        spec = CatchUpSpec(
            old=load_table(connection, venue.id), inputs=inputs, last_purge=venue.last_purge
        )
        requests = plan_rewrites(connection, venue, runtime.settings.shard_sightings)
    # Without a rewrite nothing expires. The totals are fixed before the first that does.
    cutoff_us = requests[0].purge.before_us if requests else 0
    spec.totals_key = _keep_daily_totals(state, spec.old, cutoff_us) or spec.old.totals_key

    def commit(connection: sa.Connection, now: Row) -> None:
        if (now.people_key, now.ignored_devices_key) != (
            venue.people_key,
            venue.ignored_devices_key,
        ):
            raise NotYet
        pin(connection, venue.id, state.job.id, inputs.list_keys)
        if now.last_input == inputs.number:
            connection.execute(update_venue(venue.id).values(catch_up_by=None))

    return Step([NewTask("ingest.rewrite", *one) for one in enumerate(requests)], spec, commit)


def _keep_daily_totals(state: JobState, table: StayTable, cutoff_us: int) -> str | None:
    """Store the totals with those of the days that are about to expire, and return their key."""
    (last_day,) = days_of(np.array([cutoff_us - 1]), table.inputs.settings.zone).tolist()
    if not cutoff_us or min(table.sightings_by_day, default=math.inf) > last_day:
        return None
    history = history_of(StayReader.open(state.runtime, state.job.venue_id))
    if (totals := with_totals_until(history, last_day)) is None:
        return None
    key = new_key(state.job.venue_id, "table", state.job.id)
    state.store.put_frame(key, totals)
    return key


def _replace_parts(state: JobState) -> Step | None:
    spec, outputs = _spec(state), state.outputs("ingest.rewrite", RewriteOutput)
    if not outputs:
        return None
    groups = [group for output in outputs for group in output.groups]

    def commit(connection: sa.Connection, venue: Row) -> None:
        for group in groups:
            number = replace_parts(connection, venue.id, group, spec.last_purge)
            rows = [
                {"venue_id": venue.id, "first_us": s.first_us, "last_us": s.last_us}
                for s in group.purged
            ]
            if rows:
                connection.execute(purged_spans.insert(), rows)
                has_expired = group.purged[0].first_us < retention_cutoff_us(venue)
                if has_expired and number <= venue.analysed_input:
                    request_privacy_rerun(connection, venue)
        checked = (
            parts.update()
            .filter_by(venue_id=venue.id)
            .where(parts.c.number <= spec.inputs.number, parts.c.clean_to < spec.last_purge)
        )
        connection.execute(checked.values(clean_to=spec.last_purge))

    old_keys = [key for group in groups for key in group.old_keys]
    return Step(commit=commit, after=lambda: state.store.delete(old_keys))


def _survey(state: JobState) -> Step | None:
    """Have the days that the change touches summed up anew."""
    spec, database = _spec(state), state.runtime.database
    is_everything = rereads_every_day(spec.old.inputs, spec.inputs)
    is_new = parts.c.number.between(
        0 if is_everything else spec.old.inputs.number + 1, spec.inputs.number
    )
    new = database.all(
        sa.select(parts.c.spans).filter_by(venue_id=state.job.venue_id).where(is_new)
    )
    purged = database.all(purged_spans.select().filter_by(venue_id=state.job.venue_id))
    spans = spans_of_parts(new) + [Span(one.first_us, one.last_us, 0) for one in purged]
    days = set(sightings_by_day(spans, spec.inputs.settings.zone))
    spec.surveyed_days = sorted(days.union(spec.old.sightings_by_day) if is_everything else days)
    if not spec.surveyed_days:
        return None
    index = PartIndex(state.runtime, state.job.venue_id, spec.inputs.number, spec.surveyed_days)
    estimates = sightings_by_day(spans_of_parts(index.parts), spec.inputs.settings.zone)
    sizes = {day: estimates.get(day, 0) for day in spec.surveyed_days}
    tasks = _tasks_by_days(state, "sessionizer.survey", index, sizes, {})
    spec.survey_tasks = len(tasks)
    return Step(tasks, spec)


def _link_logins(state: JobState) -> Step | None:
    surveys = state.outputs("sessionizer.survey", SurveyOutput)
    has_logins = _spec(state).old.logins_key or any(survey.has_logins for survey in surveys)
    return Step([NewTask("sessionizer.link_logins")]) if surveys and has_logins else None


def _compare(state: JobState) -> Step:
    """Have the stale days found. With no day surveyed, owners or dates may still have changed."""
    spec, surveys = _spec(state), state.outputs("sessionizer.survey", SurveyOutput)
    surveyed = set(spec.surveyed_days)
    counts = {day: n for day, n in spec.old.sightings_by_day.items() if day not in surveyed}
    for day, count in (item for survey in surveys for item in survey.sightings_by_day.items()):
        counts[day] = counts.get(day, 0) + count
    spec.sightings_by_day = counts
    spec.stray_days = find_stray_days(counts, today(spec.inputs.settings.zone))
    linked = state.outputs("sessionizer.link_logins", LoginsOutput)
    spec.logins_key = linked[0].logins_key if linked else spec.old.logins_key
    rejudges = (
        spec.inputs.list_keys != spec.old.inputs.list_keys or spec.stray_days != spec.old.stray_days
    )
    rows = sum(survey.device_days for survey in surveys) + rejudges * spec.old.rows("device_days")
    if surveys or rows:
        spec.compare_tasks = max(math.ceil(rows * _DEVICE_DAY_WEIGHT / _limit(state)), 1)
    return Step(
        [NewTask("sessionizer.compare", shard) for shard in range(spec.compare_tasks)], spec
    )


def _find_stays(state: JobState) -> Step | None:
    spec = _spec(state)
    sizes: dict[int, float] = {}
    last_days: dict[int, int] = {}
    for runs in (
        one for out in state.outputs("sessionizer.compare", CompareOutput) for one in out.runs
    ):
        sizes[runs.first_day] = sizes.get(runs.first_day, 0) + runs.sightings
        last_days[runs.first_day] = max(last_days.get(runs.first_day, 0), runs.last_day)
    if not sizes:
        return None
    index = PartIndex(
        state.runtime, state.job.venue_id, spec.inputs.number, [*sizes, *last_days.values()]
    )
    tasks = _tasks_by_days(state, "sessionizer.find_stays", index, sizes, last_days)
    spec.find_tasks = len(tasks)
    return Step(tasks, spec)


def _merge(state: JobState) -> Step | None:
    spec, compared = _spec(state), state.outputs("sessionizer.compare", CompareOutput)
    sizes = dict.fromkeys(_changed_periods(spec, compared), 0)
    for day, count in spec.sightings_by_day.items():
        if day // PERIOD_DAYS in sizes:
            sizes[day // PERIOD_DAYS] += count
    stale_keys = [output.stale_key for output in compared]
    tasks = [
        NewTask("sessionizer.merge", number, MergeRequest(periods=periods, stale_keys=stale_keys))
        for number, periods in enumerate(
            in_batches(sorted(sizes), sizes.__getitem__, 4 * _limit(state))
        )
    ]
    return Step(tasks) if tasks else None


def _commit_table(state: JobState) -> Step:
    spec, compared = _spec(state), state.outputs("sessionizer.compare", CompareOutput)
    replaced_periods = _changed_periods(spec, compared)
    kept = [
        partition for partition in spec.old.partitions if partition.period not in replaced_periods
    ]
    new = [one for out in state.outputs("sessionizer.merge", MergeOutput) for one in out.partitions]
    table = StayTable(
        inputs=spec.inputs,
        partitions=kept + new,
        sightings_by_day=spec.sightings_by_day,
        stray_days=spec.stray_days,
        logins_key=spec.logins_key,
        totals_key=spec.totals_key,
    )
    problem, unused = find_problem(spec.inputs), []

    def commit(connection: sa.Connection, venue: Row) -> None:
        unused.extend(save_table(connection, venue.id, table))
        connection.execute(update_venue(venue.id).values(problem=problem))
        connection.execute(purged_spans.delete().filter_by(venue_id=venue.id))
        has_models = venue.result_job_id or connection.scalar(active_jobs(venue.id, "analysis"))
        for output in compared:
            if has_models and output.stale_rows:
                row = {
                    "key": output.stale_key,
                    "number": spec.inputs.number,
                    "rows": output.stale_rows,
                }
                connection.execute(stay_changes.insert().values(venue_id=venue.id, **row))
            else:
                unused.append(output.stale_key)

    return Step(
        commit=commit, after=lambda: delete_unused(state.runtime, state.job.venue_id, unused)
    )


CATCH_UP = Plan(
    "catch-up",
    [
        Stage("rewrite parts", _rewrite_parts, ["ingest"]),
        Stage("replace parts", _replace_parts),
        Stage("survey", _survey, ["sessionizer"]),
        Stage("link logins", _link_logins, ["sessionizer"]),
        Stage("compare", _compare, ["sessionizer"]),
        Stage("find stays", _find_stays, ["sessionizer"]),
        Stage("merge", _merge, ["sessionizer"]),
        Stage("commit", _commit_table),
    ],
)


def _spec(state: JobState) -> CatchUpSpec:
    return CatchUpSpec.model_validate(state.job.spec)


def _limit(state: JobState) -> int:
    return state.runtime.settings.shard_sightings


def _changed_periods(spec: CatchUpSpec, compared: list[CompareOutput]) -> set[int]:
    surveyed = {day // PERIOD_DAYS for day in spec.surveyed_days}
    return surveyed.union(*(output.periods for output in compared))


def _tasks_by_days(
    state: JobState,
    name: str,
    index: PartIndex,
    sizes: Mapping[int, float],
    last_days: Mapping[int, int],
) -> list[NewTask]:
    """Divide days among tasks by their numbers of sightings. A busy day is cut into shards.

    The task of a day in `last_days` also reads on to the day given there.
    """
    zone, requests = _spec(state).inputs.settings.zone, []
    for days in in_batches(sorted(sizes), sizes.__getitem__, _limit(state)):
        read = {one for day in days for one in range(day, last_days.get(day, day) + 1)}
        keys = index.keys_for(read, zone)
        shards = max(math.ceil(sum(sizes[day] for day in days) / _limit(state)), 1)
        requests += [
            DaysRequest(days=days, shard=Shard(number=number, of=shards), part_keys=keys)
            for number in range(shards)
        ]
    return [NewTask(name, *request) for request in enumerate(requests)]
