"""Files that are easy to misread in silence are read as meant, or get a question."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import struct
import tarfile
import tomllib
import zipfile
from compression import zstd

import polars as pl
import pytest
import xlsxwriter

from footpath.shared.errors import InputError, TooLargeError
from tests.support.reading import PSEUDONYMS, ingest, people_in, places_in, sessions
from tests.support.venues import T0

PARIS = {"timezone": "Europe/Paris"}
FOLDER = {"folder": "logs"}


def mac(number):
    return f"00:00:5e:00:53:{number:02x}"


def lines(header, row, count=20):
    return "\n".join([header, *map(row, range(count))])


def answers(content, **options):
    """Return the settings that a refusal offers."""
    with pytest.raises(InputError) as refusal:
        ingest(content, **options)
    return tomllib.loads(str(refusal.value).split("/settings:\n")[1])


def workbook(sheets, **options):
    """`sheets` has rows by name. A cell may be (number, its format)."""
    with xlsxwriter.Workbook(file := io.BytesIO(), options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    value, form = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(row, column, value, book.add_format({"num_format": form}))
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("header", "other"),
    [
        ("Device,MAC Address", lambda n: ["iPhone", "Android"][n % 2]),
        ("Device,MAC Address", lambda n: ["Phone of Ann", "Tab"][n % 2]),
        ("mac,client_mac", lambda n: mac(200 + n % 2)),
    ],
)
def test_the_device_is_the_column_that_tells_devices_apart(header, other):
    stored, _ = ingest(lines(f"{header},AP,Time", lambda n: f"{other(n)},{mac(n)},A,{T0}"))
    assert set(stored["device"]) == set(PSEUDONYMS.devices(pl.Series(map(mac, range(20)))))
    people = people_in(lines(f"{header},gender", lambda n: f"{other(n)},{mac(n)},f"))
    assert people.rows["visitor"].n_unique() == 20


@pytest.mark.parametrize(
    ("header", "first"), [("device,mac", lambda n: f"u{n % 5}"), ("Device,HW", lambda n: "iPhone")]
)
def test_two_columns_that_may_be_the_device_get_a_question(header, first):
    content = lines(f"{header},ap,time", lambda n: f"{first(n)},{mac(n)},A,{T0}")
    offered = answers(content)
    assert offered == {"columns": {"device": header.split(",")[1]}}
    assert ingest(content, **offered["columns"])[0]["device"].n_unique() == 20


@pytest.mark.parametrize(
    ("name", "cell"),
    [("Borne", lambda n: "Hall"), ("Wo", lambda n: "AB"[n % 2]), ("mac", lambda n: mac(n % 2))],
)
def test_a_column_that_may_be_the_sensor_gets_a_question(name, cell):
    content = lines(f"client_mac,{name},time", lambda n: f"{mac(n)},{cell(n)},{T0}")
    assert answers(content, sensor=None, request=FOLDER) == {"columns": {"sensor": name}}
    assert ingest(content, sensor="door", request=FOLDER)[1].sensors == ["door"]
    said_to_lack = FOLDER | {"columns": {"sensor": False}}
    assert ingest(content, sensor=None, request=said_to_lack)[1].sensors == ["logs"]


def test_a_sniffers_other_columns_are_not_taken_for_the_sensor():
    content = lines("mac,time,ssid,channel,vendor", lambda n: f"{mac(n)},{T0},Home,{n % 3},Acme")
    assert ingest(content, sensor=None, request=FOLDER)[1].sensors == ["logs"]


def test_all_open_questions_come_in_one_message_whose_lines_answer_them():
    content = lines(
        "Kennung,Wo,Wann,rssi", lambda n: f"{mac(n)},{'AB'[n % 2]},03/04/2026 10:{n:02d},61"
    )
    offered = answers(content, sensor=None, request=FOLDER)
    columns = {"device": "Kennung", "sensor": "Wo", "date_order": "dmy"}
    assert offered == PARIS | {"rssi_scale": "strength", "columns": columns}
    assert ingest(content, sensor=None, request=offered)[0].height == 20


def test_every_sheet_is_read_or_named():
    header, row = ["mac", "ap", "time"], ["a", "A", T0]
    sheets = {"One": [header, row], "Three": [["zone", "timestamp", "device"], ["B", T0, "b"]]}
    _, summary = ingest(workbook(sheets | {"Notes": [["Exported", "today"]]}))
    assert summary.sensors == ["A", "B"]
    assert "'Notes'" in summary.understood.notes[0]
    for rows in ([row, row], [["who", "ap", "time"], row]):
        with pytest.raises(InputError, match="In Two: No column for device"):
            ingest(workbook(sheets | {"Two": rows}))


def test_every_file_of_an_archive_is_read_or_named():
    def log(sensor):
        return f"mac,ap,time\na,{sensor},{T0}\n".encode()

    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("e.csv")).size = len(log("E"))
        archive.addfile(entry, io.BytesIO(log("E")))
    files = {
        "log.csv.1": log("A"),
        "log.csv.2.gz": gzip.compress(log("B")),
        "log.csv.3.bz2": bz2.compress(log("C")),
        "log.csv.4.xz": lzma.compress(log("D")),
        "log.csv.5.zst": zstd.compress(log("G")),
        "old.tgz": tar.getvalue(),
        "F/probes.csv": f"mac,time\na,{T0}",
        "__MACOSX/._log.csv.1": b"\0\5",
    }
    assert ingest(zipped(files), sensor=None)[1].sensors == list("ABCDEFG")
    with pytest.raises(InputError, match=r"In read-me\.txt: No column"):
        ingest(zipped(files | {"read-me.txt": "These are the logs."}))
    with pytest.raises(InputError, match=r"In bad\.csv: 1 of its 1 rows"):
        ingest(zipped(files | {"bad.csv": "mac,ap,time\na,A,soon"}))
    with pytest.raises(TooLargeError, match="nested"):
        ingest(gzip.compress(gzip.compress(zipped(files))))


def test_a_stray_quote_swallows_no_rows():
    notes = {2: '"Bob', 39: 'TV 55"'}
    content = lines("mac,ap,time,note", lambda n: f"{mac(n)},A,{T0},{notes.get(n, '')}", 50)
    assert ingest(content)[0].height == 50


@pytest.mark.parametrize(
    "dates", [["26/03/13"], ["26/03/13", "26/03/14"], ["03.11.2026"], ["13/03/2026", "03/13/2026"]]
)
def test_dates_that_fit_two_orders_get_a_question(dates):
    content = "\n".join(["mac,time", *(f"a,{date} 10:00" for date in dates)])
    assert "date_order" in answers(content, request=PARIS)["columns"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time", "202603131500"),
        ("time", "20260313150000"),
        ("time", "03.13.2026 15:00"),
        ("time", "13/03/26 15:00"),
        ("time", "46094.625"),
        ("time", "Fri Mar 13 15:00:00 2026"),
        ("time", "Fri Mar 13 14:00:00 UTC 2026"),
        ("time", '"Friday, March 13, 2026 3:00 PM CET"'),
        ("time", "13 Mar 2026 16:00 CEST"),
        ("time", "vendredi 13 mars 2026 à 15h00"),
        ("time", "13. März 2026 15:00 Uhr"),
        ("time", "13 de marzo de 2026 15:00"),
        ("time", "13/Mar/2026:09:00:00 -0500"),
        ("time", "Fri Mar 13 2026 15:00:00 GMT+0100 (Central European Standard Time)"),
        ("time", "15:00 13/03/2026"),
        ("Time (UTC)", "2026-03-13 14:00:00"),
        ("time,AM/PM", "2026-03-13 03:00,PM"),
        ("date,time,half", "2026-03-13,3:00:00,p.m."),
        ("date,heure", "2026-03-13,15:00"),
        ("time,tz", "2026-03-13 14:00:00,UTC"),
        ("timestamp,start,duration", "2026-03-13 16:00,2026-03-13 15:00,3600"),
    ],
)
def test_a_time_is_read_as_meant(header, cells):
    stored, _ = ingest(f"mac,{header}\na,{cells}", request=PARIS)
    ((time_us, is_local),) = stored.select("time_us", "time_is_local").rows()
    hour = 15 if is_local else 14
    assert time_us == dt.datetime(2026, 3, 13, hour, tzinfo=dt.UTC).timestamp() * 1e6


def test_a_zone_that_is_not_the_venues_gets_a_question():
    content = "mac,time\na,Mar 13 2026 19:30:00 IST\nb,Mar 13 2026 19:30:00 IST"
    assert answers(content) == PARIS
    assert list(answers(content, request=PARIS)["columns"]) == ["timezone"]
    stored, _ = ingest(content, request=PARIS, timezone="Asia/Kolkata")
    assert stored["time_us"][0] == dt.datetime(2026, 3, 13, 14, tzinfo=dt.UTC).timestamp() * 1e6


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *(("duration", cell) for cell in ("1 days 2 hrs 3 min 0 sec", "26h3m", "P1DT2H3M")),
        *(("duration", cell) for cell in ("26:03:00", "1 days 02:03:00", "1563 minutes")),
        ("Duration (min)", "1563"),
        ("durationMs", "93780000"),
    ],
)
def test_a_length_is_read_as_meant(name, cell):
    assert ingest(f"mac,time,{name}\na,{T0},{cell}")[0]["dwell_us"].item() == 93_780e6


@pytest.mark.parametrize("number", ["1.200", "1,200"])
def test_a_length_whose_mark_may_group_thousands_is_refused(number):
    with pytest.raises(InputError, match="thousands"):
        ingest(f"mac;time;dwell\na;{T0};600\nb;{T0};{number}")


@pytest.mark.parametrize("in_1904", [False, True])
def test_a_workbooks_durations_are_read_in_both_date_systems(in_1904):
    rows = [["a", T0 + n, (days, "[h]:mm:ss")] for n, days in enumerate([1 / 72, 1.25])]
    content = workbook({"Log": [["mac", "time", "dwell"], *rows]}, date_1904=in_1904)
    assert ingest(content)[0]["dwell_us"].to_list() == [1200e6, 108_000e6]


@pytest.mark.parametrize("end", ["NULL", "--", "\\N", "0000-00-00 00:00:00", "Still connected"])
def test_an_open_session_lasts_as_long_as_it_has_so_far(end):
    rows = ["mac,ap,start,end,duration", f"a,A,{T0},{end},600", f"b,B,{T0},{end},{end}"]
    stays, counts = sessions("\n".join(rows))
    assert (stays, counts["rows_kept"]) == ([("A", T0, T0 + 600)], 2)


def test_an_interval_that_ends_in_the_wrong_year_is_left_out_and_counted():
    stays, counts = sessions(f"mac,ap,start,end\na,A,{T0},{T0 + 600}\nb,A,{T0},{T0 + 365 * 86_400}")
    assert (len(stays), counts["left_out"]["longer_than_a_day"]) == (1, 1)


def test_an_odd_signal_costs_no_row():
    stored, _ = ingest(f"mac,time,rssi\na,{T0},−61\nb,{T0 + 1},#N/A\nc,{T0 + 2},--")
    assert stored["rssi"].to_list() == [-61, None, None]


def test_decimal_ids_are_never_random_addresses():
    stored, _ = ingest(lines("mac,time", lambda n: f"{120000000000 + n if n else 'guest'},{T0}"))
    assert not stored["random"].any()


def test_a_spreadsheets_apostrophe_is_no_part_of_an_id():
    plain = f"mac,ap,time\naa:bb:cc:00:11:22,ab-1,{T0}\n"
    marked = plain.replace("\naa", "\n'aa").replace(",ab", ",'ab")
    assert ingest(marked)[0].rows() == ingest(plain)[0].rows()


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Кафе", "Книги"]),
        ("cp1252", ["Bäckerei", "Café"]),
        ("cp1250", ["Księgarnia", "Łódź"]),
        ("cp932", ["カフェ", "書店"]),
    ],
)
def test_a_legacy_code_page_is_recognised(encoding, names):
    content = lines("sensor,place,category", lambda n: f"ap-{n},{names[n]},Shops", 2)
    places, receipt = places_in(content.encode(encoding))
    assert (places.names, receipt.encoding) == (names, encoding)


def test_the_setting_decides_the_encoding():
    content = "sensor,place,category\n1,Café,Food".encode("mac_roman")
    assert places_in(content, encoding="macroman")[0].names == ["Café"]


@pytest.mark.parametrize("piece_bytes", [1000, 1 << 20])
def test_one_stray_byte_changes_no_other_row(piece_bytes):
    content = lines("mac,ap,time,note", lambda n: f"{mac(n)},Café,{T0},note{n}", 200).encode()
    _, summary = ingest(content.replace(b"note150", b"n\xf6te"), piece_bytes=piece_bytes)
    assert (summary.sensors, summary.rows_unreadable) == (["Café"], 0)


def test_an_accent_far_into_a_file_decides_its_encoding():
    content = lines("mac,ap,time", lambda n: f"d{n},Hall,{T0}", 30_000) + f"\nd,Bäckerei,{T0}"
    assert ingest(content.encode("cp1252"))[1].sensors == ["Bäckerei", "Hall"]


def test_a_ppi_capture_is_read():
    def packet(flags):
        common = struct.pack("<HHQHHHHBBbb", 2, 20, 0, flags, 2, 2437, 0xA0, 0, 0, -61, -95)
        probe = b"\x40\0\0\0" + b"\xff" * 6 + bytes.fromhex("00005e005301") + bytes(8)
        frame = struct.pack("<BBHI", 0, 0, 32, 105) + common + probe
        return struct.pack("<4I", T0, 0, len(frame), len(frame)) + frame

    failed_checksum = packet(0x05)
    capture = struct.pack("<IHH12xI", 0xA1B2C3D4, 2, 4, 192) + packet(0) + failed_checksum
    device = PSEUDONYMS.devices(pl.Series([mac(1)])).item()
    assert ingest(capture)[0].select("device", "rssi").rows() == [(device, -61)]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Date,Start Time,End Time", "2026-03-02,23:50,00:10"),
        ("Start,Finish", "2026-03-02 23:50,2026-03-03 00:10"),
        ("Start,Online for", "2026-03-02 23:50,20 min"),
        ("Start,Minutes", "2026-03-02 23:50,20"),
        ("Start,Duration (hh:mm)", "2026-03-02 23:50,00:20"),
        ("Start,Duration (mm:ss)", "2026-03-02 23:50,20:00"),
    ],
)
@pytest.mark.parametrize("who", ["mac\n" + mac(1), "email\nann@example.org"])
def test_an_interval_is_read_however_it_is_written(header, cells, who):
    names, ids = who.split("\n")
    (stay,), _ = sessions(f"{names},{header}\n{ids},{cells}", timezone="UTC")
    assert stay == ("here", T0 + 49_800, T0 + 51_000)


def test_a_first_time_ever_gets_a_question():
    content = lines("mac,ap,First Seen,Last Seen", lambda n: f"{mac(n)},A,{T0 - 10**7},{T0}")
    offered = answers(content)
    assert offered == {"columns": {"time": "Last Seen", "end": False}}
    assert set(ingest(content, request=offered)[0]["time_us"]) == {T0 * 10**6}


def test_an_id_is_neither_offered_nor_taken_as_the_sensor():
    content = "\n".join(f"ann{n}@example.org,{mac(1)},Cafe,{T0}" for n in range(4))
    assert answers(content, sensor=None) == {"columns": {"device": 2, "time": 4, "sensor": 3}}
    for sensor in (1, 2):
        with pytest.raises(InputError, match="holds devices or logins"):
            ingest(content, request={"columns": {"device": 2, "time": 4, "sensor": sensor}})


def test_kinds_of_device_beside_logins_join_nobody():
    stored, _ = ingest(lines("Device,email,time", lambda n: f"iPhone,{n}@example.org,{T0}"))
    assert stored["device"].n_unique() == 20
