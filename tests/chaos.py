"""Seeded rounds that each kill or freeze one part while uploads and jobs are under way.

python -m tests.chaos [ROUNDS]
"""

import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from footpath.shared.errors import FootpathError
from footpath.shared.tasks.services import SERVICES
from footpath.simulator import simulate
from tests.support.deployment import Deployment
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
        self.files = [
            csv(part)
            for part in self.mall.sightings.iter_slices(self.mall.sightings.height // 2 + 1)
        ]
        self.use(self.venue("warm-up"))
        began, calm = time.monotonic(), self.venue("calm")
        self.calm_tables = self.use(calm)
        self.seconds, self.calm = time.monotonic() - began, outcome(calm)
        assert self.calm_tables[0] != self.calm_tables[1]

    def venue(self, name):
        return self.deployment.client().venue(name)

    def use(self, venue):
        """Upload, and analyse with two settings. Returns predictions.csv after each."""
        insist(lambda: venue.configure({"timezone": "UTC", "attributes": ["gender"]}))
        insist(lambda: venue.put_places(csv(self.mall.places)))
        insist(lambda: venue.put_people(csv(self.mall.people)))
        acknowledged = {insist(lambda file=file: venue.upload(file)).id for file in self.files}
        # An upload whose answer was lost may have been stored too.
        for upload in insist(lambda: venue.call("GET", "/uploads")):
            if upload["id"] not in acknowledged:
                insist(lambda upload=upload: venue.call("DELETE", f"/uploads/{upload['id']}"))
        tables = []
        for seed in (1, 2):
            insist(lambda seed=seed: venue.configure({"seed": seed}))
            job = insist(lambda seed=seed: venue.start_job(idempotency_key=str(seed)))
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


def main(rounds):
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
    print(f"All {rounds} rounds ended with the results of a calm run.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
