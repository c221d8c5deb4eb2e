import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pandas as pd
import polars as pl
import psutil
import pytest
from nbclient import NotebookClient

from footpath.notebook import analyse
from footpath.shared.errors import InputError
from tests.support.browser import browser_page

EXAMPLE = Path(__file__).parents[2] / "examples/mall.ipynb"


def test_the_example_runs_in_jupyter_and_its_charts_are_drawn():
    notebook = NotebookClient(nbformat.read(EXAMPLE, 4), timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert int(re.match(r"Right for (\d+)%", outputs[-1].text)[1]) >= 80
    shown = [output.get("data", {}).get("text/html", "") for output in outputs]
    with browser_page("about:") as page:
        page.set_content(next(html for html in shown if "<iframe" in html))
        page.frame_locator("iframe").locator(".chart svg").first.wait_for()
        assert not page.faults


def test_pandas_frames_come_back_exact_from_any_thread_and_leave_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("FOOTPATH_URL", "http://127.0.0.1:9")
    start = pd.Timestamp("2026-03-02 10:00")
    sightings = pd.DataFrame(
        {"device": ["a", "b", 7], "sensor": 1, "time": start, "dwell": pd.Timedelta(minutes=5)}
    ).set_index("time")
    places = pd.DataFrame({"sensor": [1], "place": ["=Café"], "category": pd.Categorical(["Food"])})
    people = pd.DataFrame(
        {"device": ["a", "b", 7], "customer_id": ["007", "-x", "c"], "floor": [1, None, 2]}
    )
    before = set(psutil.Process().children(recursive=True))
    with ThreadPoolExecutor() as pool:
        results = pool.submit(analyse, sightings, places, people, timezone="Asia/Seoul").result()
    stays = results.stays.select("customer_id", "place", "start", "dwell_seconds")
    arrival = start.tz_localize("Asia/Seoul")
    assert stays.rows() == [(name, "=Café", arrival, 300) for name in ("-x", "007", "c")]
    assert results.visits["path"].to_list() == ["Food"] * 3
    assert results.predictions["floor"].to_list() == [None, "1", "2"]
    assert (results.patterns, results.report.counts.stays) == ([], 3)
    (row,) = (
        results.footfall("2026-03-02", by="hour", place="=café")
        .as_frame()
        .drop_nulls("mean_visit_seconds")
        .rows(named=True)
    )
    assert (row["key"], row["visitors"]) == (10, 3)
    assert "3 visitors made 3 visits" in repr(results)
    assert set(psutil.Process().children(recursive=True)) <= before
    assert not list(tmp_path.iterdir())


def test_times_with_no_zone_are_refused():
    log = pl.DataFrame({"device": "a", "sensor": "A", "time": [pd.Timestamp("2026-03-02 10:00")]})
    with pytest.raises(InputError, match="timezone"):
        analyse(log)


@pytest.mark.parametrize(
    ("sightings", "settings", "cause"),
    [
        ("no-such.csv", {}, "there is no file no-such.csv"),
        ({"device": []}, {}, "must be a pandas or polars frame, not a dict"),
        (pl.DataFrame(), {"time_zone": "UTC"}, "time_zone"),
    ],
)
def test_a_wrong_argument_is_named(sightings, settings, cause):
    with pytest.raises(InputError, match=cause):
        analyse(sightings, **settings)
