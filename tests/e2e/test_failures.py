import os
import resource
import signal
import sys
import time

import pytest

from footpath.client import ApiError
from footpath.shared.tables import tasks
from tests import chaos
from tests.support.deployment import Deployment, environment
from tests.support.servers import Process, Redis, wait_until
from tests.support.venues import analyse, load, log_of, outcome

# A real sessionizer, but for two seeds: one kills it, and one makes it slow.
TRICKY_WORKER = """
import os, time
from footpath.cli.main import main
from footpath.sessionizer import tasks
real = tasks.find_sessions
def tricky(sightings, people, spec):
    os._exit(9) if spec.settings.seed == 666 else time.sleep(3 * (spec.settings.seed == 3))
    return real(sightings, people, spec)
tasks.find_sessions = tricky
main(["worker", "sessionizer"])
"""


def test_one_round_of_chaos_for_each_part():
    chaos.main(len(chaos.TARGETS))


def test_the_embedded_stack_survives_a_kill_of_its_process_group(venue, mall):
    analyse(load(venue, mall))
    with Deployment() as deployment:
        doomed = load(deployment.serve().client().venue("doomed"), mall)
        job = doomed.start_job()
        wait_until(lambda: doomed.client.job(job.id).stages[4].status == "running")
        os.killpg(deployment.processes["serve"].popen.pid, signal.SIGKILL)
        deployment.processes["serve"].popen.wait()
        began = time.monotonic()
        deployment.processes["serve"].start()
        wait_until(
            lambda: deployment.ready() and doomed.client.job(job.id).finished_at,
            60 - (time.monotonic() - began),
        )
        assert outcome(doomed) == outcome(venue)


@pytest.fixture(scope="module")
def tricky():
    with Deployment(lease_seconds=2) as deployment:
        deployment.separately(
            ["ingest", "tensor-factorization", "path-gender", "attribute-classifier"]
        )
        command = [sys.executable, "-c", TRICKY_WORKER]
        deployment.processes["tricky"] = Process(
            command, deployment.log, env=environment(**deployment.settings)
        )
        yield deployment


def start(deployment, name, seed):
    venue = deployment.client().venue(name)
    venue.configure({"seed": seed})
    venue.upload(log_of(("a", "A", 0, 5)))
    return venue.start_job()


def test_a_task_that_keeps_killing_its_worker_fails_only_its_own_job(tricky):
    client, worker = tricky.client(), tricky.processes["tricky"]
    jobs = [start(tricky, "poison", 666), start(tricky, "innocent", 0)]

    def both_ended():
        if worker.popen.poll() is not None:
            worker.start()
        return all(client.job(job.id).finished_at for job in jobs)

    wait_until(both_ended, 180)
    assert "its worker died" in client.job(jobs[0].id).error
    assert client.job(jobs[1].id).status == "succeeded"
    wait_until(lambda: not list(tricky.folder.glob(f"data/objects/*/work/{jobs[0].id}")))


def test_sigterm_lets_a_running_task_finish_under_its_lease(tricky):
    worker = tricky.processes["tricky"]
    if worker.popen.poll() is not None:
        worker.start()
    job = start(tricky, "slow", 3)
    own = tasks.select().filter_by(job_id=job.id, service="sessionizer")
    wait_until(lambda: tricky.database.first(own.filter_by(status="running")))
    worker.send(signal.SIGTERM)
    assert worker.popen.wait(60) == 0
    task = tricky.database.first(own)
    assert (task.status, task.attempts) == ("done", 1)


def test_a_busy_worker_takes_tasks_again_after_redis_was_away():
    with (
        Redis() as redis,
        Deployment(broker_url=redis.url, concurrency=1, lease_seconds=2) as deployment,
    ):
        deployment.separately(["ingest"])
        command = [sys.executable, "-c", TRICKY_WORKER]
        deployment.processes["tricky"] = Process(
            command, deployment.log, env=environment(**deployment.settings)
        )

        def wait_for(job, status):
            wait_until(
                lambda: deployment.database.first(
                    tasks.select().filter_by(job_id=job.id, status=status)
                ),
                60,
            )

        wait_for(slow := start(deployment, "slow", 3), "running")
        redis.process.kill()
        wait_for(slow, "done")
        redis.process.start()
        wait_for(start(deployment, "next", 0), "done")


def test_running_out_of_space_gives_a_clear_error_and_damages_nothing(tricky):
    venue = tricky.client().venue("full")
    venue.configure()
    (gateway,) = tricky.processes["gateway"].family()
    gateway.rlimit(resource.RLIMIT_FSIZE, (20 << 20, resource.RLIM_INFINITY))
    with pytest.raises(ApiError, match="disk is full"):
        venue.upload(bytes(30 << 20))
    assert not list(tricky.folder.rglob("*.partial"))
    assert venue.wait_until_read(venue.upload(log_of(("a", "A", 0, 5)))).rows_read == 6
    assert len(venue.call("GET", "/uploads")) == 1
