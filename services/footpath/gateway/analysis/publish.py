"""Publishing an analysis: all of its results in one transaction, or none."""

import polars as pl
import sqlalchemy as sa

from footpath.gateway.analysis.report import build_report
from footpath.gateway.jobs.stages import DONE, Next, State
from footpath.gateway.people.records import people_of
from footpath.gateway.predictions.records import keep_only, save_answers
from footpath.gateway.sightings.purges import erased_people, scrub
from footpath.gateway.upkeep.sweep import sweep_venue
from footpath.gateway.venues.records import settings_of, this, withheld_results
from footpath.shared.runtime import Runtime
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs, parts, tasks
from footpath.shared.tasks.work import ACTIVE


def publish(state: State) -> Next:
    store = state.store
    replaced: list[str] = []
    was_withheld = bool(withheld_results(state.venue))
    store.put_json(state.files.report, build_report(state))
    answers, stays = scored(state), state.outputs("sessionizer.find_stays")

    def commit(connection: sa.Connection, venue: Row) -> None:
        kept = may_be_served(state.runtime, connection, venue, answers)
        keep_only(connection, venue.id, kept["customer_id"])
        save_answers(connection, venue.id, kept)
        mine = {"venue_id": venue.id, "kind": "stays"}
        replaced.extend(connection.scalars(parts.delete().filter_by(**mine).returning(parts.c.key)))
        for shard, output in enumerate(stays):
            if output["part"]:
                connection.execute(parts.insert().values(number=shard, **mine, **output["part"]))
        read = dict.fromkeys(("analysed_part", "scored_part"), state.spec.last_part)
        connection.execute(this(venue.id).values(result_job_id=state.job.id, **read))
        _forget_earlier_jobs(connection, state.job)

    def tidy() -> None:
        # A part that an erasure rewrote belongs to no job, so the sweep would spare it a while.
        store.delete(replaced)
        scrub(state.runtime, state.job.venue_id)
        sweep_venue(state.runtime, state.job.venue_id)
        if was_withheld:
            state.runtime.database.forget_deleted()

    return Next(DONE, commit=commit, after=tidy)


def _forget_earlier_jobs(connection: sa.Connection, job: Row) -> None:
    """Delete what ended jobs were told and found, which may name what is now hidden or erased."""
    ended = sa.select(jobs.c.id).filter_by(venue_id=job.venue_id)
    ended = ended.where(jobs.c.spec.is_not(None), jobs.c.status.not_in(ACTIVE))
    connection.execute(tasks.update().where(tasks.c.job_id.in_(ended)).values(output=sa.null()))
    connection.execute(jobs.update().where(jobs.c.id.in_(ended)).values(spec=sa.null()))


def scored(state: State) -> pl.DataFrame:
    return state.store.read(state.shard_keys("answers")).sort("customer_id")


def may_be_served(
    runtime: Runtime, connection: sa.Connection, venue: Row, answers: pl.DataFrame
) -> pl.DataFrame:
    """People may have been erased, listed or unlisted, or consent changed, while the job ran."""
    visitor = pl.col("visitor")
    concerned = pl.any_horizontal(pl.col("visitor", "device").is_in(answers["visitor"].implode()))
    listed = people_of(runtime, venue).select("visitor", "device").filter(concerned).collect()
    allowed = visitor.is_in(listed["visitor"].implode())
    if settings_of(venue).consent == "everyone":
        allowed |= ~pl.col("enrolled") & ~visitor.is_in(listed["device"].implode())
    return answers.filter(allowed, ~visitor.is_in(erased_people(connection, venue.id).implode()))
