"""The Python functions, given pandas' frames and series, blank labels, and needless options."""

import numpy as np
import pandas as pd
import pytest

from footpath.attribute_classifier import (
    AttributeClassifier,
    SensorSVM,
    leave_one_out,
    rank_sensors,
    sensor_curve,
)
from footpath.path_gender import FuzzyCMedoids, FuzzyKNN, MedoidClassifier, PathClassifier
from footpath.sessionizer import sessionize
from footpath.shared.errors import InputError

BLANKS = [None, np.nan, pd.NA, "", " "]
LOG = pd.DataFrame(
    {"device": "p", "sensor": "A", "time": pd.date_range("2026-07-01 10:00", periods=3, freq="min")}
)


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_a_pandas_log_gives_the_same_stays_as_a_polars_one(mall, dtype):
    log = mall.sightings.head(5000)
    frame = pd.DataFrame(log.to_dict(as_series=False)).astype({"device": dtype, "rssi": "Int64"})
    frame["time"] = pd.to_datetime(frame["time"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
    assert sessionize(frame.set_index("time")).equals(sessionize(log))


def test_times_with_no_zone_need_one():
    with pytest.raises(InputError, match="'time' has no time zone"):
        sessionize(LOG)
    start = sessionize(LOG, timezone="Europe/Paris")["start"].item()
    assert start == pd.Timestamp("2026-07-01 08:00Z").timestamp()


def test_a_dwell_may_be_a_duration():
    stays = sessionize(LOG.head(1).assign(dwell=pd.Timedelta(minutes=5)), timezone="UTC")
    assert (stays["end"] - stays["start"]).item() == 300


@pytest.mark.parametrize(
    "option",
    [{"opening_hours": "10:00-20:00"}, {"seed": 1}, {"visit_gap_minutes": 5}, {"min_rssi": -70}],
    ids=lambda option: next(iter(option)),
)
def test_sessionize_refuses_an_option_that_it_would_ignore(option):
    with pytest.raises(InputError, match=next(iter(option))):
        sessionize(LOG, timezone="UTC", **option)


@pytest.fixture(scope="module")
def counts_and_labels():
    y = pd.Series(["a", "b"] * 40, np.arange(80)[::-1], dtype=object)
    counts = np.random.default_rng(0).poisson(np.where(np.c_[y == "a"], [9, 1, 2], [1, 3, 2]))
    y.iloc[:20:4] = BLANKS
    is_labelled = y.isin(["a", "b"])
    return pd.DataFrame(counts, y.index, ["x", "y", "z"]).astype("Int64"), y, is_labelled


@pytest.mark.parametrize("model", [AttributeClassifier, SensorSVM])
def test_a_blank_label_is_unlabelled(counts_and_labels, model):
    counts, y, is_labelled = counts_and_labels
    fitted, without = model().fit(counts, y), model().fit(counts[is_labelled], y[is_labelled])
    scores = "predict_proba" if model is AttributeClassifier else "decision_function"
    assert fitted.classes_.tolist() == ["a", "b"]
    assert np.array_equal(getattr(fitted, scores)(counts), getattr(without, scores)(counts))
    with pytest.raises(ValueError, match="feature names"):
        fitted.predict(counts[["z", "y", "x"]])


def test_held_out_probabilities_keep_their_rows(counts_and_labels):
    counts, y, is_labelled = counts_and_labels
    held_out = AttributeClassifier().fit(counts, y).held_out_
    assert np.array_equal(np.isnan(held_out[:, 0]), ~is_labelled)
    assert np.mean((held_out[is_labelled, 0] > 0.5) == (y[is_labelled] == "a")) > 0.9


@pytest.mark.parametrize("score", [leave_one_out, sensor_curve])
def test_scores_leave_blank_labels_out(counts_and_labels, score):
    counts, y, is_labelled = counts_and_labels
    assert score(counts, y) == score(counts[is_labelled].to_numpy(float), list(y[is_labelled]))
    assert rank_sensors(counts, "freq")[0] == 0


@pytest.mark.parametrize("model", [PathClassifier, MedoidClassifier, FuzzyKNN])
def test_a_path_with_a_blank_label_is_unlabelled(model):
    visits = pd.DataFrame(
        {"path": ["ABC", "XYZ"] * 5 + ["QQ"] * 5, "label": [*["a", "b"] * 5, *BLANKS]},
        index=range(100, 115),
    )
    fitted = model().fit(visits["path"], visits["label"], groups=visits.index.to_series())
    assert fitted.classes_.tolist() == ["a", "b"]
    assert fitted.predict(visits["path"][:2]).tolist() == ["a", "b"]


def test_a_whole_frame_of_paths_and_a_needless_fuzzifier_are_refused():
    with pytest.raises(InputError, match="column of paths"):
        FuzzyCMedoids(1).fit(pd.DataFrame({"path": ["AB"]}))
    with pytest.raises(InputError, match="Split paths"):
        FuzzyCMedoids(1).fit(pd.Series(["Cafes", "Cafes > Books"]))
    with pytest.raises(InputError, match="A path is blank"):
        FuzzyCMedoids(1).fit(pd.Series(["AB", None]))
    with pytest.raises(InputError, match="no effect"):
        MedoidClassifier(m=3, crisp=True).fit(["A", "B"], [0, 1])
