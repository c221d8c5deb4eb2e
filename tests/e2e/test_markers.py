"""Marker text is planted in all that must stay private, and sought in every answer and file."""

import itertools
import json
import re

import polars as pl
import pytest

from footpath.gateway.access.sessions import COOKIE, open_session
from footpath.gateway.venues.tables import venues
from tests.support.deployment import Deployment
from tests.support.servers import shared_settings
from tests.support.stored import files_in, objects_of, tables_of
from tests.support.venues import T0, analyse, csv, follow, settle

DEVICE, PRIVATE, RARE = "zqdevice", "zqprivate", "zqrare"
PLACE, CATEGORY, SENSOR, ERASED = "zqclinic", "zqcare", "zqsensor", "zqerased"
SCOPES = ("admin", "campaign", "viewer", "ingest", "metrics")
FEED_SECRET = "a-feed-secret-for-tests"


@pytest.fixture(params=["embedded", "cluster"])
def deployment(request):
    """A deployment of its own, with the folders in which its logs and its queue lie."""
    settings, folders = {}, []
    if request.param == "cluster":
        servers = list(map(request.getfixturevalue, ("redis", "pgbouncer", "s3")))
        settings, folders = shared_settings(*servers), [servers[0].folder]
    with Deployment(**settings, log_level="debug") as deployment:
        deployment.folders = [deployment.folder, *folders]
        yield deployment.separately()


def places(sensitive):
    rows = f"a,Shoes,Clothing,\nb,Balls,Sports,\n{SENSOR},{PLACE},{CATEGORY},{sensitive}"
    return f"sensor,place,category,sensitive\n{rows}".encode()


def people():
    numbers = range(60)
    columns = {
        "device": [f"{DEVICE}{n}" for n in numbers],
        "customer_id": [f"C-{n}" if n else ERASED for n in numbers],
        "gender": [["female", "male"][n % 2] if n % 5 else None for n in numbers],
        "tier": [["basic", "gold"][n % 2] if n else RARE for n in numbers],
        "email": [f"{PRIVATE}{n}@example.com" for n in numbers],
        "diagnosis": [PRIVATE for _ in numbers],
        "seen at": [f"{PRIVATE} said this on day {n}" for n in numbers],
    }
    return csv(pl.DataFrame(columns))


def sightings():
    rows = ["device,sensor,time,dwell"]
    for n, day in itertools.product(range(70), range(4)):
        rows.append(f"{DEVICE}{n},{'ab'[n % 2]},{T0 + day * 86_400},900")
        # The sensor falls silent after two days, which a report would remark on.
        if n % 3 < 2 and day < 2:
            rows.append(f"{DEVICE}{n},{SENSOR},{T0 + day * 86_400 + 1000},3000")
    return "\n".join(rows).encode()


def holding(contents, *markers):
    """Return the names of the contents that hold any of the markers."""
    return {name for name in contents for one in markers if one.encode() in contents[name].lower()}


class Search:
    """Asks every GET route of the OpenAPI description, and every page, with every kind of key."""

    def __init__(self, deployment, venue):
        self.deployment, self.venue = deployment, venue
        self.paths = venue.client.call("GET", "/openapi.json")["paths"]
        self.clients = {scope: deployment.client(scope).http for scope in SCOPES}
        self.clients["bound"] = deployment.client("admin", "larch").http
        self.clients["session"] = deployment.client("admin").http
        key_id = venue.client.call("GET", "/v1/keys")[-1]["id"]
        del self.clients["session"].headers["authorization"]
        self.clients["session"].cookies[COOKIE] = open_session(deployment.database, key_id)
        self.answered = set()

    def _choices(self, parameter):
        """Return the values to try. A new route whose parameter is not known here fails."""
        if enum := parameter["schema"].get("enum"):
            return enum
        return {
            "venue": lambda: ["larch"],
            "customer_id": lambda: ["C-1", ERASED],
            "id": lambda: ["C-1", ERASED],
            "name": lambda: [one["name"] for one in self.venue.call("GET", "/audiences")],
            "job_id": lambda: [one["id"] for one in self.venue.call("GET", "/jobs")][-2:],
            "upload_id": lambda: [one["id"] for one in self.venue.call("GET", "/uploads")],
            "since": lambda: ["2026-03-03"],
        }[parameter["name"]]()

    def _requests(self):
        for path, operations in self.paths.items():
            if "get" in operations:
                needed = [one for one in operations["get"].get("parameters", []) if one["required"]]
                if path.endswith("/cross-visits"):
                    needed.append({"name": "place", "schema": {"enum": ["Shoes"]}})
                for values in itertools.product(*map(self._choices, needed)):
                    given = {one["name"]: value for one, value in zip(needed, values, strict=True)}
                    query = {name: given[name] for name in given if f"{{{name}}}" not in path}
                    yield path, path.format(**given), query
        for tab in ("data", "results", "audiences", "customers"):
            yield "pages", f"/venues/larch/{tab}", {}
        yield "pages", "/", {}

    def in_answers(self, *markers, with_reasons=True):
        """Return the (route, marker) pairs that were found. Two markers are always sought."""
        found, markers = set(), (*markers, DEVICE, PRIVATE)
        for (route, url, query), client in itertools.product(
            self._requests(), self.clients.values()
        ):
            # Workers find reasons, so while one is stopped a served customer's can only time out.
            if url.endswith("/C-1/reasons") and not with_reasons:
                continue
            response = client.get(url, params=query)
            assert response.status_code < 500, url
            if response.is_success:
                self.answered.add(route)
            # The report's scripts are a library's, and are 5 MB long.
            text = response.text.partition("</main>")[0].lower()
            # A lookup of several ids repeats those that it did not find.
            text = re.sub(r'"missing":\[.*?\]', "", text)
            found |= {(route, marker) for marker in markers if marker in text}
        # An error offers the names that a rule may use.
        unknown = [{kind: ["unknown"]} for kind in ("places", "categories", "patterns")]
        for rule in [*unknown, {"attributes": {"tier": {"values": ["unknown"]}}}]:
            text = (
                self.clients["campaign"]
                .post(f"{self.venue.path}/audience-previews", json=rule)
                .text
            )
            found |= {("previews", marker) for marker in markers if marker in text.lower()}
        return found

    def in_storage(self, *markers):
        """Return the files, objects and tables that hold these markers, or the usual two."""
        kept = objects_of(self.deployment) | tables_of(self.deployment)
        for folder in self.deployment.folders:
            kept |= files_in(folder)
        return holding(kept, *markers, DEVICE, PRIVATE)


def hold_jobs(deployment):
    """Stop the last service, so that no job can end."""
    worker = deployment.processes.pop("attribute-classifier")
    worker.popen.terminate()
    worker.popen.wait()


def stop_waiting(deployment):
    """Have requests for withheld results refused at once, as they are after a while."""
    deployment.database.write(venues.update().values(withheld_at=0))


def routes_with(found, *markers):
    return {route.removeprefix("/v1/venues/{venue}") for route, one in found if one in markers}


def test_no_marker_is_where_the_docs_say_there_is_none(deployment):
    venue = deployment.client().venue("larch")
    venue.configure({"timezone": "UTC"})
    search = Search(deployment, venue)
    own_record = {"/customers/{customer_id}", "/customers", "/predictions", "/results/{name}"}
    own_record |= {"/customer-exports/{customer_id}", "/customer-exports"}
    own_record.add("/customers/{customer_id}/reasons")

    # Uploads, good and bad, and a push.
    venue.put_places(places("no"))
    venue.put_people(people())
    venue.wait_until_read(venue.upload(sightings() + f"\n{DEVICE}1,a,noon,1".encode()))
    headerless = f"{PRIVATE}@example.com,{DEVICE}1\n{PRIVATE}2@example.com,{DEVICE}2".encode()
    assert venue.wait_until_read(venue.upload(headerless, "bad.csv")).error
    venue.call("PUT", "/feeds/raddec", json={"secret": FEED_SECRET})
    push = {"transmitterId": f"{DEVICE}1", "receiverId": "a", "rssi": -60, "timestamp": T0 * 1000}
    headers = {"Authorization": f"Bearer {FEED_SECRET}"}
    assert venue.call("POST", "/feeds/raddec", json=push, headers=headers)["sightings"] == 1
    assert "bad.csv" in venue.client.wait(venue.start_job()).error
    assert search.in_answers() == search.in_storage() == set()

    # Jobs, of which one fails with the place's name in its error, and audiences that name it.
    venue.configure({"patterns": {"named": {"visit": {"places": [f"{PLACE}s"]}}}})
    assert PLACE in venue.client.wait(venue.start_job()).error
    named = {
        "evening": {"places": [PLACE, "Shoes"], "hours": "18-20"},
        f"{CATEGORY} lunch": {"hours": "12-14"},
    }
    venue.configure({"patterns": {"named": named, "free": 3}})
    patterns = [pattern["name"] for pattern in analyse(venue)["patterns"]]
    assert any(PLACE in name for name in patterns[2:])
    venue.save_audience("by-place", {"places": [PLACE], "control_share": 0.3})
    venue.save_audience("by-category", {"categories": [CATEGORY.upper(), "Sports"]})
    venue.save_audience("by-pattern", {"patterns": [n for n in patterns if CATEGORY in n]})
    cursor, _ = follow(venue, copy := {})
    assert search.in_storage() == set()
    # The search does find what is there.
    found = search.in_answers(PLACE, CATEGORY, RARE)
    assert routes_with(found, DEVICE, PRIVATE) == set()
    assert {"/patterns", "/jobs", "", "pages"} < routes_with(found, PLACE, CATEGORY)
    assert routes_with(found, RARE) == own_record | {"/audiences/{name}/members.{suffix}"}
    assert search.in_storage(ERASED)

    # Hiding: while the job cannot end, after it, and after one more.
    hold_jobs(deployment)
    venue.put_places(places("yes"))
    stop_waiting(deployment)
    assert venue.call("GET")["withheld"] == ["findings", "predictions"]
    assert search.in_answers(PLACE, CATEGORY, SENSOR) == set()
    deployment.start_workers()
    settle(venue)
    assert search.in_answers(PLACE, CATEGORY, SENSOR) == set()
    analyse(venue)
    assert search.in_answers(PLACE, CATEGORY, SENSOR) == set()
    assert {key.split("/")[1] for key in holding(objects_of(deployment), PLACE, CATEGORY)} == {
        "places"
    }
    assert holding(tables_of(deployment), PLACE, CATEGORY) == {
        "venues",
        "audiences",
        "jobs",
        "tasks",
    }
    cursor, _ = follow(venue, copy, cursor)
    assert CATEGORY not in json.dumps(copy)

    # Erasure. The feed names the id for 30 days, so that pollers delete it.
    hold_jobs(deployment)
    venue.erase(ERASED)
    stop_waiting(deployment)
    assert venue.call("GET")["withheld"] == ["findings"]
    assert search.in_answers(ERASED, RARE, with_reasons=False) == {
        ("/v1/venues/{venue}/predictions", ERASED)
    }
    assert follow(venue, copy, cursor)[1] == [{"customer_id": ERASED, "deleted": True}]
    deployment.start_workers()
    settle(venue)
    assert search.in_answers(ERASED, RARE) == {("/v1/venues/{venue}/predictions", ERASED)}
    assert search.in_storage(RARE) == set()
    assert {name.rpartition("/")[2] for name in search.in_storage(ERASED)} <= {
        "customers",
        "footpath.db",
        "footpath.db-wal",
    }

    get_routes = {path for path, operations in search.paths.items() if "get" in operations}
    assert search.answered == get_routes | {"pages"}
