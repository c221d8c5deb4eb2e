"""The default model's features, checked against values worked out by hand."""

import datetime as dt
from math import log, sqrt
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footpath.attribute_classifier.blend import _columns_read
from footpath.attribute_classifier.feature_blocks import BLOCKS
from footpath.attribute_classifier.features import (
    Visitors,
    _all_blocks,
    features,
    fit_space,
    stays_by_place,
)
from footpath.shared.domain.clock import MINUTE_US
from footpath.shared.domain.places import Place, Places

ZONE = "Asia/Tokyo"
MONDAY = dt.datetime(2026, 3, 2, tzinfo=ZoneInfo(ZONE))
# That Monday, in days since 1970.
DAY = 20_514
BAKERY, BOOKS, CAFE = range(3)
FOOD, SHOPS = range(2)
PLACES = Places(
    items=[
        Place(name=name, category=category, sensors=[name])
        for name, category in (("Bakery", "Food"), ("Books", "Shops"), ("Cafe", "Food"))
    ]
)
LN2 = log(2)
# A stay is (visit, place, minutes from Monday's midnight, length in minutes). Lengths and walks
# are one less than a power of two, so their logs are multiples of LN2.
STAYS = [
    (1, BAKERY, 10 * 60, 15),
    (1, BOOKS, 10 * 60 + 18, 63),  # after a walk of 3 minutes
    (1, CAFE, 12 * 60 + 24, 7),  # after 63
    (2, BOOKS, (24 + 18) * 60, 3),
    (2, BAKERY, (24 + 18) * 60 + 10, 31),  # after 7
]
# With these, the five stays' z-scores are 0, 4 (clipped to 3), -1, 0 and 1.
USUAL_DWELL = np.array([[4, 2, 4], [1, 1, 1]]) * LN2
DAMPING = 1 / sqrt(1 + 5 / 20)


def batch(stays_by_visitor, mixes=None, likeness=None):
    count, midnight_us = len(stays_by_visitor), int(MONDAY.timestamp()) * 10**6
    rows = [
        (row, visit, place, *(midnight_us + m * MINUTE_US for m in (start, start + minutes)))
        for row, stays in enumerate(stays_by_visitor)
        for visit, place, start, minutes in stays
    ]
    schema = dict.fromkeys(("row", "visit", "place", "start_us", "end_us"), pl.Int64)
    return Visitors(
        count,
        pl.DataFrame(rows, schema, orient="row"),
        np.tile([0.25, 0.75], (count, 1)) if mixes is None else mixes,
        np.tile([0.5, 0, 1], (count, 1)) if likeness is None else likeness,
    )


def assert_blocks(expected):
    """Compare {block: {column: value}} with the non-zero features of the visitor of STAYS."""
    blocks = dict(_all_blocks(batch([STAYS]), PLACES, ZONE, USUAL_DWELL))
    for name, wanted in expected.items():
        entries = zip(blocks[name].indices.tolist(), blocks[name].data, strict=True)
        found = {column: value for column, value in entries if abs(value) > 1e-12}
        assert found == pytest.approx(wanted, rel=1e-9), name


def test_stays_are_counted_and_timed_by_place():
    assert_blocks(
        {
            "stays by place": {BAKERY: 2 * DAMPING, BOOKS: 2 * DAMPING, CAFE: DAMPING},
            "share by place": {BAKERY: sqrt(0.4), BOOKS: sqrt(0.4), CAFE: sqrt(0.2)},
            "seen by place": {BAKERY: 1, BOOKS: 1, CAFE: 1},
            "minutes by place": {BAKERY: log(47), BOOKS: log(67), CAFE: log(8)},
            "long stays by place": {BAKERY: DAMPING, BOOKS: 3 * DAMPING, CAFE: -DAMPING},
            "interest by place": {BAKERY: 2.5 * DAMPING, BOOKS: 3.5 * DAMPING, CAFE: DAMPING / 2},
        }
    )
    assert stays_by_place(batch([[], STAYS]), PLACES).toarray().tolist() == [[0, 0, 0], [2, 2, 1]]


def test_a_category_pools_the_stays_of_its_places():
    assert_blocks(
        {
            "stays by category": {FOOD: 3 * DAMPING, SHOPS: 2 * DAMPING},
            "share by category": {FOOD: sqrt(0.6), SHOPS: sqrt(0.4)},
            "seen by category": {FOOD: 1, SHOPS: 1},
            "minutes by category": {FOOD: log(54), SHOPS: log(67)},
            # The long stay at the bakery and the short one at the cafe cancel out.
            "long stays by category": {SHOPS: 3 * DAMPING},
            "interest by category": {FOOD: 3 * DAMPING, SHOPS: 3.5 * DAMPING},
        }
    )


def test_moves_are_counted_only_within_a_visit():
    moves = [BAKERY * 24 + BOOKS, BOOKS * 24 + CAFE, BOOKS * 24 + BAKERY]
    assert_blocks(
        {
            "place and next": dict.fromkeys(moves, LN2),
            "category and next": {FOOD * 24 + SHOPS: LN2, SHOPS * 24 + FOOD: log(3)},
        }
    )


def test_arrivals_are_counted_in_periods_of_three_hours():
    places = [BAKERY * 8 + 3, BOOKS * 8 + 3, CAFE * 8 + 4, BOOKS * 8 + 6, BAKERY * 8 + 6]
    categories = [FOOD * 8 + 3, SHOPS * 8 + 3, FOOD * 8 + 4, SHOPS * 8 + 6, FOOD * 8 + 6]
    assert_blocks(
        {
            "place and arrival": dict.fromkeys(places, LN2),
            "category and arrival": dict.fromkeys(categories, LN2),
        }
    )


def test_time_is_split_by_the_hours_and_weekdays_of_the_venues_clock():
    def log_hours(minutes):
        return {column: log(1 + length / 60) for column, length in minutes.items()}

    food = {FOOD * 12 + 5: 15, FOOD * 12 + 6: 7, FOOD * 12 + 9: 31}
    assert_blocks(
        {
            "hours": log_hours({10: 15 + 42, 11: 21, 12: 7, 18: 3 + 31}),
            "category and hour": log_hours({**food, SHOPS * 12 + 5: 63, SHOPS * 12 + 9: 3}),
            "arrivals by hour": {10: log(3), 12: LN2, 18: log(3)},
            # Thursday is 0.
            "weekdays": {4: LN2, 5: LN2},
        }
    )


def test_occasions_are_calendar_periods():
    def root_shares(*counts):
        return {period * 24 + category: sqrt(stays / 5) for period, category, stays in counts}

    def five_stays(first, second, third):
        pairs = [(first, FOOD), (first, SHOPS), (second, FOOD), (third, SHOPS), (third, FOOD)]
        return root_shares(*((*pair, 1) for pair in pairs))

    hour, quarter = DAY * 24, DAY * 4
    assert_blocks(
        {
            "category that hour": five_stays(hour + 10, hour + 12, hour + 42),
            "category that afternoon": five_stays(quarter + 1, quarter + 2, quarter + 7),
            "category that day": root_shares(
                (DAY, FOOD, 2), (DAY, SHOPS, 1), (DAY + 1, FOOD, 1), (DAY + 1, SHOPS, 1)
            ),
            "category that week": root_shares((2930, FOOD, 3), (2930, SHOPS, 2)),
            "that hour": {hour + 10: LN2, hour + 42: LN2},
        }
    )


def test_each_visit_has_a_first_and_a_last_category():
    assert_blocks({"first category": {FOOD: LN2, SHOPS: LN2}, "last category": {FOOD: log(3)}})


def test_times_are_averaged_over_the_stays_in_a_category():
    assert_blocks(
        {
            "arrival by category": {FOOD: (40 + 34 / 60) / 3, SHOPS: (28 + 18 / 60) / 2},
            "departure by category": {FOOD: (40 + 87 / 60) / 3, SHOPS: (29 + 24 / 60) / 2},
            "dwell by category": {FOOD: 53 / 3, SHOPS: 33},
            "walk by category": {FOOD: (0 + 6 + 3) / 3 * LN2, SHOPS: (2 + 0) / 2 * LN2},
        }
    )


def test_the_summary_covers_all_of_a_visitors_stays():
    summary = [
        log(1 + 5),  # stays
        log(1 + 2),  # visits
        log(1 + 3),  # places
        log(1 + 119),  # minutes
        (0 + 3 - 1 + 0 + 1) / 5,  # mean z-score
        (2 + 6 + 3) / 3 * LN2,  # mean log walk
        log(1 + 73 / 2),  # minutes walked a visit
        (10 + 18) / 2 / 4,  # first arrival
        (30 + 34 / 60) / 2 / 4,  # last arrival
        (30 + 72 / 60) / 2 / 4,  # last departure
    ]
    mean_start_minutes = (600 + 618 + 744 + 2520 + 2530) / 5
    assert_blocks(
        {"habits": dict(enumerate(summary)), "dates": {0: DAY + mean_start_minutes / 1440}}
    )


def test_mixes_are_also_weighted_by_stays_and_likeness_is_passed_through():
    # The weight is 5 * DAMPING / 3, or 1.4907.
    assert_blocks({"patterns": {0: 0.25, 1: 0.75, 2: 0.373, 3: 1.118}, "paths": {0: 0.5, 2: 1}})


def test_a_places_usual_dwell_is_pulled_towards_the_venues():
    space, _ = fit_space(batch([STAYS]), PLACES, ZONE)
    # In units of LN2 the stays last 4 and 5, 6 and 2, and 3. Their mean is 4.
    assert space.usual_dwell[0] / LN2 == pytest.approx([13 / 3, 4, 3.5])
    squares = np.array([1 / 9 + 4 / 9, 4 + 4, 1 / 4])
    variance = (squares + squares.sum() / 5) / [3, 3, 2] * LN2**2
    assert space.usual_dwell[1] == pytest.approx(np.sqrt(variance + 0.001))


def test_a_column_is_kept_only_if_two_visitors_fill_it():
    space, x = fit_space(batch([STAYS, [(1, CAFE, 600, 15)]]), PLACES, ZONE)
    assert space.columns["minutes by place"].tolist() == [CAFE]
    assert x.toarray()[:, space.blocks == "minutes by place"].ravel() == pytest.approx(
        [log(8), log(16)]
    )


def test_blocks_of_pairs_keep_fewer_columns_than_others():
    places = Places.one_for_each([f"sensor {n}" for n in range(400)])
    tour = [(1, place, 2 * place, 1) for place in range(400)]
    space, _ = fit_space(batch([tour, tour]), places, ZONE)
    assert len(space.columns["seen by place"]) == 400
    assert {len(space.columns[name]) for name in BLOCKS if " and " in name} == {300}


def test_the_table_declares_every_block_in_the_order_of_the_matrix():
    assert list(fit_space(batch([STAYS]), PLACES, ZONE)[0].columns) == list(BLOCKS)


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("minutes by place", "linear plain trees networks"),
        ("place and next", "linear plain trees networks"),
        ("share by place", "linear trees networks"),
        ("that hour", "linear plain"),
        ("dates", "trees"),
        ("minutes and seconds", "linear trees networks"),
    ],
)
def test_the_table_and_not_the_spelling_says_which_models_read_a_block(name, members):
    reads = _columns_read(np.array([name, "hours"]))
    assert [member for member, mask in reads.items() if mask[0]] == members.split()


def test_every_model_reads_a_matrix_with_no_declared_block():
    assert all(mask.all() for mask in _columns_read(np.array(["all", "all"])).values())


def random_visitors(seed, count):
    """Return stays, mixes and likeness. Some visitors have no stay, and some stays no length."""
    rng, stays_by_visitor = np.random.default_rng(seed), []
    for _ in range(count):
        stays, visit, minute = [], 1, int(rng.integers(1440))
        for _ in range(rng.integers(8)):
            length = int(rng.choice([0, 5, 40, 130]))
            stays.append((visit, int(rng.integers(3)), minute, length))
            leaves = bool(rng.random() < 0.3)
            visit, minute = visit + leaves, minute + length + int(rng.integers(20)) + 600 * leaves
        stays_by_visitor.append(stays)
    return stays_by_visitor, rng.dirichlet([1, 1], count), rng.random((count, 3))


@pytest.fixture(scope="module")
def space():
    return fit_space(batch(*random_visitors(0, 300)), PLACES, ZONE)[0]


def test_the_training_visitors_get_the_same_features_when_scored():
    visitors = batch(*random_visitors(1, 50))
    space, x = fit_space(visitors, PLACES, ZONE)
    assert np.array_equal(features(visitors, PLACES, ZONE, space).toarray(), x.toarray())


@given(seed=st.integers(0, 10_000), row=st.integers(0, 5))
def test_a_visitors_features_do_not_depend_on_the_others_in_the_batch(space, seed, row):
    everyone = random_visitors(seed, 6)
    together = features(batch(*everyone), PLACES, ZONE, space).toarray()
    alone = features(batch(*(part[row : row + 1] for part in everyone)), PLACES, ZONE, space)
    assert np.array_equal(alone.toarray()[0], together[row])


@given(seed=st.integers(0, 10_000), others=st.integers(0, 4), position=st.integers(0, 4))
def test_a_visitor_with_no_stays_gets_a_finite_row(space, seed, others, position):
    stays, mixes, likeness = random_visitors(seed, others + 1)
    row = min(position, others)
    stays[row] = []
    x = features(batch(stays, mixes, likeness), PLACES, ZONE, space).toarray()
    assert np.isfinite(x).all()
    assert not x[row, ~np.isin(space.blocks, ["patterns", "paths"])].any()
