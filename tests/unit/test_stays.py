import tomllib
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footpath.sessionizer import sessionize
from footpath.shared.errors import InputError
from tests.support.reading import sessions
from tests.support.stays import FAINT_NEIGHBOURS, mall_with_stays_from, stay_f1
from tests.support.venues import T0, log_of, reference

DAY = 24 * 60


def minutes(stays):
    return [(place, (start - T0) / 60, (end - T0) / 60) for place, start, end in stays]


@pytest.mark.parametrize(
    ("probe_seconds", "shortest", "reception"),
    [(3, 60, None), (60, 120, None), (60, 120, FAINT_NEIGHBOURS)],
)
def test_stays_of_two_probes_or_more_are_found_through_echoes(probe_seconds, shortest, reception):
    mall = mall_with_stays_from(shortest, 500, reception, seed=5, probe_seconds=probe_seconds)
    assert stay_f1(mall, sessionize(mall.sightings)) >= 0.98


def test_a_store_with_a_weak_sensor_has_a_stay_after_two_probes():
    heard = [("A", -45)] * 6 + [("B", -93)] * 2
    rows = [("p", sensor, T0 + 60 * n, rssi) for n, (sensor, rssi) in enumerate(heard)]
    log = pl.DataFrame(rows, ["device", "sensor", "time", "rssi"], orient="row")
    assert sessionize(log).drop("device").rows() == [("A", T0, T0 + 300), ("B", T0 + 360, T0 + 420)]


def test_silence_is_not_dwell_and_row_order_is_not_time_order():
    header, *rows = log_of(("p", "A", 0, 6), ("p", "B", 23, 25), ("p", "C", 26, 28)).split(b"\n")
    stays, counts = sessions(b"\n".join([header, *rows[::-1], *rows]))
    assert minutes(stays) == [("A", 0, 6), ("B", 23, 25), ("C", 26, 28)]
    assert counts["left_out"]["duplicates"] == counts["rows_kept"] == len(rows)


def test_one_visitor_or_none_give_the_same_columns_as_many(mall):
    for some in (mall.sightings.head(1), mall.sightings.head(0)):
        assert sessionize(some).schema == sessionize(mall.sightings).schema


def test_the_latest_interval_to_start_wins_and_short_ones_go_first():
    log = f"device,sensor,time,dwell\np,A,{T0},600\np,B,{T0 + 60},270\np,C,{T0 + 400},59"
    assert minutes(sessions(log)[0]) == [("A", 0, 1), ("B", 1, 5.5), ("A", 5.5, 10)]


def test_a_sliver_goes_to_the_stay_beside_it_so_the_visit_keeps_its_ends():
    log = f"device,sensor,time,dwell\np,A,{T0},600\np,B,{T0 + 30},300\np,C,{T0 + 480},90"
    assert minutes(sessions(log)[0]) == [("B", 0, 5.5), ("A", 5.5, 8), ("C", 8, 10)]


def test_a_gate_stay_runs_to_the_next_gate():
    log = log_of(("p", "A", 0, 0), ("p", "B", 40, 40), ("p", "A", 200, 200))
    assert minutes(sessions(log, sensor_kind="gate")[0])[1] == ("B", 40, 200)
    assert minutes(sessions(log, sensor_kind="gate", visit_gap_minutes=90)[0]) == [
        ("A", 0, 40),
        ("B", 40, 40),
        ("A", 200, 200),
    ]


def test_a_refused_swipe_is_no_sighting():
    rows = f"9,Lobby,{T0},true\n9,Lab,{T0 + 600},false\n9,Exit,{T0 + 2400},"
    rows += f"\n9,Lab,{T0 + 700},Invalid card\n9,Lab,{T0 + 800},perhaps"
    stays, _ = sessions(f"card_id,reader,time,granted\n{rows}", sensor_kind="gate")
    assert minutes(stays) == [("Lobby", 0, 40), ("Exit", 40, 40)]


def test_a_device_heard_round_the_clock_is_fixed_without_opening_hours():
    night_shifts = [("nurse", "A", day * DAY + 780, day * DAY + 1080) for day in range(4)]
    stays, counts = sessions(log_of(("printer", "B", 0, 5 * DAY), *night_shifts))
    assert counts["devices_left_out"]["fixed_devices"] == 1
    assert {place for place, *_ in stays} == {"A"}


def test_a_random_address_with_a_session_is_a_visitor():
    log = f"device,sensor,time,dwell\nda:00:00:00:00:01,A,{T0},600"
    assert minutes(sessions(log)[0]) == [("A", 0, 10)]


def test_an_unknown_signal_loses_to_any_known_one():
    rows = [
        f"p,{sensor},{T0 + 30 * n},{rssi}"
        for n in range(5)
        for sensor, rssi in (("A", -256), ("B", -99))
    ]
    assert minutes(sessions("\n".join(["device,sensor,time,rssi", *rows]))[0]) == [("B", 0, 2)]


def test_positive_signals_need_a_scale():
    log = pl.DataFrame(
        {
            "device": "p",
            "sensor": ["A", "B"] * 3,
            "time": [T0 + n // 2 * 60 for n in range(6)],
            "rssi": [20, 70] * 3,
        }
    )
    with pytest.raises(InputError, match="rssi_scale"):
        sessionize(log)
    assert [sessionize(log, rssi_scale=s)["place"].item() for s in ("strength", "distance")] == [
        "B",
        "A",
    ]


def test_the_repeated_autumn_hour_is_read_as_the_first_and_counted():
    log = "device,sensor,time,dwell\np,A,2018-10-28 02:30,60\nq,A,2018-10-28 12:00,60"
    stays, counts = sessions(log, timezone="Europe/Berlin")
    assert [start for _, start, _ in stays] == [1540686600, 1540724400]
    assert counts["times_in_a_clock_change"] == 1


@pytest.mark.parametrize("enrolled", [False, True])
def test_fixed_devices_staff_and_random_addresses_are_left_out_unless_enrolled(enrolled):
    passers = [f"da:00:00:00:00:{n:02d}" for n in range(20)]
    log = log_of(
        ("till", "A", 0, DAY * 2),
        *(("clerk", "A", DAY * day, DAY * day + 365) for day in range(3)),
        *((mac, "A", 5, 5) for mac in passers),
        ("00:00:5e:00:53:01", "A", 5, 15),
        ("020000000001"[1:], "Z", 5, 15),
    )
    people = "\n".join(["device", "till", "clerk", *passers]) if enrolled else None
    stays, counts = sessions(
        log, people, "sensor,place,category\nA,A,A", timezone="UTC", opening_hours="9:00-22:00"
    )
    left = [0, 0, 0, 0] if enrolled else [0, 1, 1, 20]
    assert list(counts["devices_left_out"].values()) == left
    assert counts["left_out"]["unknown_sensors"] == 11
    assert counts["left_out"]["outside_opening_hours"] == 2 * 11 * 60
    assert enrolled or minutes(stays) == [("A", 5, 15)]


def test_brnos_tables_and_captures_give_the_same_stays():
    folder = reference("data", "brno-probes")
    settings = tomllib.loads((folder / "venue.toml").read_text())
    for day in sorted(folder.glob("position_*/*.csv")):
        table, capture = (
            sessions(day.with_suffix(kind).read_bytes(), **settings) for kind in (".csv", ".pcap")
        )
        assert table[0]
        assert table[0] == capture[0]


sightings = st.lists(
    st.tuples(
        st.sampled_from("pq"),
        st.sampled_from("ABC"),
        st.integers(0, 60).map(lambda n: T0 + 25 * n),
        st.sampled_from([None, -50, -65, -80]),
        st.sampled_from([None, None, None, 0, 70, 400]),
    ),
    min_size=1,
    max_size=60,
)


def frame(rows):
    schema = {"device": str, "sensor": str, "time": int, "rssi": int, "dwell": int}
    return pl.DataFrame(rows, schema, orient="row")


@given(sightings, st.randoms(), st.sampled_from(["wifi", "gate"]))
def test_shuffling_and_repeating_change_nothing_and_stays_never_overlap(rows, random, kind):
    stays = sessionize(frame(rows), sensor_kind=kind)
    again = rows + random.choices(rows, k=10)
    random.shuffle(again)
    assert sessionize(frame(again), sensor_kind=kind).equals(stays)
    assert all(a[0] != b[0] or a[3] <= b[2] for a, b in pairwise(stays.rows()))


@given(sightings)
def test_the_counts_add_up(rows):
    _, counts = sessions(frame(rows).write_csv(), timezone="UTC", opening_hours="10:05-10:20")
    assert counts["rows_kept"] + sum(counts["left_out"].values()) == len(rows)
    assert counts["left_out"]["duplicates"] == len(rows) - len(set(rows))


@given(
    st.dictionaries(st.integers(0, 80).map(lambda n: 100 * n), st.sampled_from("AB"), min_size=1)
)
def test_without_signals_stays_are_plain_runs(heard):
    runs = []
    for time, sensor in sorted(heard.items()):
        if runs and runs[-1][0] == sensor and T0 + time - runs[-1][2] <= 600:
            runs[-1][2] = T0 + time
        else:
            runs.append([sensor, T0 + time, T0 + time])
    found = sessionize(
        frame([("p", sensor, T0 + time, None, None) for time, sensor in heard.items()])
    )
    assert found.drop("device").rows() == [tuple(run) for run in runs if run[2] > run[1]]
