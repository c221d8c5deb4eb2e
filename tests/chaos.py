"""Seeded rounds that each kill or freeze one part during uploads, catch-ups, jobs or an upgrade.

python -m tests.chaos [ROUNDS]
"""

import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg

from footpath.shared.errors import FootpathError, UnavailableError
from footpath.shared.storage.tables import tasks
from footpath.shared.tasks.services import SERVICES
from footpath.simulator import simulate
from tests.support.deployment import Deployment
from tests.support.released import on_shared_servers
from tests.support.servers import Postgres, Redis, SeaweedFS, shared_settings, wait_until
from tests.support.venues import csv, fetch, outcome

SETTINGS = {"lease_seconds": 3, "shard_sightings": 20_000, "piece_bytes": 400_000}
TARGETS = ["worker", "gateway", "redis", "postgres", "s3"]


def insist(call):
    """Try again through an outage, as a client would."""

    def attempt():
        try:
            return [call()]
        except FootpathError as error:
            if error.status < 500:
                raise

    return wait_until(attempt, 180)[0]


class Chaos:
    def __init__(self, deployment, **servers):
        self.deployment, self.servers = deployment, servers
        self.mall = simulate(150, stores=12, days=7, labelled=0.7)
        self.files = list(
            map(csv, self.mall.sightings.iter_slices(self.mall.sightings.height // 2 + 1))
        )
        self.use(self.venue("warm-up"))
        began, calm = time.monotonic(), self.venue("calm")
        self.calm_tables = self.use(calm)
        self.seconds, self.calm = time.monotonic() - began, outcome(calm)
        assert len(set(self.calm_tables)) == 3

    def venue(self, name):
        return self.deployment.client().venue(name)

    def use(self, venue):
        """Upload and analyse, then catch up with more and analyse again.

        Return predictions.csv after each of those three steps.
        """
        insist(lambda: venue.configure({"timezone": "UTC", "attributes": ["gender"]}))
        insist(lambda: venue.put_places(csv(self.mall.places)))
        insist(lambda: venue.put_people(csv(self.mall.people)))
        tables, acknowledged = [], set()
        for number, file in enumerate(self.files):
            acknowledged.add(insist(lambda file=file: venue.upload(file)).id)
            # An upload whose reply was lost may have been stored too.
            for upload in insist(lambda: venue.call("GET", "/uploads")):
                if upload["id"] not in acknowledged and upload["status"] != "withdrawn":
                    insist(lambda upload=upload: venue.call("DELETE", f"/uploads/{upload['id']}"))
            if number:
                wait_until(lambda: venue.call("GET")["up_to_date"], 180, [FootpathError])
                tables.append(insist(lambda: fetch(venue, "/results/predictions.csv")))
            job = insist(lambda number=number: venue.start_job(idempotency_key=str(number)))
            wait_until(lambda job=job: venue.client.job(job.id).finished_at, 180, [FootpathError])
            job = insist(lambda job=job: venue.client.job(job.id))
            assert job.status == "succeeded", job.error
            tables.append(insist(lambda: fetch(venue, "/results/predictions.csv")))
        return tables

    def strike(self, target, fault, rng):
        time.sleep(rng.uniform(0, 0.9 * self.seconds))
        server = self.servers.get(target)
        process = server.process if server else self.deployment.processes[target]
        if fault == "freeze":
            process.send(signal.SIGSTOP)
            time.sleep(rng.uniform(1, 1.6 * SETTINGS["lease_seconds"]))
            process.send(signal.SIGCONT)
            return
        process.kill()
        if fault == "wipe":
            for path in server.folder.rglob("appendonly*.*"):
                path.unlink()
        time.sleep(rng.uniform(0, 1))
        process.start()
        if server:
            server.wait()

    def round(self, seed):
        rng, target = random.Random(seed), TARGETS[seed % len(TARGETS)]
        target = rng.choice(SERVICES) if target == "worker" else target
        faults = ["wipe", "freeze", "kill"] if target == "redis" else ["kill", "freeze"]
        fault = faults[seed // len(TARGETS) % len(faults)]
        venue = self.venue(f"round-{seed}")
        reader = self.venue(f"round-{seed}")
        done = threading.Event()
        seen = set()

        def read():
            while not done.wait(0.2):
                with suppress(FootpathError):
                    seen.add(fetch(reader, "/results/predictions.csv"))

        with ThreadPoolExecutor() as pool:
            others = [pool.submit(read), pool.submit(self.strike, target, fault, rng)]
            try:
                tables = self.use(venue)
            finally:
                done.set()
            for other in others:
                other.result()
        assert tables == self.calm_tables, "a job's results differ from a calm run's"
        assert seen <= set(tables), "a reader saw half a result"
        assert insist(lambda: venue.call("GET"))["sightings"] == self.mall.sightings.height
        assert insist(lambda: outcome(venue)) == self.calm
        return f"{fault} {target}"


def upgrade_round(seed, redis, postgres, s3):
    """Kill a gateway halfway through migrating the schema, then anything as the stays are found."""
    rng = random.Random(seed)
    with on_shared_servers(redis, postgres, s3) as (deployment, expected):
        deployment.settings |= {"lease_seconds": 3, "shard_sightings": 300}
        deployment.key, url = expected["keys"]["admin"], deployment.settings["database_url"]
        with psycopg.connect(url) as blocker:
            # The migration changes other tables first, and then waits for this one.
            blocker.execute("LOCK TABLE parts")
            gateway = deployment.start("gateway", "gateway", "--port", deployment.port)
            waiting = "SELECT 1 FROM pg_locks WHERE relation = 'parts'::regclass AND NOT granted"
            wait_until(lambda: blocker.execute(waiting).fetchone())
            deployment.start_workers()
            gateway.kill()
        gateway.start()
        venue = deployment.ready().client().venue("larch")
        task = rng.choice(["ingest.rewrite", "sessionizer.survey", "sessionizer.find_stays"])
        wait_until(
            lambda: deployment.database.first(tasks.select().filter_by(name=task, status="done"))
        )
        victim = rng.choice(["gateway", task.partition(".")[0]])
        deployment.processes[victim].kill()
        deployment.processes[victim].start()

        def is_up_to_date():
            served = fetch(venue, "/results/predictions.csv").decode()
            assert served == expected["answers"]["/results/predictions.csv"]
            return venue.call("GET")["up_to_date"]

        wait_until(is_up_to_date, 180, [UnavailableError])
        stays = fetch(venue, "/results/stays.csv").decode()
        assert sorted(stays.splitlines()) == sorted(
            expected["answers"]["/results/stays.csv"].splitlines()
        )
    return f"kill the migration, and {victim} after {task}"


def main(rounds, upgrade_rounds):
    with (
        Redis() as redis,
        Postgres() as postgres,
        SeaweedFS() as s3,
        Deployment(**shared_settings(redis, postgres, s3), **SETTINGS) as deployment,
    ):
        chaos = Chaos(deployment.separately(), redis=redis, postgres=postgres, s3=s3)
        for seed in range(rounds):
            began = time.monotonic()
            try:
                print(
                    f"round {seed}: {chaos.round(seed)}, {time.monotonic() - began:.0f} s",
                    flush=True,
                )
            except BaseException:
                print(*deployment.log.read_text().splitlines()[-30:], sep="\n")
                raise
        for seed in range(upgrade_rounds):
            print(f"upgrade {seed}: {upgrade_round(seed, redis, postgres, s3)}", flush=True)
    print(f"All {rounds} rounds ended with the results of a calm run.")


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 50
    main(count, upgrade_rounds=count // 10 + 1)
