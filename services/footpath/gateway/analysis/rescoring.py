"""The plan of a refresh: the customers whom new data concerns, scored with the stored models.

It reads their packed stays and the sightings since the last analysis that lie near the new ones
in time, so its cost does not grow with the venue's history.
"""

import math
from itertools import accumulate

import polars as pl
import sqlalchemy as sa

from footpath.gateway.analysis.publish import may_be_served, scored
from footpath.gateway.jobs.isolation import isolated
from footpath.gateway.jobs.queue import FIRST_STEP, add_job
from footpath.gateway.jobs.stages import DONE, Next, NotYet, Plan, State
from footpath.gateway.people.records import attributes_in_use, people_of
from footpath.gateway.predictions.records import histories_of, save_answers
from footpath.gateway.venues.records import lock_venue, settings_of, this
from footpath.gateway.web.signals import wake
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.sightings import LAST_SECOND, check_readable, read_sightings
from footpath.shared.domain.stays import DAY_US, MINUTE_US, SECOND_US, STATED
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.tasks import AnalysisSpec, IngestSummary
from footpath.shared.storage.database import Row, new_id
from footpath.shared.storage.layout import JobFiles
from footpath.shared.storage.tables import jobs, parts, uploads, venues
from footpath.shared.tasks.work import ACTIVE

_CUSTOMERS_A_SHARD = 100_000
# An analysis that has yet to start will take the new data in.
_COVERED = sa.exists().where(
    jobs.c.venue_id == venues.c.id,
    jobs.c.status.in_(ACTIVE),
    (jobs.c.kind == "refresh") | ((jobs.c.kind == "analysis") & (jobs.c.status == "queued")),
)
_BEHIND = sa.select(venues.c.id).where(
    venues.c.result_job_id.is_not(None), venues.c.last_part > venues.c.scored_part, ~_COVERED
)


def start_refreshes(runtime: Runtime) -> None:
    for (venue_id,) in runtime.database.all(_BEHIND):
        with isolated("refresh", venue_id), runtime.database.transaction() as connection:
            lock_venue(connection, venue_id)
            if connection.execute(_BEHIND.where(venues.c.id == venue_id)).first():
                add_job(connection, venue_id, "refresh", {})
        wake.set()


def _start(state: State) -> Next:
    runtime, venue = state.runtime, state.venue
    (base,) = runtime.database.all(jobs.select().filter_by(id=venue.result_job_id))
    if not base.spec:
        # Newer results have just been published.
        raise NotYet
    spec = AnalysisSpec(**base.spec)
    since = (
        uploads.select()
        .filter_by(venue_id=venue.id, status="ingested")
        .where(uploads.c.id > base.id)
    )
    for upload in runtime.database.all(since.order_by(uploads.c.id.desc()).limit(100)):
        check_readable(IngestSummary(**upload.summary), spec.settings)

    spec.settings.consent = settings_of(venue).consent
    spec.last_part = _last_to_take(runtime, venue)
    new = parts.c.number.between(venue.scored_part + 1, spec.last_part)
    heard = read_sightings(runtime, venue.id, pl.lit(True), new)
    concerned = _concerned(state, spec, heard["device"].unique())
    if concerned.is_empty():
        return _finish(state, spec, None)

    # A local time may be a day from its instant, and a zone's exit a day from its entry.
    reach = round(max(spec.settings.visit_gap_minutes, spec.settings.stay_gap_minutes) * MINUTE_US)
    reach += DAY_US * bool(heard["time_is_local"].any() or heard["trigger"].is_not_null().any())
    first, last = heard.select(first=pl.min("time_us"), last=pl.max("time_us")).row(0)
    if concerned["changed"].any():
        spec.window_us = (0, LAST_SECOND * SECOND_US)
    else:
        spec.window_us = (first - reach, last + reach)
    spec.first_part, spec.previous_job_id = venue.analysed_part + 1, venue.result_job_id
    spec.shards = math.ceil(concerned.height / _CUSTOMERS_A_SHARD)
    spec.people_key = f"{state.files.work}/people-{new_id()}"
    runtime.store.put_frame(
        spec.people_key, concerned.with_columns(home=pl.col("visitor") % spec.shards)
    )
    state.spec = spec
    return Next("habits", state.on_each_shard("sessionizer.refresh"), {"spec": spec.model_dump()})


def _last_to_take(runtime: Runtime, venue: Row) -> int:
    """A shard's worth of the new parts. The rest wait for the next refresh."""
    query = parts.select().filter_by(venue_id=venue.id, kind="sightings").order_by(parts.c.number)
    new = runtime.database.all(
        query.where(parts.c.number.between(venue.scored_part + 1, venue.last_part))
    )
    totals = accumulate(part.rows for part in new)
    return next(
        (p.number for p in new if next(totals) >= runtime.settings.shard_sightings), venue.last_part
    )


def _concerned(state: State, spec: AnalysisSpec, devices: pl.Series) -> pl.DataFrame:
    """Rows of people, with their `history`. Those not `enrolled` go by their pseudonym.

    A row that `changed` may bring a device whose sightings were a stranger's until now.
    """
    store, venue = state.store, state.venue
    base, people = JobFiles(venue.id, venue.result_job_id), people_of(state.runtime, venue)
    people = people.with_columns(changed=pl.col("since") > venue.scored_part, enrolled=True)
    touched = people.filter(pl.col("device").is_in(devices.implode()) | pl.col("changed"))
    visitors = touched.select("visitor").collect()["visitor"]
    rows = people.filter(pl.col("visitor").is_in(visitors.implode())).collect()
    if spec.settings.consent == "everyone":
        ignored = store.read([base.result("ignored", shard) for shard in range(spec.shards)])
        known = pl.concat([rows["device"].drop_nulls(), ignored["device"]])
        others = devices.filter(~devices.is_in(known.implode()))
        strangers = pl.DataFrame(
            {"device": others, "visitor": others, "customer_id": as_text(others)}
        )
        rows = pl.concat(
            [rows, strangers.with_columns(enrolled=False, changed=False)], how="diagonal"
        )
    modelled = list(store.get_model(base.model("attributes"))[0])
    added = sorted(attributes_in_use(rows, settings_of(venue).attributes) - set(modelled))
    stated = [STATED + name for name in modelled + added]
    rows = rows.with_columns(
        pl.lit(None, pl.String).alias(name) for name in stated if name not in rows
    )
    ids = rows["customer_id"].unique().to_list()
    histories = histories_of(state.runtime.database, venue.id, ids)
    rows = rows.select("device", "visitor", "customer_id", "enrolled", "changed", *stated)
    return rows.join(histories, "customer_id", "left")


def _habits(state: State) -> Next:
    return Next("score", state.on_each_shard("tensor-factorization.apply", "path-gender.apply"))


def _score(state: State) -> Next:
    return Next("publish", state.on_each_shard("attribute-classifier.score"))


def _finish(state: State, spec: AnalysisSpec, answers: pl.DataFrame | None) -> Next:
    def commit(connection: sa.Connection, venue: Row) -> None:
        # If newer results were published meanwhile, this data is taken up again for them.
        if venue.result_job_id == spec.model_job_id:
            if answers is not None:
                save_answers(
                    connection, venue.id, may_be_served(state.runtime, connection, venue, answers)
                )
            connection.execute(this(venue.id).values(scored_part=spec.last_part))

    return Next(DONE, commit=commit)


def give_up(connection: sa.Connection, job: Row, _: str) -> None:
    """Leave the data for the next analysis, which will say what is wrong with it."""
    newer = sa.exists().where(
        jobs.c.id == venues.c.result_job_id, jobs.c.finished_at > job.created_at
    )
    connection.execute(this(job.venue_id).where(~newer).values(scored_part=venues.c.last_part))


PLAN: Plan = {
    FIRST_STEP: _start,
    "habits": _habits,
    "score": _score,
    "publish": lambda state: _finish(state, state.spec, scored(state)),
}
