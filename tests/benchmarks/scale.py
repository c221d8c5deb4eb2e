"""More workers, and more data. The sightings are simulated."""

import subprocess
import sys

import polars as pl
import sqlalchemy as sa

from footpath.shared.storage.database import new_id
from footpath.shared.storage.tables import jobs, tasks
from footpath.simulator import simulate
from tests.benchmarks.measure import target, timed, watching
from tests.support.deployment import Deployment
from tests.support.servers import Redis
from tests.support.venues import analyse, csv, load

SHARDED = {
    "ingest": "ingest.read_piece",
    "sessionizer": "sessionizer.find_stays",
    "attribute-classifier": "attribute-classifier.score",
}


def copies(mall, count):
    """The same crowd again and again, under other ids and a day later each time."""
    for n in range(count):
        device = pl.col("device").str.head(15) + f"{n:02x}"
        yield (
            mall.sightings.with_columns(device.alias("device"), pl.col("time") + n * 86_400),
            mall.people.with_columns(
                device.alias("device"), customer_id=pl.col("customer_id") + f"-{n}"
            ),
        )


def fill(venue, mall, count):
    venue.configure({"timezone": "UTC", "opening_hours": "10:00-22:00", "attributes": ["gender"]})
    venue.put_places(csv(mall.places))
    venue.put_people(csv(pl.concat(people for _, people in copies(mall, count))))


def sharded_seconds(deployment, mall, name):
    """For each sharded task, from its first shard's start to its last one's end."""
    venue, first_id = deployment.client().venue(name), new_id()
    load(venue, mall).configure({"attributes": ["gender"]})
    ids = sa.select(jobs.c.id).where(jobs.c.id > first_id)
    analyse(venue)
    span = sa.func.max(tasks.c.finished_at) - sa.func.min(tasks.c.started_at)
    spans = sa.select(tasks.c.name, span).where(tasks.c.job_id.in_(ids)).group_by(tasks.c.name)
    found = dict(deployment.database.all(spans))
    return {service: found[task] for service, task in SHARDED.items()}


def two_cores_against_one():
    """What this machine gives two processes that share nothing. Shared hosts give less than 2."""
    code = "import numpy; cells = numpy.random.rand(2_000_000); [cells.argsort() for _ in range(5)]"

    def sort_in(count):
        started = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(count)]
        return [process.wait() for process in started]

    return 2 * timed(lambda: sort_in(1), 1)[0] / timed(lambda: sort_in(2), 1)[0]


def more_workers():
    """Two deployments take turns, so that the machine's drift falls on both alike."""
    mall = simulate(50_000, seed=25, visits=2.25, labelled=0.02)
    settings = {"threads": 1, "concurrency": 1, "shard_sightings": 900_000}
    with (
        Redis() as redis,
        Deployment(broker_url=redis.url, queue_prefix="one:", **settings) as single,
        Deployment(broker_url=redis.url, queue_prefix="two:", **settings) as double,
    ):
        for service in SHARDED:
            double.start(f"second {service}", "worker", service)
        both = single.separately(), double.separately()
        _warm_up, *turns = ([sharded_seconds(d, mall, f"v{n}") for d in both] for n in range(4))
    one, two = (pl.DataFrame(runs).median().row(0, named=True) for runs in zip(*turns, strict=True))
    for service in SHARDED:
        print(f"{service}: {one[service]:.2f} s with one worker, {two[service]:.2f} s with two")
    print(f"Two plain processes against one: {two_cores_against_one():.2f}")
    ratio = sum(one.values()) / sum(two.values())
    target("two workers against one, on the sharded stages", ratio, ">=", 1.7)


def more_data():
    mall, seconds = simulate(50_100, seed=26, visits=2.45, labelled=0.1), {}
    with Deployment() as deployment:
        analyse(load(deployment.serve().client().venue("warm"), simulate(300)))
        for count in (1, 10):
            venue, log = deployment.client().venue(f"v{count}"), deployment.folder / "log.csv"
            with log.open("wb") as file:
                for n, (sightings, _) in enumerate(copies(mall, count)):
                    sightings.write_csv(file, include_header=not n)
            fill(venue, mall, count)
            with watching(deployment.processes["serve"].family()) as used:
                venue.upload(log)
                job = venue.client.wait(venue.start_job())
            counts = venue.call("GET", "/results/report.json")["counts"]
            seconds[count] = used.seconds
            stages = ", ".join(f"{stage.name} {stage.seconds:.1f}" for stage in job.stages)
            print(
                f"{counts['rows_read']:,} sightings of {counts['visitors']:,} visitors: {used.seconds:.0f} s, {used.mib:.0f} MiB; task seconds: {stages}"
            )
    target("the largest process, in MiB, at 100 million sightings", used.mib, "<=", 2048)
    target("time at ten times the sightings", seconds[10] / seconds[1], "<=", 12)


def main():
    more_workers()
    more_data()
