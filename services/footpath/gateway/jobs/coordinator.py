"""The loop that moves jobs on. It keeps nothing but the database, so any gateway can run it."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from footpath.gateway.analysis import plan as analysis
from footpath.gateway.analysis import rescoring as refresh
from footpath.gateway.jobs.dispatch import UNFINISHED, dispatch, foremost_tasks
from footpath.gateway.jobs.queue import FIRST_STEP, add_tasks, end_job
from footpath.gateway.jobs.stages import DONE, Next, NotYet, State
from footpath.gateway.sightings import ingest_plan as ingestion
from footpath.gateway.upkeep.chores import CHORES
from footpath.gateway.upkeep.sweep import sweep_venue
from footpath.gateway.venues.records import lock_venue
from footpath.gateway.web.signals import ended, wake
from footpath.shared.errors import FootpathError, for_users
from footpath.shared.logs import FAULTS, log_failure, logging_failure
from footpath.shared.runtime import Runtime
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.work import ACTIVE, MAX_ATTEMPTS, MAX_STRIKES, back_off, is_outage

log = logging.getLogger(__name__)

_PLANS = {"ingest": ingestion.PLAN, "analysis": analysis.PLAN, "refresh": refresh.PLAN}
_ON_FAILURE = {"ingest": ingestion.refuse, "refresh": refresh.give_up}
_HAS_WORK = sa.exists().where(tasks.c.job_id == jobs.c.id, tasks.c.status.in_(UNFINISHED))
_READY = (
    sa.select(jobs.c.id, jobs.c.step)
    .where(jobs.c.status.in_(ACTIVE), ~_HAS_WORK)
    .order_by(jobs.c.id)
)
_SHORTEST_WAIT, _LONGEST_WAIT = 0.002, 0.1
_REST = 4


class Coordinator:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._stopping = threading.Event()
        self._loop = threading.Thread(target=self._run, name="coordinator", daemon=True)
        self._pool = ThreadPoolExecutor(4, "step")
        self._chore_pool = ThreadPoolExecutor(len(CHORES), "chore")
        self._chores_due = dict.fromkeys(CHORES, 0.0)
        self._busy: set[str] = set()
        # For a job whose step could not be taken: (when to try again, failures so far).
        self._held: dict[str, tuple[float, int]] = {}

    def start(self) -> None:
        self._loop.start()

    def stop(self) -> None:
        self._stopping.set()
        wake.set()
        self._loop.join()
        self._pool.shutdown(cancel_futures=True)
        self._chore_pool.shutdown()

    def _run(self) -> None:
        woken_at = 0.0
        while not self._stopping.is_set():
            wake.clear()
            try:
                looking_seconds, has_backlog = self._tick()
            except FAULTS as error:
                log_failure(log, error)
                self._stopping.wait(0.5)
                continue
            # However long the backlog, looking at it leaves time for working it off.
            self._stopping.wait(min(_REST * looking_seconds, _LONGEST_WAIT))
            # Looking again after a twentieth of a step's age adds at most that share to its time.
            # With a backlog there is less hurry, since the queues are full.
            pause = (time.monotonic() - woken_at) / (4 if has_backlog else 20)
            if wake.wait(min(max(pause, _SHORTEST_WAIT), _LONGEST_WAIT)):
                woken_at = time.monotonic()

    def _tick(self) -> tuple[float, bool]:
        """Start what can be started: (seconds to find that out, whether tasks are held back)."""
        began = time.monotonic()
        with self._runtime.database.snapshot() as connection:
            ready, foremost = connection.execute(_READY).all(), foremost_tasks(connection)
        looking_seconds = time.monotonic() - began
        self._held = {job.id: held for job in ready if (held := self._held.get(job.id))}
        for job in ready:
            if job.id not in self._busy and self._held.get(job.id, (0, 0))[0] <= time.monotonic():
                self._busy.add(job.id)
                self._pool.submit(self._advance, job.id, job.step)
        for chore, due in self._chores_due.items():
            if due <= time.monotonic():
                self._chores_due[chore] = math.inf
                self._chore_pool.submit(self._do, chore)
        return looking_seconds, dispatch(self._runtime, foremost)

    def _do(self, chore: Callable[[Runtime], None]) -> None:
        with logging_failure(log, chore=chore.__name__):
            chore(self._runtime)
        self._chores_due[chore] = time.monotonic() + CHORES[chore]

    def _advance(self, job_id: str, step: str) -> None:
        failures = self._held.get(job_id, (0, 0))[1]
        try:
            job = self._runtime.database.first(jobs.select().where(*_still_at(job_id, step)))
            if job:
                self._take_step(State(self._runtime, job), failures + 1)
            self._held.pop(job_id, None)
        except NotYet:
            self._held[job_id] = time.monotonic() + 0.02, failures
        except FAULTS as error:
            log_failure(log, error, job_id=job_id)
            self._held[job_id] = time.monotonic() + back_off(failures), failures + 1
        finally:
            self._busy.discard(job_id)
        if job_id not in self._held:
            wake.set()

    def _take_step(self, state: State, attempt: int) -> None:
        job = state.job
        failed = sa.select(tasks.c.error).where(
            tasks.c.job_id == job.id, tasks.c.status == "failed"
        )
        try:
            if task := self._runtime.database.first(failed.order_by(tasks.c.shard)):
                raise FootpathError(task.error)
            self._commit(state, _PLANS[job.kind][job.step](state))
        except NotYet:
            raise
        except FAULTS as error:
            if told := for_users(error):
                self._fail(state, str(told))
            elif attempt >= (MAX_ATTEMPTS if is_outage(error) else 2 * MAX_STRIKES):
                self._fail(state, f"The step {job.step!r} kept failing: {type(error).__name__}.")
            else:
                raise

    def _commit(self, state: State, following: Next) -> None:
        job = state.job
        with self._runtime.database.transaction() as connection:
            venue = lock_venue(connection, job.venue_id)
            move = jobs.update().where(*_still_at(job.id, job.step))
            move = move.values(status="running", step=following.step, **following.values)
            if not connection.execute(move).rowcount:
                return
            if following.commit:
                following.commit(connection, venue)
            add_tasks(connection, job.id, following.tasks)
            if following.step == DONE:
                end_job(connection, job.id, "succeeded")
        if following.step == DONE:
            ended.count += 1
            self._runtime.store.delete_folder(state.files.work)
        if following.step == DONE or job.step == FIRST_STEP:
            news = "succeeded" if following.step == DONE else "started"
            log.info("%s %s", job.kind, news, extra={"job_id": job.id})
        if following.after:
            following.after()

    def _fail(self, state: State, cause: str) -> None:
        job: Row = state.job
        with self._runtime.database.transaction() as connection:
            lock_venue(connection, job.venue_id)
            current = jobs.select().where(*_still_at(job.id, job.step)).with_for_update()
            if not connection.execute(current).first():
                return
            end_job(connection, job.id, "failed", cause)
            if job.kind in _ON_FAILURE:
                _ON_FAILURE[job.kind](connection, job, cause)
        ended.count += 1
        log.warning("%s failed: %s", job.kind, cause, extra={"job_id": job.id})
        sweep_venue(self._runtime, job.venue_id)
        if job.kind == "ingest":
            self._runtime.database.forget_deleted()


def _still_at(job_id: str, step: str) -> tuple[sa.ColumnElement[bool], ...]:
    return jobs.c.id == job_id, jobs.c.step == step, jobs.c.status.in_(ACTIVE)
