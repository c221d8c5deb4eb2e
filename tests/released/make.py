"""Have the first release write a deployment that uses everything it can store.

    python -m tests.released.make

This installs commit 6ae02dc on its own, drives it over HTTP, and writes two archives beside this
file: one for the embedded store and one for PostgreSQL. Each holds the data folder, the database
and `expected.json`, which has the keys, a feed cursor and what the release answered. The archives
stand for users' data, so they are never made again to get a test to pass.
"""

import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import httpx

from tests.support.deployment import ROOT, environment
from tests.support.servers import Postgres, Process, free_port, wait_until
from tests.support.venues import T0

RELEASE = "6ae02dc"
FEED_SECRET = "a-feed-secret-for-tests"
CUSTOMERS = 90
PLACES = """sensor,place,category,sensitive
ap-1,Noodle Bar,Catering,
ap-2,Bakery,Catering,
ap-3,Shoe Shop,Clothing,
ap-4,Fertility clinic,Care,{sensitive}
ap-5,Sports Shop,Sports,
ap-6,Book Shop,Books,
"""
SETTINGS = {
    "timezone": "Europe/Paris",
    "opening_hours": "08:00-22:00",
    "retention_days": 36_500,
    "patterns": {"count": 3},
}
# What the release is asked at the end. A later version must give the same facts.
QUESTIONS = [
    "",
    "/uploads",
    "/results/predictions.csv",
    "/results/stays.csv",
    "/results/visits.csv",
    "/results/report.json",
    "/patterns",
    "/figures",
    "/customers/C-002",
    "/customer-exports/C-002",
    "/audiences",
    "/audiences/women",
    "/audiences/women/uplift?since=2100-01-01",
    "/feeds/meraki",
]


def device(number):
    return f"00:00:5e:00:53:{number:02x}"


def people_file():
    rows = ["device,customer_id,gender,tier"]
    for number in range(CUSTOMERS):
        gender = ["female", "male"][number % 2] if number % 5 else ""
        tier = "platinum" if number == 7 else "basic"
        rows.append(f"{device(number)},C-{number:03d},{gender},{tier}")
    rows.append(f"{device(200)},C-002,,")
    return "\n".join(rows)


def sightings_file(days):
    """Women lean to shoes and men to sports. Every third visitor also goes to the clinic."""
    rows = ["device,sensor,time,dwell"]
    for day in days:
        chance = random.Random(day)
        for number in [*range(CUSTOMERS + 10), 200]:
            if chance.random() < 0.4:
                usual = ["ap-3", "ap-5"][number % 2]
                stops = [(1, usual), (1.3, chance.choice(["ap-1", "ap-2", "ap-6"]))]
                stops += [(6, "ap-4")] if number % 3 == 0 else []
                rows += [
                    f"{device(number)},{sensor},{T0 + day * 86_400 + round(hour * 3600)},900"
                    for hour, sensor in stops
                ]
    return "\n".join(rows)


class Release:
    """Calls to the released server."""

    def __init__(self, url, key):
        headers = {"Authorization": f"Bearer {key}"}
        self.http = httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60)

    def call(self, method, path, **options):
        response = self.http.request(method, path, **options).raise_for_status()
        is_json = response.headers.get("content-type") == "application/json"
        return response.json() if is_json and response.content else response.text

    def upload(self, venue, name, content):
        upload = self.call("POST", f"{venue}/sightings?filename={name}", content=content)
        path = f"{venue}/uploads/{upload['id']}"
        wait_until(lambda: self.call("GET", path)["status"] != "ingesting")
        return path

    def analyse(self, venue):
        job = f"/v1/jobs/{self.call('POST', f'{venue}/jobs')['id']}"
        wait_until(lambda: self.call("GET", job)["finished_at"])
        assert self.call("GET", job)["status"] == "succeeded"

    def push(self, venue, number, seconds):
        raddec = {
            "transmitterId": device(number),
            "transmitterIdType": 2,
            "rssiSignature": [{"receiverId": "ap-6", "rssi": -60}],
            "timestamp": (T0 + 20 * 86_400 + seconds) * 1000,
        }
        headers = {"Authorization": f"Bearer {FEED_SECRET}"}
        self.call("POST", f"{venue}/feeds/raddec", json=raddec, headers=headers)


def fill_main_venue(release):
    """Return the facts that a test needs, and the release's answers."""
    venue = "/v1/venues/larch"
    release.call("PUT", venue, json=SETTINGS)
    release.call("PUT", f"{venue}/places", content=PLACES.format(sensitive="yes"))
    release.call("PUT", f"{venue}/people", content=people_file())
    release.upload(venue, "week-1.csv", sightings_file(range(7)))
    release.upload(venue, "week-2.csv", sightings_file(range(7, 14)) + "\nbroken,ap-1,noon,1")
    release.call("DELETE", release.upload(venue, "wrong.csv", sightings_file([30])))
    for vendor in ("raddec", "meraki"):
        feed = {"secret": FEED_SECRET, "validator": "abc123"}
        release.call("PUT", f"{venue}/feeds/{vendor}", json=feed)
    for seconds in (0, 60, 120):
        release.push(venue, 2, seconds)
    release.call("DELETE", f"{venue}/customers/C-011")
    release.call("POST", f"{venue}/opt-outs", json={"device": device(95)})
    without_one = [row for row in people_file().splitlines() if ",C-013," not in row]
    release.call("PUT", f"{venue}/people", content="\n".join(without_one))
    release.analyse(venue)

    rule = {"attributes": {"gender": {"values": ["female"]}}, "control_share": 0.4}
    release.call("PUT", f"{venue}/audiences/women", json=rule)
    members = release.call("GET", f"{venue}/audiences/women/members.csv")
    release.upload(venue, "refused.csv", "not,a\nlog,file")
    cursor = release.call("GET", f"{venue}/predictions")["next_cursor"]
    release.call("PATCH", f"{venue}/people", content="customer_id,gender\nC-010,female")
    changes = f"{venue}/predictions?cursor={cursor}"
    wait_until(lambda: release.call("GET", changes)["items"])
    return {
        "cursor": cursor,
        "changes": release.call("GET", changes)["items"],
        "members": members,
        "answers": {path: release.call("GET", venue + path) for path in QUESTIONS},
    }


def fill_leaking_venue(release):
    """The release let a pattern keep the name of a place that was marked sensitive afterwards."""
    venue = "/v1/venues/birch"
    release.call("PUT", venue, json={"timezone": "UTC", "patterns": {"count": 1}})
    places = "sensor,place,category,sensitive\nA,Cafe,Catering,\nB,Clinic,Fertility clinic,"
    release.call("PUT", f"{venue}/places", content=places)
    release.call("PUT", f"{venue}/people", content="device,customer_id\na,C-001")
    release.upload(venue, "day.csv", f"device,sensor,time,dwell\na,A,{T0},900\na,B,{T0 + 900},700")
    release.analyse(venue)
    release.call("PUT", f"{venue}/places", content=places + "yes")
    release.analyse(venue)
    assert "Fertility clinic" in release.call("GET", f"{venue}/customers/C-001")["pattern"]


def write_deployment(footpath, folder, **settings):
    port = free_port()
    variables = environment(data_dir=folder / "data", **settings)

    def new_key(*options):
        command = [footpath, "keys", "create", *options]
        return subprocess.check_output(command, env=variables, text=True).strip()

    keys = {
        "admin": new_key("--scope", "admin"),
        "campaign": new_key("--scope", "campaign", "--venue", "larch", "--label", "newsletter"),
    }
    server = Process([footpath, "serve", "--port", port], folder.parent / "log", env=variables)
    try:
        release = Release(f"http://127.0.0.1:{port}", keys["admin"])
        wait_until(lambda: release.http.get("/readyz").is_success, ignoring=[httpx.TransportError])
        fill_leaking_venue(release)
        expected = fill_main_venue(release)
        expected["keys"] = keys
        expected["listed_keys"] = release.call("GET", "/v1/keys")
        expected["audit"] = release.call("GET", "/v1/audit")
        # The server is killed at once, so this push is still waiting in the database.
        release.push("/v1/venues/larch", 96, 0)
    finally:
        server.kill()
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))


def archive(folder):
    def without_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(Path(__file__).with_name(f"0.1.0-{folder.name}.tar.xz"), "w:xz") as file:
        for path in sorted(folder.iterdir()):
            file.add(path, path.name, filter=without_owner)


def install_release(folder):
    source, programs = folder / "source", folder / "environment"
    source.mkdir()
    tree = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", source], input=tree, check=True)
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, programs], check=True)
    variables = os.environ | {"VIRTUAL_ENV": str(programs)}
    subprocess.run([uv, "pip", "install", "-q", source], env=variables, check=True)
    return programs / "bin/footpath"


def main():
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        footpath = install_release(Path(scratch))
        embedded, postgresql = Path(scratch, "embedded"), Path(scratch, "postgresql")
        write_deployment(footpath, embedded)
        archive(embedded)

        url = postgres.new_database()
        write_deployment(footpath, postgresql, database_url=url)
        dump = [postgres.programs / "pg_dump", "-Fc", "-Z0", "-f", postgresql / "database.dump"]
        subprocess.run([*dump, url], check=True)
        archive(postgresql)


if __name__ == "__main__":
    main()
