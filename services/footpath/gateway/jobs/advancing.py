"""Moving one job on to its next stage, or failing it."""

import logging
from typing import Any

import sqlalchemy as sa

from footpath.gateway.jobs.queue import NOT_BEGUN, add_tasks, clean_up_after, end_job
from footpath.gateway.jobs.stages import JobState, NotYet, Plan, Step
from footpath.gateway.venues.records import lock_venue
from footpath.gateway.web.signals import jobs_ended
from footpath.shared.errors import FootpathError, for_users
from footpath.shared.logs import FAULTS
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.work import ACTIVE, MAX_ATTEMPTS, MAX_FAILED_ATTEMPTS, is_outage

log = logging.getLogger(__name__)


def is_still_at(job_id: str, stage: str) -> sa.ColumnElement[bool]:
    return sa.and_(jobs.c.id == job_id, jobs.c.stage == stage, jobs.c.status.in_(ACTIVE))


def advance(state: JobState, plan: Plan, attempt: int) -> None:
    """Begin the next stage of a job whose tasks have all ended.

    An error that was written for users fails the job. Any other is raised, so that the caller tries
    again, until there have been too many attempts.
    """
    failed = sa.select(tasks.c.error).filter_by(job_id=state.job.id, status="failed")
    try:
        if task := state.runtime.database.first(failed.order_by(tasks.c.shard)):
            raise FootpathError(task.error)
        _begin_next_stage(state, plan)
    except NotYet:
        raise
    except FAULTS as error:
        if told := for_users(error):
            _fail(state, plan, str(told))
        elif attempt >= (MAX_ATTEMPTS if is_outage(error) else 2 * MAX_FAILED_ATTEMPTS):
            cause = f"The stage after {state.job.stage!r} kept failing: {type(error).__name__}."
            _fail(state, plan, cause)
        else:
            raise


def _begin_next_stage(state: JobState, plan: Plan) -> None:
    stage, step = plan.stages[-1], None
    for stage in plan.stages_after(state.job.stage):
        if step := stage.begin(state):
            break
    job, step = state.job, step or Step()
    has_ended = stage is plan.stages[-1] and not step.tasks
    values: dict[str, Any] = {"spec": step.spec.model_dump(mode="json")} if step.spec else {}
    if has_ended and not plan.keeps_spec:
        values = {"spec": sa.null()}
    with state.runtime.database.transaction() as connection:
        venue = lock_venue(connection, job.venue_id)
        move = jobs.update().where(is_still_at(job.id, job.stage))
        if not connection.execute(
            move.values(status="running", stage=stage.name, **values)
        ).rowcount:
            return
        if step.commit:
            step.commit(connection, venue)
        add_tasks(connection, job.id, step.tasks)
        if has_ended:
            end_job(connection, job.id, "succeeded")
    if has_ended or job.stage == NOT_BEGUN:
        log.info(
            "%s %s", job.kind, "succeeded" if has_ended else "started", extra={"job_id": job.id}
        )
    _finish_step(state, step, has_ended)


def _fail(state: JobState, plan: Plan, cause: str) -> None:
    job = state.job
    step = plan.on_failure(state, cause) if plan.on_failure else Step()
    with state.runtime.database.transaction() as connection:
        venue = lock_venue(connection, job.venue_id)
        current = sa.select(jobs.c.id).where(is_still_at(job.id, job.stage)).with_for_update()
        if not connection.scalar(current):
            return
        end_job(connection, job.id, "failed", cause)
        if step.commit:
            step.commit(connection, venue)
    log.warning("%s failed: %s", job.kind, cause, extra={"job_id": job.id})
    _finish_step(state, step, has_ended=True)


def _finish_step(state: JobState, step: Step, has_ended: bool) -> None:
    if has_ended:
        clean_up_after(state.runtime, state.job.venue_id, state.job.id)
    if step.after:
        step.after()
    jobs_ended.count += has_ended
