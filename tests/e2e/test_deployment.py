"""docker-compose.yml's own commands and variables, as processes on real servers."""

import json
import subprocess
import sys
from contextlib import suppress

import kubernetes_validate
import obstore
import pytest
import yaml

from footpath.client import Client
from footpath.shared.storage.tables import tasks
from footpath.shared.tasks.services import SERVICES
from tests.support.deployment import ROOT, Deployment
from tests.support.servers import free_port, program, shared_settings, wait_until
from tests.support.venues import analyse, csv, load, log_of, outcome, settle

MANIFESTS = [
    one
    for path in sorted(ROOT.glob("deploy/kubernetes/*"))
    for one in yaml.safe_load_all(path.read_text())
]


@pytest.fixture(scope="module")
def containers():
    command = [program("docker-compose"), "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]


@pytest.fixture(scope="module")
def composed(containers, redis, postgres, s3):
    """Only addresses and paths change. A second gateway and sessionizer start with the rest."""
    generated = subprocess.check_output(
        [sys.executable, ROOT / "deploy/make_secrets.py"], text=True
    )
    secrets = dict(line.split("=", 1) for line in generated.splitlines())
    local = shared_settings(redis, postgres, s3) | {"secret": secrets["FOOTPATH_SECRET"]}
    with Deployment(**local, shard_sightings=15_000, piece_bytes=300_000) as deployment:
        deployment.second_port = free_port()
        for name, port in [(n, deployment.port) for n in ("gateway", *SERVICES)] + [
            ("gateway", deployment.second_port),
            ("sessionizer", 0),
        ]:
            container, own = containers[name], deployment.folder / f"{name}-{port}"
            arguments = [
                {"0.0.0.0": "127.0.0.1", "8000": port}.get(word, word)
                for word in container["command"]
            ]
            given = {**secrets, **container["environment"]}
            settings = {
                key.removeprefix("FOOTPATH_").lower() if "FOOTPATH" in key else key: given[key]
                for key in given
            }
            paths = {"data_dir": own / "data", "heartbeat_file": f"{own}.alive"}
            deployment.start(own.name, *arguments, **settings | deployment.settings | paths)
        yield deployment.ready().ready(f"http://127.0.0.1:{deployment.second_port}")


def test_shared_servers_and_many_shards_give_the_embedded_results(composed, venue, mall):
    remote = load(composed.client().venue("mall"), mall)
    other = Client(f"http://127.0.0.1:{composed.second_port}", composed.key).venue("mall")
    job = other.client.wait(other.start_job())
    assert job.status == "succeeded", job.error
    for name, least in (("survey", 5), ("find_stays", 4), ("gather", 2)):
        assert (
            len(composed.database.all(tasks.select().filter_by(name=f"sessionizer.{name}")))
            >= least
        )
    analyse(load(venue, mall))
    assert outcome(remote) == outcome(venue)
    assert not list(composed.folder.rglob("objects"))

    lines = [json.loads(line) for line in composed.log.read_text().splitlines()]
    assert {line["service"] for line in lines if line.get("job_id") == job.id} >= {
        "gateway",
        *SERVICES[1:],
    }
    assert not [line for line in lines if "chore" in line]
    metrics = composed.client("metrics").http.get("/metrics").text
    assert 'footpath_queue_length{queue="ingest"} 0' in metrics
    for scaler in (one for one in MANIFESTS if one["kind"] == "HorizontalPodAutoscaler"):
        metric = scaler["spec"]["metrics"][0]["external"]["metric"]
        ((label, value),) = metric["selector"]["matchLabels"].items()
        assert f'{metric["name"]}{{{label}="{value}"}}' in metrics
    assert 'footpath_stage_seconds_count{task="ingest.read_piece"}' in metrics
    assert 'footpath_rows_left_out{reason="staff",venue="mall"}' in metrics


def test_fresh_scores_audiences_and_erasure_work_on_shared_servers(composed):
    venue = composed.client().venue("small")
    venue.configure({"model": {"method": "svm"}})
    venue.put_people(b"device\na\nb")
    venue.upload(log_of(("a", "A", 0, 5)))
    analyse(venue)
    venue.upload(log_of(("b", "A", 0, 5), ("a", "A", 6, 9)))
    settle(venue)
    assert [customer.visits for customer in venue.customers(["a", "b"]).items] == [1, 1]
    venue.erase("a")
    settle(venue)
    assert len(venue.call("GET", "/jobs")) == 2
    assert venue.save_audience("all", {"places": ["A"]}).size == 1
    assert venue.call("GET")["sightings"] == 6
    assert [type(item).__name__ for item in venue.changes().items] == [
        "CustomerPredictions",
        "Deleted",
    ]


def test_a_large_job_does_not_starve_a_small_one(composed, mall):
    large, small = (composed.client().venue(name) for name in ("large", "tiny"))
    small.configure()
    small.upload(log_of(("a", "A", 0, 5)))
    settle(small)
    load(large, mall).wait_until_read(large.upload(csv(mall.sightings) * 6))
    wait_until(
        lambda: composed.database.first(
            tasks.select().filter_by(name="sessionizer.survey", status="pending")
        )
    )
    analyse(small)
    assert not large.call("GET")["up_to_date"], "the large venue's stays are still being found"
    large.call("DELETE")


def test_the_gateway_has_one_fixed_port(containers):
    assert [port["published"] for port in containers["gateway"]["ports"]] == ["8000"]


def test_the_health_checks_pass(composed, containers):
    check = containers["ingest"]["healthcheck"]["test"][1]
    alive = f"{composed.folder}/ingest-{composed.port}.alive"
    wait_until(
        lambda: subprocess.run(check.replace("/tmp/alive", alive), shell=True).returncode == 0
    )
    code = containers["gateway"]["healthcheck"]["test"][-1].replace("8000", str(composed.port))
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_backup_restores_to_the_same_results(composed, redis, postgres, s3):
    venue = composed.client().venue("kept")
    venue.configure({"consent": "everyone"})
    venue.upload(log_of(("a", "A", 0, 5)))
    analyse(venue)
    settle(venue)
    old = composed.settings
    new = shared_settings(redis, postgres, s3) | {"secret": composed.settings["secret"]}
    dump = subprocess.check_output([postgres.programs / "pg_dump", "-Fc", old["database_url"]])
    subprocess.run(
        [postgres.programs / "pg_restore", "-d", new["database_url"]], input=dump, check=True
    )
    source, copy = (s3.bucket(settings["store_url"]) for settings in (old, new))
    for entry in obstore.list(source).collect():
        if "/work/" not in entry["path"]:
            with suppress(FileNotFoundError):
                obstore.put(copy, entry["path"], obstore.get(source, entry["path"]).bytes())
    with Deployment(**new) as restored:
        again = Client(restored.separately(services=[]).url, composed.key).venue("kept")
        assert outcome(again) == outcome(venue)
        assert (
            len(
                again.call("GET", f"/customer-exports/{again.changes().items[0].customer_id}")[
                    "sightings"
                ]
            )
            == 6
        )


@pytest.mark.parametrize(
    "manifest", MANIFESTS, ids=lambda one: f"{one['kind']} {one['metadata']['name']}"
)
def test_the_kubernetes_manifests_are_valid_and_run_the_same_commands(manifest, containers):
    assert kubernetes_validate.validate(manifest, "1.32", strict=True)
    if manifest["kind"] == "Deployment":
        (container,) = manifest["spec"]["template"]["spec"]["containers"]
        assert container["args"] == containers[container["name"]]["command"]
