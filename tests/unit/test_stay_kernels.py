"""The compiled loops that find stays, against slow ones that are plainly right."""

from itertools import groupby, pairwise, product

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from footpath.sessionizer import _point_kernels, sessionize
from tests.support.venues import T0

PLACES = 3


def score_of(sequence, probes, penalty):
    moves = sum(first != second for first, second in pairwise(sequence))
    earned = sum(probe.get(place, 0) for place, probe in zip(sequence, probes, strict=True))
    return earned - moves * penalty


# What a probe earns each place that heard it.
probe = st.dictionaries(st.integers(0, PLACES - 1), st.integers(0, 40), min_size=1)


@settings(max_examples=200)
@given(st.lists(probe, min_size=1, max_size=6), st.integers(1, 50))
def test_no_sequence_of_places_scores_higher_than_the_kernels(probes, penalty):
    place, gain = zip(*(heard for one in probes for heard in one.items()), strict=True)
    first_rows = np.cumsum([0, *map(len, probes)])
    chosen = np.empty(len(place), np.int32)
    _point_kernels._best_sequence(
        np.array(place, np.int32),
        np.array(gain, float),
        first_rows,
        float(penalty),
        np.empty((PLACES, 3)),
        np.empty((len(place), 3), np.int32),
        chosen,
    )
    # A sequence starts at a place that heard the first probe.
    every_sequence = product(probes[0], *[range(PLACES)] * (len(probes) - 1))
    best = max(score_of(one, probes, penalty) for one in every_sequence)
    assert score_of(chosen[first_rows[:-1]].tolist(), probes, penalty) == best


sighting = st.tuples(st.sampled_from("ABC"), st.integers(0, 40), st.integers(-90, -40))


@settings(max_examples=200)
@given(st.lists(sighting, min_size=1, max_size=40))
def test_widened_stays_never_overlap_or_start_before_the_first_sighting(heard):
    log = pl.DataFrame(heard, ["sensor", "time", "rssi"], orient="row")
    log = log.with_columns(time=T0 + 50 * pl.col("time"), device=pl.lit("p"))
    stays = sessionize(log, stay_gap_minutes=3)
    times = [log["time"].min(), *stays["start", "end"].to_numpy().ravel()]
    assert times == sorted(times)
    assert times[-1] <= log["time"].max() + 45
    assert (stays["end"] - stays["start"] >= 60).all()


def place_in_each_second(intervals):
    """The latest interval to start wins, then the shortest, then the first by name."""
    owners = {}
    for second in range(max(start + length for _, start, length in intervals)):
        covering = [
            (-start, length, name)
            for name, start, length in intervals
            if start <= second < start + length
        ]
        if covering:
            owners[second] = min(covering)[2]
    return owners


def stays_of(intervals, **options):
    log = pl.DataFrame(intervals, ["sensor", "time", "dwell"], orient="row")
    log = log.with_columns(pl.col("time") + T0, device=pl.lit("p"))
    found = sessionize(log, stay_gap_minutes=0.001, **options).drop("device").rows()
    return [(name, round(start - T0), round(end - T0)) for name, start, end in found]


intervals = st.lists(
    st.tuples(st.sampled_from("ABC"), st.integers(0, 60), st.integers(10, 40)),
    min_size=1,
    max_size=8,
)


@settings(max_examples=100)
@given(intervals)
def test_overlaps_are_resolved_as_if_second_by_second(intervals):
    owners, expected = place_in_each_second(intervals), []
    runs = groupby(enumerate(owners), lambda item: (item[1] - item[0], owners[item[1]]))
    for (_, name), run in runs:
        seconds = [second for _, second in run]
        expected.append((name, seconds[0], seconds[-1] + 1))
    assert stays_of(intervals, min_stay_seconds=0) == expected


@settings(max_examples=100)
@given(intervals)
def test_absorbing_slivers_leaves_none_and_covers_the_same_seconds(intervals):
    stays = stays_of(intervals, min_stay_seconds=10)
    assert all(end - start >= 10 for _, start, end in stays)
    covered = [second for _, start, end in stays for second in range(start, end)]
    assert covered == list(place_in_each_second(intervals))
    for name, start, end in stays_of(intervals, min_stay_seconds=0):
        is_kept = any(one[0] == name and one[1] <= start and end <= one[2] for one in stays)
        assert is_kept or end - start < 10
