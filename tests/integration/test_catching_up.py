"""However and whenever data arrives, the venue ends as one clean load of it would."""

import datetime as dt
import hmac
import json
import random
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from footpath.shared.domain.pseudonyms import as_text
from tests.support.in_process import InProcess
from tests.support.venues import table

# The clocks in Paris go back at 01:00 UTC on the 26th, and a partition ends on the 22nd.
FIRST_SECOND = int(dt.datetime(2025, 10, 21, tzinfo=dt.UTC).timestamp())
DAYS = 7
SENSORS = ["a", "b", "c", "d", "street"]
DEVICES = [f"d{n}" for n in range(8)] + ["da:00:00:00:00:01", "da:00:00:00:00:02"]
SECRET = "a-secret-for-the-feed"
SETTINGS = {
    "timezone": ["Europe/Paris", "America/Havana", "Pacific/Auckland"],
    "opening_hours": [None, "08:00-02:00", "06:00-23:00"],
    "sensor_kind": ["wifi", "wifi", "gate"],
    "stay_gap_minutes": [10, 200],
    "visit_gap_minutes": [90, 30, 1500],
    "min_stay_seconds": [60, 0, 400],
    "min_rssi": [None, -70],
    "consent": ["enrolled", "everyone"],
}


def some_moment(chance):
    """Return a time that is often near a midnight or the change of the clocks."""
    hour = chance.choice([21.8, 22.7, 0.8, 3.8, 10.9, chance.uniform(0, 24)])
    day = chance.choice([*range(DAYS), -10, -11, -25])
    return FIRST_SECOND + round((day * 24 + hour) * 3600)


def some_sightings(chance):
    """Return rows of (device, sensor, second, rssi, dwell, is written as a local time)."""
    rows = []
    for _ in range(chance.randint(2, 8)):
        device, second = chance.choice(DEVICES), some_moment(chance)
        kind, is_local = (
            chance.choice(["probes"] * 4 + ["sessions"] * 3 + ["shifts", "always"]),
            chance.random() < 0.3,
        )
        if kind == "probes":
            for sensor in chance.choices(SENSORS, k=3):
                for _ in range(chance.randint(1, 6)):
                    second += chance.choice([20, 90, 400])
                    rows.append(
                        (device, sensor, second, chance.choice([-55, None]), None, is_local)
                    )
                    rows.append((device, chance.choice(SENSORS), second, -80, None, is_local))
        elif kind == "sessions":
            for sensor in chance.choices(SENSORS, k=3):
                second += chance.choice([0, 30, 600, 5000])
                rows.append(
                    (device, sensor, second, None, chance.choice([45, 700, 9000, 80_000]), is_local)
                )
        elif kind == "shifts":
            rows += [(device, "a", second + day * 86_400, None, 23_000, False) for day in range(2)]
        else:
            rows += [(device, "b", second + n * 3000, -60, None, False) for n in range(70)]
    if chance.random() < 0.15:
        rows.append((chance.choice(DEVICES), "a", FIRST_SECOND - 10**8, None, 600, False))
    return rows


def as_file(rows):
    lines = ["device,sensor,time,rssi,dwell"]
    for device, sensor, second, rssi, dwell, is_local in rows:
        moment = dt.datetime.fromtimestamp(second, ZoneInfo("Europe/Paris"))
        written = moment.replace(tzinfo=None) if is_local else moment
        lines.append(f"{device},{sensor},{written.isoformat()},{rssi or ''},{dwell or ''}")
    return "\n".join(lines).encode()


def some_places(chance):
    rows = ["sensor,place,category,sensitive,outside,from,until", "a,Arcade,Fun,,,,"]
    rows.append(f"b,{chance.choice(['Arcade,Fun', 'Bakery,Food', 'Zoo,Fun'])},,,,")
    rows.append(f"c,Clinic,Care,{chance.choice(['yes', 'no'])},,,")
    if chance.random() < 0.7:
        day = chance.randint(22, 26)
        rows += [
            f"d,Deli,Food,,,,2025-10-{day}",
            f"d,Diner,Food,,,2025-10-{day + chance.randint(1, 2)},",
        ]
    if chance.random() < 0.7:
        rows.append("street,Street,Street,,yes,,")
    return "\n".join(rows).encode()


class Venue:
    """A venue that is changed at random, and a plain record of what it should then hold."""

    def __init__(self, gateway, chance):
        self.gateway, self.chance = gateway, chance
        self.settings = {"timezone": "Europe/Paris"}
        self.venue = gateway.venue(**self.settings)
        self.venue.call("PUT", "/feeds/mist", json={"secret": SECRET})
        self.uploads, self.withheld_rows, self.events = {}, [], []
        self.people, self.places, self.ignored, self.erased = {}, None, [], set()

    def upload(self):
        """Send part of some sightings, split by time or by sensor, and keep the rest for later."""
        rows = self.withheld_rows + some_sightings(self.chance)
        middle = self.chance.choice(rows)
        column = self.chance.choice([1, 2])
        self.withheld_rows = [row for row in rows if row[column] < middle[column]]
        self._send([row for row in rows if row[column] >= middle[column]])

    def upload_again(self):
        if self.uploads:
            self._send(self.chance.choice(list(self.uploads.values())))

    def _send(self, rows):
        self.uploads[self.venue.upload(as_file(rows), f"{self.chance.random()}.csv").id] = rows

    def withdraw(self):
        if len(self.uploads) > 1:
            upload_id = self.chance.choice(list(self.uploads))
            self.venue.call("DELETE", f"/uploads/{upload_id}")
            del self.uploads[upload_id]

    def push(self):
        device, zone = self.chance.choice(DEVICES[:3]), self.chance.choice(SENSORS[:2])
        events = [
            {
                "mac": device,
                "zone_id": zone,
                "trigger": trigger,
                "timestamp": some_moment(self.chance),
            }
            for trigger in self.chance.choices(["enter", "exit"], k=6)
        ]
        body = json.dumps({"topic": "zone", "events": events}).encode()
        signature = {"X-Mist-Signature-v2": hmac.new(SECRET.encode(), body, "sha256").hexdigest()}
        self.venue.call("POST", "/feeds/mist", content=body, headers=signature)
        self.events += events

    def relist(self):
        devices = self.chance.sample(DEVICES, self.chance.randint(1, 7))
        self.people = {device: f"c{self.chance.randrange(6)}" for device in devices}
        self.venue.put_people(self.people_file(self.people), confirm=True)

    @staticmethod
    def people_file(people):
        rows = [f"{device},{name},{'fm'[int(name[1]) % 2]}" for device, name in people.items()]
        return "\n".join(["device,customer_id,gender", ",nobody,f", *rows]).encode()

    def listed(self):
        return {d: name for d, name in self.people.items() if self.erased.isdisjoint({d, name})}

    def erase(self):
        if names := sorted(set(self.listed().values())):
            name = self.chance.choice(names)
            held = self.venue.call("GET", f"/customer-exports/{name}")["devices"]
            venue_id = self.gateway.database.quick("SELECT id FROM venues")[0][0]
            shown = as_text(self.gateway.runtime.pseudonyms(venue_id).devices(pl.Series(DEVICES)))
            self.venue.erase(name)
            self.erased |= {
                name,
                *(d for d, one in zip(DEVICES, shown, strict=True) if one in held),
            }

    def change_places(self):
        self.places = some_places(self.chance)
        self.venue.put_places(self.places, confirm=True)

    def change_a_setting(self):
        name = self.chance.choice(list(SETTINGS))
        self.settings[name] = self.chance.choice(SETTINGS[name])
        self.venue.configure(self.settings)

    def ignore(self):
        self.ignored = self.chance.sample(DEVICES, 1)
        self.venue.put_ignored_devices(f"device\n{self.ignored[0]}".encode(), confirm=True)

    def load_afresh(self, gateway, name):
        clean = gateway.venue(name, **self.settings)
        clean.put_people(self.people_file(self.listed()))
        if self.places:
            clean.put_places(self.places)
        if self.ignored:
            clean.put_ignored_devices(f"device\n{self.ignored[0]}".encode())
        rows = [row for rows in self.uploads.values() for row in rows if row[0] not in self.erased]
        if rows:
            clean.upload(as_file(rows))
        if events := [event for event in self.events if event["mac"] not in self.erased]:
            clean.upload(json.dumps({"topic": "zone", "events": events}).encode())
        gateway.settle()
        return clean


def without_pseudonyms(venue, name):
    """Pseudonyms differ between venues, and so does the order of those who go by them."""
    frame = table(venue, name).drop("visitor", strict=False)
    return sorted(
        frame.with_columns(pl.col("customer_id").str.replace("^v.*", "v")).rows(), key=repr
    )


@pytest.mark.parametrize("seed", range(4))
def test_any_history_gives_the_stays_and_predictions_of_one_clean_load(seed, tmp_path):
    chance = random.Random(seed)
    # Small shards divide days, visitors and periods among many tasks.
    gateway = InProcess(tmp_path / "changing", shard_sightings=chance.choice([150, 10**6]))
    reference = InProcess(tmp_path / "clean")
    changing = Venue(gateway, chance)
    changes = [changing.upload] * 5 + [
        changing.relist,
        changing.push,
        changing.change_a_setting,
    ] * 2
    changes += [changing.upload_again, changing.withdraw, changing.erase]
    changes += [changing.change_places, changing.ignore]
    changing.upload()
    changing.relist()
    gateway.analyse(changing.venue)
    for check in range(4):
        for change in chance.choices(changes, k=5):
            change()
            for _ in range(chance.choice([0, 1, 3, 12])):
                gateway.step()
        gateway.settle()
        state = changing.venue.call("GET")
        assert (state["up_to_date"], state["problem"]) == (True, None)
        clean = changing.load_afresh(reference, f"clean-{check}")
        for name in ("stays", "visits"):
            assert without_pseudonyms(changing.venue, name) == without_pseudonyms(clean, name)

        # Even before a job, each customer's visits are counted from the same stays.
        visits = table(changing.venue, "visits").drop_nulls("customer_id")["customer_id"]
        served = table(changing.venue, "predictions").filter(pl.col("visits") > 0)
        assert dict(served["customer_id", "visits"].rows()) == dict(visits.value_counts().rows())

    reports = [gateway.analyse(changing.venue), reference.analyse(clean)]
    for report in reports:
        del report["counts"]["rows_read"], report["counts"]["rows_left_out"]
        del report["counts"]["left_out"]["erased_or_expired"], report["figures"]["silent_sensors"]
    assert reports[0]["counts"] == reports[1]["counts"]
    assert reports[0]["figures"] == reports[1]["figures"]
    # A pattern keeps its name from an earlier job, so patterns are compared by their content.
    predictions = []
    for venue, report in zip((changing.venue, clean), reports, strict=True):
        numbers = {pattern["name"]: n for n, pattern in enumerate(report["patterns"])}
        rows = without_pseudonyms(venue, "predictions")
        predictions.append(sorted(((*r[:2], numbers.get(r[2]), *r[3:]) for r in rows), key=repr))
    assert predictions[0] == predictions[1]
