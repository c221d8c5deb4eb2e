"""Every figure equals a naive count from stays.csv."""

import calendar
import datetime as dt
import random
from collections import Counter, defaultdict
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from tests.support.in_process import InProcess
from tests.support.venues import csv, table

PLACES = b"""sensor,place,category,floor,outside
A,Bakery,Food,1,
B,Books,Shops,1,
C,Cafe,Food,2,
D,Denim,Shops,2,
E,Eatery,Food,2,
S,Street,Street,,yes"""
FLOORS = {"Bakery": "1", "Books": "1", "Cafe": "2", "Denim": "2", "Eatery": "2"}
# Each starts some weeks before its zone's clocks change, but for one whose clocks never do.
ZONES = {
    "Europe/Paris": dt.date(2025, 10, 1),
    "America/Santiago": dt.date(2025, 8, 12),
    "Australia/Lord_Howe": dt.date(2026, 3, 10),
    "Asia/Kathmandu": dt.date(2025, 12, 10),
}
DAYS = 50


def random_log(chance, first_day):
    """Visits at all hours, some of which run for days, and passes in the street."""
    start = dt.datetime.combine(first_day, dt.time(), dt.UTC).timestamp()
    rows = []
    for _ in range(900):
        device, time = f"d{chance.randrange(150)}", int(start + chance.random() * DAYS * 86_400)
        longest = 80_000 if chance.random() < 0.02 else 4000
        for _ in range(chance.randint(1, 4)):
            dwell = chance.randint(60, longest)
            rows.append((device, chance.choice("ABCDES"), time, dwell))
            time += dwell + chance.randint(1, 3000)
    return pl.DataFrame(rows, ["device", "sensor", "time", "dwell"], orient="row")


class Naive:
    """Counts from the result files, one visit at a time."""

    def __init__(self, venue, log, zone):
        self.stays, self.zone = table(venue, "stays").rows(named=True), ZoneInfo(zone)
        self.visits = defaultdict(list)
        for stay in self.stays:
            stay |= {end: dt.datetime.fromisoformat(stay[end]) for end in ("start", "end")}
            stay["floor"] = FLOORS[stay["place"]]
            self.visits[stay["customer_id"], stay["visit"]].append(stay)
        came = {(who, stays[0]["start"].date()) for (who, _), stays in self.visits.items()}
        outside = log.filter(sensor="S")["device", "time"].rows()
        heard = {(who, dt.datetime.fromtimestamp(time, self.zone).date()) for who, time in outside}
        self.passes = heard - came

    def rows(self, first, last, by, filters):
        """Yield (key, customer, visit number, day, seconds)."""
        for (who, number), stays in self.visits.items():
            start = stays[0]["start"]
            if not first <= start.date() <= last:
                continue
            if not filters and by not in ("place", "category", "floor"):
                seconds = (stays[-1]["end"] - start).total_seconds()
                yield key_of(start, by), who, number, start.date(), seconds
                continue
            seconds = Counter()
            for stay in self.matching(stays, filters):
                seconds[stay.get(by) or key_of(start, by)] += stay["dwell_seconds"]
            yield from ((key, who, number, start.date(), own) for key, own in seconds.items())

    @staticmethod
    def matching(stays, filters):
        return [one for one in stays if all(one[name] in filters[name] for name in filters)]

    def footfall(self, first, last, by, filters, weights):
        by_key = defaultdict(list)
        for key, *visit in self.rows(first, last, by, filters):
            by_key[key].append(visit)
        found = {}
        for key, visits in by_key.items():
            weight = sum(weights(who) for who, *_ in visits)
            found[key] = {
                "visitors": sum(map(weights, {who for who, *_ in visits})),
                "visits": weight,
                "new_visitors": sum(weights(who) for who, number, *_ in visits if number == 1),
                "mean_visit_seconds": weight
                and sum(weights(who) * seconds for who, *_, seconds in visits) / weight,
            }
        return found

    def capture(self, first, last, by):
        days = {(key, who, day) for key, who, _, day, _ in self.rows(first, last, by, {})}
        came = Counter(key for key, *_ in days)
        midnights = (
            dt.datetime.combine(day, dt.time()) for _, day in self.passes if first <= day <= last
        )
        passes = Counter(key_of(midnight, by) for midnight in midnights)
        return {
            key: {"passes": passes[key], "capture_rate": came[key] / (came[key] + passes[key])}
            for key in came | passes
        }


def key_of(time, by):
    return {
        None: "total",
        "hour": time.hour,
        "day": str(time.date()),
        "week": str(time.date() - dt.timedelta(time.weekday())),
        "month": f"{time:%Y-%m}",
        "weekday": calendar.day_name[time.weekday()],
    }[by]


@pytest.fixture(scope="module", params=ZONES)
def counted(request, tmp_path_factory):
    zone, gateway = request.param, InProcess(tmp_path_factory.mktemp("footfall"))
    chance = random.Random(zone)
    venue, log = gateway.venue(timezone=zone), random_log(chance, ZONES[zone])
    venue.put_places(PLACES)
    rows = (f"d{n},d{n},{['red', 'blue', ''][n % 3]}" for n in range(150))
    venue.put_people("\n".join(["device,customer_id,team", *rows]).encode())
    # The later days come first and are asked about, so that what is kept in memory must follow.
    for part in log.sort("time", descending=True).iter_slices(900):
        venue.upload(csv(part))
        gateway.settle()
        venue.footfall(by="place")
    gateway.analyse(venue)
    return venue, Naive(venue, log, zone), chance, ZONES[zone]


def random_question(chance, first_day):
    first = first_day + dt.timedelta(chance.randint(-3, DAYS))
    options = {"place": list(FLOORS), "category": ["Food", "Shops"], "floor": ["1", "2"]}
    chosen = chance.sample(list(options), chance.choice([0, 0, 1, 1, 2]))
    filters = {name: chance.sample(options[name], chance.randint(1, 2)) for name in chosen}
    return first, first + dt.timedelta(chance.choice([0, 6, 20, 60])), filters


def test_footfall_equals_a_naive_count(counted):
    venue, naive, chance, first_day = counted
    for _ in range(120):
        first, last, filters = random_question(chance, first_day)
        by = chance.choice(
            ["hour", "day", "week", "month", "weekday", "place", "category", "floor"]
        )
        team = {"attribute": "team:red"} if chance.random() < 0.25 else {}
        compare = chance.choice([None, "previous"])
        answer = venue.footfall(first, last, by=by, compare=compare, **filters, **team)
        if compare:
            assert answer.compared.to == first - dt.timedelta(1)
            assert answer.compared.to - answer.compared.from_ == last - first

        def weights(who, team=team):
            return not team or int(who[1:]) % 3 == 0

        for period in filter(None, [answer, answer.compared]):
            for own_by, rows in (
                (None, {"total": period.totals}),
                (by, {row.key: row for row in period.rows}),
            ):
                expected = naive.footfall(period.from_, period.to, own_by, filters, weights)
                if team:
                    expected = {key: one for key, one in expected.items() if one["visitors"] >= 11}
                assert {key for key, row in rows.items() if row.visits} == expected.keys()
                if not (filters or team or own_by in ("hour", "place", "category", "floor")):
                    for key, capture in naive.capture(period.from_, period.to, own_by).items():
                        expected[key] = expected.get(key, {}) | capture
                for key, figures in expected.items():
                    found = {name: getattr(rows[key], name) for name in figures}
                    assert found == pytest.approx(figures, rel=1e-5, abs=1e-5), (period, key)


def ask(venue, path, first, last, filters):
    return venue.call("GET", path, params={"from": first, "to": last, **filters})


def test_cross_visits_equal_a_naive_count(counted):
    venue, naive, chance, first_day = counted
    for _ in range(15):
        (first, last, _), place = random_question(chance, first_day), chance.choice(list(FLOORS))
        went = {(key, who) for key, who, *_ in naive.rows(first, last, "place", {})}
        theirs = {who for key, who in went if key == place}
        expected = Counter(key for key, who in went if who in theirs and key != place)
        answer = ask(venue, "/cross-visits", first, last, {"place": place})
        assert answer["visitors"] == len(theirs)
        assert {row["place"]: row["visitors"] for row in answer["rows"]} == expected


def test_occupancy_equals_a_naive_count(counted):
    venue, naive, chance, first_day = counted
    for _ in range(8):
        first, last, filters = random_question(chance, first_day)
        present = set()
        for stay in naive.matching(naive.stays, filters):
            start, end = (int(stay[one].timestamp()) for one in ("start", "end"))
            for second in [*range(start, end, 900), end - 1]:
                clock = dt.datetime.fromtimestamp(second, naive.zone)
                if first <= clock.date() <= last:
                    present.add((clock.hour, clock.date(), stay["customer_id"]))
        for row in ask(venue, "/occupancy", first, last, filters)["rows"]:
            own = [one for one in present if one[0] == row["key"]]
            assert row["visitors"] == len({who for *_, who in own})
            assert row["most_visitors"] == max(
                Counter(day for _, day, _ in own).values(), default=0
            )


def test_cohorts_equal_a_naive_count(counted):
    venue, naive, chance, first_day = counted
    for _ in range(15):
        first, last, filters = random_question(chance, first_day)
        visits = [one[:3] for one in naive.rows(first, last, "month", filters)]
        rows = ask(venue, "/cohorts", first, last, filters)["rows"]
        for n, row in enumerate(rows):
            cohort = {who for month, who, number in visits if (month, number) == (row["key"], 1)}
            returns = {
                (month, who) for month, who, number in visits if who in cohort and number > 1
            }
            assert (row["visitors"], row["returned"]) == (
                len(cohort),
                len(dict(map(reversed, returns))),
            )
            by_month = Counter(month for month, _ in returns)
            assert row["returned_by_month"] == [by_month[later["key"]] for later in rows[n:]]


def test_the_reports_figures_are_the_same_counts(counted):
    venue, naive, _, first_day = counted
    assert venue.call("GET", "/figures") == venue.call("GET", "/results/report.json")["figures"]
    first, last = first_day + dt.timedelta(9), first_day + dt.timedelta(30)
    figures = ask(venue, "/figures", first, last, {})
    for by, rows, key in (("day", "by_day", "date"), ("place", "places", "place")):
        expected = naive.footfall(first, last, by, {}, bool)
        found = {row[key]: row["visitors"] for row in figures[rows]}
        assert found == {name: one["visitors"] for name, one in expected.items()}
