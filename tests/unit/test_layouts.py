"""Known systems' layouts, and JSON of any shape."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from footpath.shared.domain.sightings import check_mostly_readable
from footpath.shared.errors import InputError
from footpath.shared.reading import json_lines
from tests.support.reading import ingest, sessions
from tests.support.venues import T0

PHONE, AP, OTHER_AP = "02:00:5e:00:53:01", "00:00:5e:00:53:a1", "00:00:5e:00:53:a2"
START, STOP = "2026-03-02 10:00:00", "2026-03-02 10:20:00"
ROWS = [{"mac": f"d{n}", "time": T0 + n, "rssi": -60} for n in range(3)]
FLAT = [row | {"ap": "A"} for row in ROWS]


def stays_in(content, **options):
    text = content if isinstance(content, str) else json.dumps(content)
    return sessions(text, timezone="UTC", **options)[0]


@pytest.mark.parametrize(
    ("layout", "sensor", "content"),
    [
        (
            "FreeRADIUS accounting table",
            "Cafe",
            f"CallingStationId\tCalledStationId\tAcctStartTime\tAcctStopTime\n"
            f"{PHONE}\tCafe:Guest\t{T0}\t{T0 + 1200}",
        ),
        (
            # RADIUSdesk gives the seconds online as an open session's stop time.
            "FreeRADIUS accounting table",
            AP,
            {
                "items": [
                    {"callingstationid": PHONE, "calledstationid": AP, "acctstarttime": START}
                    | {"acctstoptime": 1200, "acctsessiontime": 1200}
                ]
            },
        ),
        (
            "FreeRADIUS detail log",
            "Cafe",
            "Mon Mar  2 15:50:07 2026\n\tAcct-Status-Type = Accounting-On\n\tTimestamp = 1\n\n"
            "Mon Mar  2 15:50:07 2026\n\tAcct-Status-Type = Interim-Update\n"
            f'\tCalling-Station-Id = "{PHONE}"\n\tCalled-Station-Id = "{AP}"\n'
            '\tAruba-Location-Id = "Cafe"\n\tEvent-Timestamp = "Mar  2 2026 15:50:00 IST"\n'
            f"\tAcct-Session-Time = 1200\n\tAcct-Delay-Time = 7\n\tTimestamp = {T0 + 1207}\n",
        ),
        (
            "OpenWISP RADIUS accounting",
            AP,
            [
                {"calling_station_id": PHONE, "called_station_id": f"{AP}:Guest"}
                | {
                    "start_time": "2026-03-02T11:00:00+01:00",
                    "stop_time": None,
                    "session_time": 1200,
                }
            ],
        ),
        (
            "daloRADIUS accounting",
            "Cafe",
            "Id,NAS/Hotspot,UserName,IP Address,Start Time,Stop Time,Total Session Time (seconds)\n"
            f"1,Cafe,ann,198.51.100.1,{START},,1200",
        ),
        (
            "daloRADIUS online users",
            AP,
            "Username,User MAC Address,Start Time,Total Time,NAS IP Address,NAS MAC Address\n"
            f"ann,{PHONE},{START},1200,192.0.2.1,{AP}:Guest",
        ),
        (
            "Aruba AirWave client sessions",
            "Cafe",
            "Client Session Report\n\nMAC Address,Username,Role,Device Name,Connect Time,Duration\n"
            f"{PHONE},--,guest,Cafe,2 Mar 2026 10:00 AM UTC,20 mins",
        ),
        (
            "Juniper Mist client sessions",
            AP,
            {
                "limit": 1,
                "results": [{"mac": PHONE, "ap": AP, "connect": T0, "disconnect": T0 + 1200}],
            },
        ),
        (
            "Omada clients",
            "Cafe",
            {
                "result": {
                    "data": [
                        {"mac": PHONE, "apName": "Cafe", "wireless": True, "lastSeen": 1000 * time}
                        for time in range(T0, T0 + 1201, 300)
                    ]
                }
            },
        ),
        (
            "Meraki clients",
            "Cafe",
            "Description,Last seen,First seen,MAC address,Connected to\n"
            + "".join(
                f"x,2026-03-02 10:{m:02d},2025-01-01 09:00,{PHONE},Cafe\n" for m in range(21)
            ),
        ),
        (
            None,
            "Cafe",
            "Client Username,Client MAC Address,Association Time,Disconnect Time,AP Name\n"
            f"--,{PHONE},{START},{STOP},Cafe",
        ),
    ],
    ids=range(11),
)
def test_a_layout_says_what_its_columns_mean(layout, sensor, content):
    assert stays_in(content) == [(sensor, T0, T0 + 1200)]
    summary = ingest(content if isinstance(content, str) else json.dumps(content))[1]
    assert (summary.understood.layout, summary.rows_unreadable) == (layout, 0)


def test_a_unifi_session_is_split_where_it_roamed_and_wired_clients_are_counted_apart():
    session = {"mac": PHONE, "assoc_time": T0, "duration": 900, "ap_mac": OTHER_AP}
    roaming = [
        {"start_time": T0, "duration": 600, "ap_mac": AP},
        {"start_time": T0 + 600, "duration": 300, "ap_mac": OTHER_AP},
    ]
    wired = session | {"mac": "till", "ap_mac": None, "is_wired": True}
    content = json.dumps({"data": [session | {"roaming_sessions": roaming}, wired]})
    assert stays_in(content) == [(AP, T0, T0 + 600), (OTHER_AP, T0 + 600, T0 + 900)]
    assert ingest(content)[1].receipt().left_out == {"not_sightings": 1}


def test_airodumps_stations_are_found_after_any_number_of_access_points():
    networks = [f"{AP}, {START}, {STOP}, 6, Guest"] * 300
    stations = ["Station MAC, First time seen, Last time seen, Power", f"a, {START}, {STOP}, -1, x"]
    rows = ["", "BSSID, First time seen, Last time seen, channel, ESSID", *networks, "", *stations]
    assert stays_in("\r\n".join(rows)) == [("here", T0, T0 + 1200)]


def test_networks_are_one_sensor_unless_the_places_file_tells_them_apart():
    log = f"mac,ap,start,end\na,{AP}:Guest,{START},{STOP}\nb,{AP}:Staff,{START},{STOP}"
    assert [stay[0] for stay in stays_in(log)] == [AP, AP]
    places = f"sensor,place,category\n{AP}:Guest,Shop,Shops\n{AP}:Staff,Office,Other"
    assert [stay[0] for stay in stays_in(log, places=places)] == ["Office", "Shop"]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"version": 2, "meta": {"ok": True}, "data": FLAT}),
        json.dumps({"result": {"tags": [{"name": "x"}], "rows": FLAT}}, indent=1),
        "\n".join(json.dumps([row]) for row in FLAT),
        "".join(json.dumps({"data": [row]}, indent=1) for row in FLAT),
        "\n".join(json.dumps({"gateway": "A", "devices": [row]}) for row in ROWS),
        json.dumps({"floors": [{"ap": "A", "clients": ROWS}]}),
        json.dumps([{"client": row, "heard_by": {"ap": "A"}} for row in ROWS]),
        json.dumps([{"ap": {"mac": "A"}, "seen": row} for row in ROWS]),
        json.dumps([row | {"note": float("nan")} for row in FLAT]),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_of_any_shape_reads_like_flat_records(content, encoding):
    assert ingest(content.encode(encoding))[0].rows() == ingest(json.dumps(FLAT))[0].rows()


def test_dotted_names_reach_nested_keys():
    rows = [
        {"who": {"hw": row["mac"]}, "at": {"n": "A", "t": row["time"]}, "rssi": -60} for row in ROWS
    ]
    columns = {"device": "who.hw", "sensor": "data.at.n", "time": "at.t"}
    assert (
        ingest(json.dumps({"data": rows}), request={"columns": columns})[0].rows()
        == ingest(json.dumps(FLAT))[0].rows()
    )


@settings(max_examples=30)
@given(st.lists(st.text('"\\[]{},é', max_size=30), min_size=20, max_size=40), st.booleans())
def test_a_large_document_is_read_in_parts_whatever_its_text(notes, is_wrapped):
    rows = [FLAT[0] | {"mac": f"d{n}", "note": note + "[" * 20} for n, note in enumerate(notes)]
    content = json.dumps({"data": rows} if is_wrapped else rows, ensure_ascii=False)
    with pytest.MonkeyPatch.context() as patch:
        for limit, size in (("MAX_LINE_BYTES", 1000), ("_HEAD_BYTES", 500), ("_CHUNK_BYTES", 90)):
            patch.setattr(json_lines, limit, size)
        assert ingest(content, piece_bytes=1000)[0]["device"].n_unique() == len(notes)
        with pytest.raises(InputError, match="cut off"):
            ingest(content[:-3])


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("acctstoptime,acctsessiontime", "2026-03-02 19:00:00,1200"),
        ("acctstoptime,acctsessiontime", f"{STOP},0"),
        ("acctstoptime,acctupdatetime", f"NULL,{STOP}"),
    ],
)
def test_a_radius_session_lasts_as_long_as_the_access_point_last_said(columns, cells):
    log = f"callingstationid,calledstationid,acctstarttime,{columns}\n{PHONE},Cafe,{START},{cells}"
    assert stays_in(log) == [("Cafe", T0, T0 + 1200)]


def test_a_delayed_record_is_dated_by_when_it_was_made():
    log = (
        f"Mon Mar  2 10:25:00 2026\n\tAcct-Status-Type = Stop\n\tCalling-Station-Id = {PHONE}\n"
        f"\tAcct-Session-Time = 1200\n\tAcct-Delay-Time = 300\n\tTimestamp = {T0 + 1500}\n"
    )
    assert stays_in(log) == [("here", T0, T0 + 1200)]


@pytest.mark.parametrize(
    "content",
    [
        "Mon Mar  2 10:25:00 2026\n\tAcct-Status-Type = Accounting-On\n\tTimestamp = 1\n",
        "Mon Mar  2 10:25:00 2026\n\tPacket-Type = Access-Accept\n\tUser-Name = ann\n",
        json.dumps({"meta": {"rc": "ok"}, "data": []}),
        json.dumps({"data": [{"mac": "till", "sw_mac": AP, "is_wired": True, "last_seen": T0}]}),
    ],
    ids=range(4),
)
def test_a_quiet_nights_file_is_no_fault(content):
    stored, summary = ingest(content, sensor=None)
    check_mostly_readable(summary)
    assert (stored.height, summary.rows_unreadable) == (0, 0)


def test_a_querys_window_is_not_its_rows_time():
    wrapped = {"start": T0 - 9000, "end": T0 + 9000, "data": FLAT}
    assert ingest(json.dumps(wrapped))[0].rows() == ingest(json.dumps(FLAT))[0].rows()


def test_a_minew_gateway_may_come_last_in_its_post():
    tag = {"timestamp": T0, "type": "iBeacon", "mac": PHONE}
    posts = ([tag, tag | {"type": "Gateway", "mac": gateway}] for gateway in (AP, OTHER_AP))
    assert ingest("\n".join(map(json.dumps, posts)))[1].sensors == [AP, OTHER_AP]
