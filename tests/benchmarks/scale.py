"""More workers, and more data. The sightings are simulated."""

import polars as pl
import sqlalchemy as sa

from footpath.shared.tables import tasks
from footpath.simulator import simulate
from tests.benchmarks.measure import target, watching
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
        device = f"{n:02x}" + pl.col("device").str.slice(2)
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
    """For each sharded stage, from its first task's start to its last one's end."""
    venue = deployment.client().venue(name)
    load(venue, mall).configure({"attributes": ["gender"]})
    ids = [analyse(venue)["job"], venue.call("GET", "/uploads")[0]["id"]]
    span = sa.select(sa.func.max(tasks.c.finished_at) - sa.func.min(tasks.c.started_at)).where(
        tasks.c.job_id.in_(ids)
    )
    return {
        service: deployment.database.first(span.where(tasks.c.name == task))[0]
        for service, task in SHARDED.items()
    }


def more_workers():
    mall, small = simulate(50_000, seed=25, visits=1.8, labelled=0.02), simulate(300, labelled=0.5)
    with (
        Redis() as redis,
        Deployment(
            broker_url=redis.url,
            threads=1,
            concurrency=1,
            shard_sightings=900_000,
            piece_bytes=32 << 20,
        ) as deployment,
    ):
        analyse(load(deployment.separately().client().venue("warm"), small))
        one = sharded_seconds(deployment, mall, "one")
        for service in SHARDED:
            deployment.start(f"second {service}", "worker", service)
        for n in range(3):
            analyse(load(deployment.client().venue(f"warm{n}"), small))
        two = sharded_seconds(deployment, mall, "two")
    print(
        "One worker against two: "
        + ", ".join(f"{s} {one[s]:.1f} s and {two[s]:.1f} s" for s in SHARDED)
    )
    target(
        "two workers against one, on the sharded stages",
        sum(one.values()) / sum(two.values()),
        ">=",
        1.7,
    )


def more_data():
    mall, seconds = simulate(50_000, seed=26, visits=1.82, labelled=0.1), {}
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
            counts, seconds[count] = (
                venue.call("GET", "/results/report.json")["counts"],
                used.seconds,
            )
            stages = ", ".join(f"{stage.name} {stage.seconds:.0f}" for stage in job.stages)
            print(
                f"{counts['rows_read']:,} sightings of {counts['visitors']:,} visitors: {used.seconds:.0f} s, {used.mib:.0f} MiB; task seconds: {stages}"
            )
    target("the largest process, in MiB, at 100 million sightings", used.mib, "<=", 2048)
    target("time at ten times the sightings", seconds[10] / seconds[1], "<=", 12)


def main():
    more_workers()
    more_data()
