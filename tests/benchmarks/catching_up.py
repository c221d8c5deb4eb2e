"""One more day of sightings, against the first load and with ten times the history. Simulated."""

import datetime as dt
import io

import polars as pl

from footpath.simulator import simulate
from tests.benchmarks.measure import target, timed, watching
from tests.support.deployment import Deployment
from tests.support.venues import analyse, csv, load, settle

SIGHTINGS_A_DAY, DAYS, SIMULATED_DAYS = 300_000, 90, 28
REPEATS = 5


class Mall:
    """Four simulated weeks that repeat, so that the same customers' histories keep growing."""

    def __init__(self):
        first_day = dt.date.today() - dt.timedelta(10 * DAYS + 100)
        self.simulation = simulate(27_500, seed=31, visits=4, labelled=0.1, first_day=first_day)
        day = (pl.col("time") - self.simulation.first_midnight) // 86_400
        sightings = self.simulation.sightings
        self.days = [
            sightings.filter(day == n).head(SIGHTINGS_A_DAY) for n in range(SIMULATED_DAYS)
        ]

    def day(self, number):
        shift = number // SIMULATED_DAYS * SIMULATED_DAYS * 86_400
        return self.days[number % SIMULATED_DAYS].with_columns(pl.col("time") + shift)

    def venue(self, deployment, name):
        venue = deployment.client().venue(name)
        venue.configure(
            {"timezone": "UTC", "opening_hours": "10:00-22:00", "attributes": ["gender"]}
        )
        venue.put_places(csv(self.simulation.places))
        venue.put_people(csv(self.simulation.people))
        settle(venue)
        return venue


def send(venue, files):
    for file in files:
        venue.upload(file)
    settle(venue, 1800)


def as_parquet(frames):
    pl.concat(frames).write_parquet(file := io.BytesIO(), compression="lz4")
    return file.getvalue()


def one_more_day(mall, venues, first):
    """Return each venue's median seconds. They take turns, so that drift falls on both alike."""
    seconds = []
    for number in range(first, first + REPEATS):
        files = [[csv(mall.day(days + number))] for days in venues]
        turns = zip(venues.values(), files, strict=True)
        seconds.append([timed(lambda turn=turn: send(*turn), 1)[0] for turn in turns])
    return pl.DataFrame(seconds, orient="row").median().row(0)


def main():
    mall = Mall()
    with Deployment() as deployment:
        analyse(load(deployment.serve().client().venue("warm"), simulate(300)))
        short, files = mall.venue(deployment, "short"), [csv(mall.day(n)) for n in range(DAYS)]
        first_load, _ = timed(lambda: send(short, files), 1)
        print(
            f"{short.call('GET')['sightings']:,} sightings in {DAYS} files: {first_load:.1f} s",
            flush=True,
        )
        files.clear()
        # Ten times as many days, and the day after them is the same day of the four weeks.
        long_days = DAYS + 29 * SIMULATED_DAYS
        long = mall.venue(deployment, "long")
        with watching(deployment.processes["serve"].family()) as used:
            weeks = (range(n, min(n + 7, long_days)) for n in range(0, long_days, 7))
            send(long, (as_parquet(map(mall.day, week)) for week in weeks))
        print(f"{long_days} days, as Parquet: {used.seconds:.0f} s, {used.mib:.0f} MiB", flush=True)

        venues = {DAYS: short, long_days: long}
        stays, long_stays = one_more_day(mall, venues, 0)
        print(f"One more day: {stays:.2f} s, and {long_stays:.2f} s with ten times the history")
        target("the first load against one more day", first_load / stays, ">=", 15)
        target("one more day at ten times the history", long_stays / stays, "<=", 1.5)

        job, long_job = (timed(lambda venue=venue: analyse(venue), 1)[0] for venue in (short, long))
        print(f"A job: {job:.1f} s, and {long_job:.1f} s with ten times the history")
        scored, long_scored = one_more_day(mall, venues, REPEATS)
        print(f"One more day, with its customers scored: {scored:.2f} s, and {long_scored:.2f} s")
        target(
            "the first load and job against one more day, scored",
            (first_load + job) / scored,
            ">=",
            15,
        )
        target("one more day, scored, at ten times the history", long_scored / scored, "<=", 1.5)
