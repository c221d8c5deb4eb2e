import json
import signal
import subprocess

import polars as pl
import psutil
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.deployment import FOOTPATH, environment, footpath
from tests.support.servers import free_port, wait_until
from tests.support.venues import log_of, reference, run_arguments

FILES = {"predictions.csv", "stays.csv", "visits.csv", "report.json", "report.html"}


def test_real_diaries_give_five_files_and_useful_predictions(tmp_path):
    folder = reference("data", "nantes-diaries")
    done = footpath("run", *run_arguments(folder), "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert {path.name for path in tmp_path.iterdir()} == FILES
    truth = pl.read_csv(folder / "truth.csv").select(customer_id="device", truth="gender")
    scored = pl.read_csv(tmp_path / "predictions.csv").join(truth, "customer_id")
    scored = scored.filter(pl.col("gender").is_null())
    assert roc_auc_score(scored["truth"] == "male", scored["p_gender_male"]) > 0.60


def test_a_run_on_a_shared_redis_leaves_no_key_there(redis, tmp_path):
    (log := tmp_path / "log.csv").write_bytes(log_of(("a", "A", 0, 5)))
    keys_before = set(redis.client().keys())
    done = footpath("run", log, "--out", tmp_path / "out", broker_url=redis.url)
    assert done.returncode == 0, done.stderr
    assert pl.read_csv(tmp_path / "out/stays.csv").height == 1
    assert set(redis.client().keys()) == keys_before


def test_a_store_with_no_people_file_gets_visits_and_patterns(server, tmp_path):
    arguments = run_arguments(reference("data", "zoyi-store"), "wifi_sessions.tsv")
    done = server.run("run", *arguments, "--name", "zoyi", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "needs a people file" in done.stdout
    assert pl.read_csv(tmp_path / "visits.csv").height > 900
    assert len(json.loads((tmp_path / "report.json").read_text())["patterns"]) >= 2


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"device,sensor,hour\na,b,3\n", [], "No column for time"),
        (b"", [], "The file is empty"),
        (b"device,sensor,time\n", [], "holds no sightings"),
        (b"device,sensor,time\na,b,2026-03-02 10:00\n", [], "time zone is needed"),
        (log_of(("a", "b", 0, 5)), ["--timezone", "Europe/Pariss"], "did you mean 'Europe/Paris'"),
    ],
)
def test_bad_input_gets_one_message(server, tmp_path, content, options, cause):
    (tmp_path / "log.csv").write_bytes(content)
    done = server.run(
        "run", tmp_path / "log.csv", *options, "--name", tmp_path.name, "--out", tmp_path / "out"
    )
    assert done.returncode == 1
    assert cause in done.stderr
    assert done.stderr.count("Error") == 1
    assert "Traceback" not in done.stderr
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("command", ["run", "serve", "worker"])
def test_an_unreachable_broker_is_named_without_its_password(command, tmp_path):
    (tmp_path / "log.csv").write_bytes(log_of(("a", "b", 0, 5)))
    arguments = {
        "run": [tmp_path / "log.csv", "--out", tmp_path],
        "serve": ["--port", 0],
        "worker": ["ingest"],
    }
    url = f"redis://:hunter2@127.0.0.1:{free_port()}"
    done = footpath(command, *arguments[command], broker_url=url, data_dir=tmp_path / "data")
    assert done.returncode == 1
    assert done.stderr.startswith("Error: Cannot reach the broker")
    assert done.stderr.count("\n") == 1
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_run_leaves_no_process(mall, tmp_path, ending):
    mall.write(tmp_path)
    (scratch := tmp_path / "scratch").mkdir()
    run = psutil.Popen(
        [FOOTPATH, "run", *run_arguments(tmp_path), "--out", tmp_path / "out"],
        env=environment() | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert any(line.startswith(b"Reading") for line in run.stderr)
    children = run.children(recursive=True)
    assert len(children) >= 6
    run.send_signal(ending)
    assert b"Traceback" not in run.communicate(timeout=60)[1]
    wait_until(
        lambda: all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children),
        30,
        [psutil.NoSuchProcess],
    )
    if ending == signal.SIGINT:
        assert run.returncode == 130
        assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise OSError('no libomp.\\n  - Run `brew install libomp`')", "brew install libomp"),
        ("raise ImportError('no libomp')", "exit code 1.\nImportError: no libomp"),
        ("import os; os.kill(os.getpid(), 9)", "killed 3 times, lately by SIGKILL"),
    ],
    ids=["system library", "import", "killed"],
)
def test_a_worker_that_cannot_start_stops_the_run_with_the_cause(tmp_path, fault, cause):
    (tmp_path / "log.csv").write_bytes(log_of(("a", "b", 0, 5)))
    (tmp_path / "xgboost.py").write_text(fault)
    done = footpath("run", tmp_path / "log.csv", "--out", tmp_path / "out", PYTHONPATH=tmp_path)
    assert done.returncode == 1
    assert "Error: The attribute-classifier worker" in done.stderr
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_footfall_asks_a_server(server, venue):
    venue.upload(log_of(("a", "A", 0, 5), ("a", "A", 1440, 1445), ("b", "B", 1440, 1445)))
    name = venue.wait_until_up_to_date().name
    question = ["footfall", "--name", name, "--from", "2026-03-03", "--compare", "previous"]
    assert "Change: visitors +100.0%, visits +100.0%." in server.run(*question).stdout
    rows = pl.read_csv(server.run(*question, "--place", "a", "--format", "csv").stdout.encode())
    assert rows["from", "visitors"].rows() == [("2026-03-03", 1), ("2026-03-02", 1)]
    assert "by: Input should be 'hour'" in server.run(*question, "--by", "year").stderr
