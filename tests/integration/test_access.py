import re
import subprocess

import httpx
import pytest

from footpath.client import ApiError
from tests.support.deployment import FOOTPATH, Deployment, footpath
from tests.support.venues import analyse, log_of

V = "/v1/venues/{venue}"
OPEN = {"GET /healthz", "GET /readyz", f"GET {V}/feeds/{{vendor}}", f"POST {V}/feeds/{{vendor}}"}
ALLOWED = {
    "ingest": rf"POST {V}/(sightings|inspect)|GET {V}/uploads/.+",
    "campaign": rf"GET {V}/(predictions|patterns|customers(/.+)?)"
    rf"|POST {V}/customers/lookup|\w+ {V}/audience.+",
    "viewer": rf"GET /v1/footfall|GET {V}/(footfall(.csv)?|cross-visits|occupancy|cohorts)"
    rf"|GET {V}/(figures|patterns|results/.+)",
    "metrics": "GET /metrics",
    "admin": ".+",
}


def test_every_route_with_every_kind_of_key(server):
    paths = server.client().call("GET", "/openapi.json")["paths"]
    routes = {
        f"{method.upper()} {path}" for path, methods in paths.items() for method in methods
    } - OPEN
    assert len(routes) > 35
    clients = {scope: server.client(scope).http for scope in ALLOWED}
    bound = server.client("admin", "elsewhere").http
    for route in sorted(routes):
        method, path = route.split()
        url = re.sub(r"\{\w+\}", "absent", path.replace("{venue}", "-absent"))
        for headers in ({}, {"Authorization": "Bearer fp_wrong"}):
            assert (
                httpx.request(
                    method, server.url + url, headers=headers, trust_env=False
                ).status_code
                == 401
            ), route
        for scope, client in clients.items():
            status = client.request(method, url).status_code
            assert (status not in (401, 403)) == bool(re.fullmatch(ALLOWED[scope], route)), (
                scope,
                route,
            )
        assert "{venue}" not in path or bound.request(method, url).status_code == 403, route


def test_a_bound_key_sees_no_other_venue_nor_its_jobs_or_keys(server, venue):
    job, bound = venue.start_job(), server.client("admin", "own")
    bound.venue("own").configure()
    assert [one["name"] for one in bound.call("GET", "/v1/venues")] == ["own"]
    assert {key["venue"] for key in bound.call("GET", "/v1/keys")} == {"own"}
    assert bound.http.get(f"/v1/jobs/{job.id}").status_code == 404
    assert bound.http.post(f"/v1/jobs/{job.id}/cancel").status_code == 404
    assert bound.http.post("/v1/keys", json={"scope": "admin"}).status_code == 403
    assert bound.http.get("/metrics").status_code == 403


def test_a_viewer_gets_the_report_and_nothing_about_one_person(server, venue):
    venue.upload(log_of(("a", "A", 0, 5), ("a", "B", 6, 9)))
    name = analyse(venue)["venue"]
    viewer = server.client("viewer", name)
    files = ("report.html", "report.json", "stays.csv", "visits.csv", "predictions.csv")
    statuses = [viewer.http.get(f"{venue.path}/results/{file}").status_code for file in files]
    assert statuses == [200, 200, 403, 403, 403]
    assert [one["venue"] for one in viewer.call("GET", "/v1/footfall")["venues"]] == [name]
    pages = [
        viewer.http.get(f"/venues/{name}/{tab}").status_code for tab in ("results", "customers")
    ]
    assert pages == [200, 404]
    for path, field in (("/cross-visits?place=A", "rows"), ("/figures", "flows")):
        assert venue.call("GET", path)[field]
        assert not viewer.venue(name).call("GET", path)[field]


def test_keys_are_listed_and_revoked_from_the_command(server):
    client = server.client("ingest", "to-revoke")
    (line,) = [
        line
        for line in footpath("keys", "list", **server.settings).stdout.splitlines()
        if "to-revoke" in line
    ]
    assert footpath("keys", "revoke", line.split()[0], **server.settings).returncode == 0
    with pytest.raises(ApiError, match="revoked"):
        client.venue("to-revoke").upload(b"x")


def test_bodies_and_rates_past_their_limits_are_refused():
    with Deployment(requests_per_minute=5) as deployment:
        http = deployment.separately(services=[]).client().http
        for content in (bytes(2 << 20), iter([bytes(1 << 20)] * 2)):
            assert http.put("/v1/venues/a", content=content).status_code == 413
        answers = [http.get("/v1/venues") for _ in range(5)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429, 429]
    assert answers[-1].headers["content-type"] == "application/problem+json"
    assert int(answers[-1].headers["retry-after"]) > 0


def test_schemathesis_finds_no_server_error(server, tmp_path):
    venue = server.client().venue("larch")
    venue.configure({"consent": "everyone"})
    venue.upload(log_of(("a", "A", 0, 5)))
    analyse(venue)
    key = server.client("admin").http.headers["authorization"]
    (tmp_path / "schemathesis.toml").write_text('[parameters]\nvenue = "larch"\n')
    conforming = [
        f"{part}_conformance" for part in ("status_code", "content_type", "response_schema")
    ]
    checks = ",".join(["not_a_server_error", *conforming])
    options = [
        "--checks",
        checks,
        "--phases",
        "examples,fuzzing",
        "--max-examples",
        "15",
        "--seed",
        "1",
        "--request-timeout",
        "30",
        "--workers",
        "2",
    ]
    # These two would take the ground from under the rest.
    options += [
        "--exclude-operation-id",
        "delete_venue",
        "--exclude-operation-id",
        "revoke_key",
        "--suppress-health-check",
        "all",
    ]
    command = [
        FOOTPATH.with_name("schemathesis"),
        "run",
        f"{server.url}/openapi.json",
        "-H",
        f"Authorization: {key}",
        *options,
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    venue.call("DELETE")
    assert done.returncode == 0, done.stdout[-6000:]
