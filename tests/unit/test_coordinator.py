"""The coordinator and the dispatch of tasks, with small plans and a queue that only records."""

import time
from types import SimpleNamespace

import pytest

from footpath.gateway.jobs.advancing import advance
from footpath.gateway.jobs.coordinator import Chore, Coordinator
from footpath.gateway.jobs.dispatch import dispatch, foremost_tasks
from footpath.gateway.jobs.queue import UpdateRequest, add_job, add_tasks
from footpath.gateway.jobs.stages import JobState, NewTask, NotYet, Plan, Stage, Step
from footpath.gateway.venues.records import create_venue, find_venue
from footpath.gateway.web.signals import coordinator_woken
from footpath.shared.errors import InputError
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.work import MAX_FAILED_ATTEMPTS
from tests.support.in_process import open_runtime
from tests.support.servers import wait_until


@pytest.fixture
def runtime(tmp_path):
    runtime = open_runtime(tmp_path)
    runtime.sent = []
    runtime.celery = SimpleNamespace(send_task=lambda name, *_, **__: runtime.sent.append(name))
    return runtime


def new_job(runtime, venue="larch", task_names=()):
    create_venue(runtime.database, venue)
    venue_id = find_venue(runtime.database, venue).id
    with runtime.database.transaction() as connection:
        job_id = add_job(connection, venue_id, "test", UpdateRequest(last_input=0))
        add_tasks(connection, job_id, [NewTask(name, n) for n, name in enumerate(task_names)])
    return job_id


def row_of(runtime, job_id):
    return runtime.database.first(jobs.select().filter_by(id=job_id))


def plan_of(*beginnings, on_failure=None):
    return Plan(
        "test",
        [Stage(f"stage {n}", begin) for n, begin in enumerate(beginnings)],
        on_failure=on_failure,
    )


def advance_once(runtime, job_id, plan, attempt=1):
    advance(JobState(runtime, row_of(runtime, job_id)), plan, attempt)
    return row_of(runtime, job_id)


def raising(error):
    def begin(*_):
        raise error

    return begin


def test_a_stage_with_nothing_to_do_is_passed_over_and_the_last_ends_the_job(runtime):
    job_id = new_job(runtime)
    plan = plan_of(lambda _: None, lambda _: Step([NewTask("ingest.read")]), lambda _: None)
    job = advance_once(runtime, job_id, plan)
    assert (job.status, job.stage) == ("running", "stage 1")
    assert advance_once(runtime, job_id, plan).status == "succeeded"


def test_of_two_gateways_that_prepare_one_stage_only_the_first_commits(runtime):
    job, commits = row_of(runtime, new_job(runtime)), []
    step = Step([NewTask("ingest.read")], commit=lambda *_: commits.append(1))
    for _ in range(2):
        advance(JobState(runtime, job), plan_of(lambda _: step), 1)
    assert (len(commits), len(runtime.database.all(tasks.select()))) == (1, 1)


def test_a_commit_that_must_wait_leaves_the_job_where_it_was(runtime):
    job_id = new_job(runtime)
    with pytest.raises(NotYet):
        advance_once(runtime, job_id, plan_of(lambda _: Step(commit=raising(NotYet()))))
    assert row_of(runtime, job_id).status == "queued"


def test_bad_input_fails_a_job_at_once_and_a_fault_only_after_many_tries(runtime):
    causes = []

    def on_failure(_, cause):
        return Step(after=lambda: causes.append(cause))

    refusing = plan_of(raising(InputError("No zone.")), on_failure=on_failure)
    assert advance_once(runtime, new_job(runtime), refusing).error == "No zone."
    assert causes == ["No zone."]

    job_id, faulty = new_job(runtime), plan_of(raising(KeyError("a device id")))
    with pytest.raises(KeyError):
        advance_once(runtime, job_id, faulty)
    assert advance_once(runtime, job_id, faulty, attempt=99).error.endswith("failing: KeyError.")


def test_the_loop_waits_for_tasks_and_tries_a_stage_again(runtime):
    tries = []

    def flaky(_):
        tries.append(1)
        if len(tries) < 3:
            raise [NotYet(), OSError()][len(tries) - 1]

    plan, job_id = plan_of(lambda _: Step([NewTask("ingest.read")]), flaky), new_job(runtime)
    (coordinator := Coordinator(runtime, [plan], [])).start()
    try:
        wait_until(lambda: runtime.sent, 20)
        time.sleep(0.3)
        assert not tries
        runtime.database.write(tasks.update().values(status="done"))
        wait_until(lambda: row_of(runtime, job_id).status == "succeeded", 20)
    finally:
        coordinator.stop()
    assert (len(tries), runtime.sent) == (3, ["ingest.read"])


def test_only_an_eager_chore_runs_again_when_the_coordinator_is_woken(runtime):
    eager, timed = [], []
    chores = [Chore(lambda _: eager.append(1), 999, True), Chore(lambda _: timed.append(1), 999)]
    (coordinator := Coordinator(runtime, [], chores)).start()
    try:
        wait_until(lambda: eager and timed, 20)
        runs = len(eager)
        coordinator_woken.set()
        wait_until(lambda: len(eager) > runs, 20)
    finally:
        coordinator.stop()
    assert timed == [1]


def dispatch_once(runtime):
    with runtime.database.snapshot() as connection:
        foremost = foremost_tasks(connection)
    return dispatch(runtime, foremost)


def test_a_large_job_queues_only_a_few_tasks_ahead_of_another_venues(runtime):
    new_job(runtime, "large", ["ingest.large"] * 50)
    new_job(runtime, "small", ["ingest.small"])
    assert dispatch_once(runtime)
    dispatch_once(runtime)
    assert sorted(runtime.sent) == ["ingest.large", "ingest.large", "ingest.small"]

    runtime.database.write(tasks.update().filter_by(status="queued").values(status="running"))
    dispatch_once(runtime)
    assert runtime.sent[3:] == ["ingest.large"] * 4


def test_a_lost_message_is_sent_again_when_it_is_overdue(runtime):
    new_job(runtime, task_names=["ingest.read"])
    dispatch_once(runtime)
    runtime.database.write(tasks.update().values(due_at=0))
    dispatch_once(runtime)
    assert runtime.sent == ["ingest.read"] * 2
    assert runtime.database.first(tasks.select()).failed_attempts == 0


def test_a_task_whose_lease_keeps_running_out_fails_its_job(runtime):
    job_id, statuses = new_job(runtime, task_names=["ingest.read"]), []
    for _ in range(MAX_FAILED_ATTEMPTS):
        runtime.database.write(tasks.update().values(status="running", due_at=0))
        dispatch_once(runtime)
        statuses.append(runtime.database.first(tasks.select()).status)
    assert statuses == ["pending"] * (MAX_FAILED_ATTEMPTS - 1) + ["failed"]
    assert "its worker died" in advance_once(runtime, job_id, plan_of(lambda _: None)).error
