import os
import signal
import sys
import time
from pathlib import Path

import pytest

from footpath.client import ApiError
from footpath.shared.errors import UnavailableError
from footpath.shared.storage.tables import tasks
from tests import chaos
from tests.support.deployment import FOOTPATH, Deployment, environment
from tests.support.servers import Process, Redis, wait_until, with_own_mounts
from tests.support.venues import analyse, load, log_of, outcome

# A real sessionizer, but for two seeds: one kills it, and one makes it slow.
TRICKY_WORKER = """
import os, time
from footpath.cli.main import main
from footpath.sessionizer import analysis_tasks
real = analysis_tasks.prepare_visitors
def tricky(*arguments):
    seed = arguments[-1].seed
    os._exit(9) if seed == 666 else time.sleep(3 * (seed == 3))
    return real(*arguments)
analysis_tasks.prepare_visitors = tricky
main(["worker", "sessionizer"])
"""


def start_tricky_worker(deployment):
    command, variables = [sys.executable, "-c", TRICKY_WORKER], environment(**deployment.settings)
    deployment.processes["tricky"] = Process(command, deployment.log, env=variables)


def test_one_round_of_chaos_for_each_part():
    chaos.main(len(chaos.TARGETS), upgrade_rounds=0)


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


def test_what_a_killed_gateway_had_of_an_upload_is_gone_at_the_next_start():
    with Deployment() as deployment:
        venue = deployment.separately(services=[]).client().venue("cut")
        venue.configure()
        objects, gateway = deployment.folder / "data/objects", deployment.processes["gateway"]
        accepted = venue.upload(log_of(("a", "A", 0, 5)))

        def until_killed():
            yield log_of(("00:00:5e:00:53:01", "A", 0, 200_000))
            wait_until(lambda: any(path.stat().st_size for path in objects.rglob("*.partial")))
            gateway.kill()

        with pytest.raises(UnavailableError):
            venue.call("POST", "/sightings", content=until_killed())
        # As if another upload had been written whole, but not yet accepted.
        (partial,) = objects.rglob("*.partial")
        partial.with_name("raw").write_bytes(b"00:00:5e:00:53:02")
        gateway.start()
        deployment.ready()
        assert not partial.exists()
        wait_until(lambda: [raw.parent.name for raw in objects.rglob("raw")] == [accepted.id], 20)


@pytest.fixture(scope="module")
def tricky():
    with Deployment(lease_seconds=2) as deployment:
        deployment.separately(
            ["ingest", "tensor-factorization", "path-gender", "attribute-classifier"]
        )
        start_tricky_worker(deployment)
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
    own = tasks.select().filter_by(job_id=job.id, name="sessionizer.gather")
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
        start_tricky_worker(deployment)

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


@pytest.fixture
def on_a_small_disk():
    """A server whose data folder is a small file system of its own, and a file on it."""
    own_mounts = with_own_mounts()
    with Deployment(lease_seconds=2) as deployment:
        data, key = deployment.settings["data_dir"], deployment.folder / "key"
        script = f"""
            mkdir {data} && mount -t tmpfs -o size=60m tmpfs {data}
            {FOOTPATH} keys create --scope admin > {key}
            exec {FOOTPATH} serve --port {deployment.port}
        """
        server = deployment.processes["serve"] = Process(
            [*own_mounts, "sh", "-ec", script],
            deployment.log,
            env=environment(**deployment.settings),
        )
        deployment.ready()
        deployment.key = key.read_text().strip()
        yield deployment, Path(f"/proc/{server.popen.pid}/root{data}/filler")


def test_a_full_disk_gives_a_clear_error_and_damages_nothing(on_a_small_disk, mall):
    deployment, filler = on_a_small_disk
    venue = load(deployment.client().venue("full"), mall, attributes=())
    analyse(venue)
    before = outcome(venue)
    with pytest.raises(ApiError, match="disk is full"):
        venue.upload(bytes(70 << 20))
    assert not list(filler.parent.rglob("*.partial"))

    job = venue.start_job()
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(60 << 20))
    try:
        cause = venue.client.wait(job).error
    except ApiError as refusal:
        cause = str(refusal)
    assert "disk is full" in cause
    assert venue.changes(limit=1).items

    filler.unlink()
    assert outcome(venue) == before
    analyse(venue)
    assert outcome(venue) == before
    assert len(venue.call("GET", "/uploads")) == 1
