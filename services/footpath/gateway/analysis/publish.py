"""Publishing an analysis: all of its results in one transaction, or none."""

import sqlalchemy as sa

from footpath.gateway.analysis.scoring import forget_changes, may_be_served, read_predictions
from footpath.gateway.jobs.queue import active_jobs, clean_up_after, end_job
from footpath.gateway.jobs.stages import JobState, Step
from footpath.gateway.predictions.records import keep_only, save_predictions
from footpath.gateway.stays.history import forget_blocks
from footpath.gateway.venues.records import update_venue, withheld_results
from footpath.shared.schemas.tasks import TrainingOutput
from footpath.shared.storage.database import Row
from footpath.shared.storage.layout import JobFiles
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.work import ACTIVE

# Publishing more than this takes as much memory as the figures keep.
_MANY_CUSTOMERS = 200_000


def publish(state: JobState) -> Step:
    if state.spec.compare:
        return _record_comparison(state)
    runtime, before, number = state.runtime, state.venue, state.spec.table.inputs.number
    if (before.people or {}).get("customers", 0) > _MANY_CUSTOMERS:
        forget_blocks()
    predictions = read_predictions(state)
    scored_changes: list[str] = []
    outdated_jobs: list[str] = []

    def commit(connection: sa.Connection, venue: Row) -> None:
        served = may_be_served(runtime, connection, venue, predictions)
        keep_only(connection, venue.id, served["customer_id"])
        save_predictions(connection, venue.id, served)
        published = {
            "result_job_id": state.job.id,
            "analysed_input": number,
            "scored_input": number,
        }
        connection.execute(update_venue(venue.id).values(published))
        scored_changes.extend(forget_changes(connection, venue.id, number))
        # A rescoring under way uses the old models. The next takes up its changes.
        outdated_jobs.extend(connection.scalars(active_jobs(venue.id, "rescoring")))
        for job_id in outdated_jobs:
            end_job(connection, job_id, "cancelled")
        _forget_ended_jobs(connection, venue.id)

    def delete_what_was_replaced() -> None:
        state.store.delete(scored_changes)
        if before.result_job_id:
            state.store.delete_folder(JobFiles(before.id, before.result_job_id).results)
        for job_id in outdated_jobs:
            clean_up_after(runtime, before.id, job_id)
        if withheld_results(before):
            runtime.database.forget_deleted()

    return Step(commit=commit, after=delete_what_was_replaced)


def _record_comparison(state: JobState) -> Step:
    (training,) = state.outputs("attribute-classifier.train", TrainingOutput)
    comparison = training.model_dump(mode="json")["comparison"]

    def commit(connection: sa.Connection, _: Row) -> None:
        connection.execute(jobs.update().filter_by(id=state.job.id).values(comparison=comparison))

    return Step(commit=commit, after=lambda: state.store.delete_folder(state.files.results))


def _forget_ended_jobs(connection: sa.Connection, venue_id: str) -> None:
    """Delete what ended jobs were told and found, which may name what is now hidden or erased."""
    ended = sa.select(jobs.c.id).filter_by(venue_id=venue_id)
    ended = ended.where(jobs.c.spec.is_not(None), jobs.c.status.not_in(ACTIVE))
    connection.execute(tasks.update().where(tasks.c.job_id.in_(ended)).values(output=sa.null()))
    connection.execute(jobs.update().where(jobs.c.id.in_(ended)).values(spec=sa.null()))
