import datetime as dt
import gzip
import hmac
import io
import json
import struct
from contextlib import suppress

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from footpath.sessionizer.clock import pair_triggers
from footpath.shared.domain.places import sensor_keys
from footpath.shared.errors import InputError, TooLargeError
from tests.support.reading import PSEUDONYMS, ingest, people_in, places_in
from tests.support.venues import reference

SIGHTINGS = [
    ["device", "sensor", "time", "rssi"],
    ["007", "Café", dt.datetime(2026, 3, 14, 10, 0, 5), -60.5],
    ["7", "Café", dt.datetime(2026, 3, 2, 15, 30), -71],
    ["aa:bb:cc:00:11:22", "Hall, east", dt.datetime(2026, 3, 3, 9, 1), None],
]
PEOPLE = [["device", "customer_id", "gender"], ["007", "Zoë", "female"], ["7", "007", None]]
PLACES = [["sensor", "place", "category"], ["01", "Café", "Food, drink"], ["1", "Hall", "Other"]]


def text(rows, separator=",", date="%Y-%m-%d %H:%M:%S", point=".", ending="\n"):
    def cell(value):
        written = value.strftime(date) if isinstance(value, dt.datetime) else str(value or "")
        written = written.replace(".", point) if isinstance(value, float) else written
        return f'"{written}"' if separator in written else written

    return "".join(separator.join(map(cell, row)) + ending for row in rows)


def workbook(rows):
    with xlsxwriter.Workbook(
        file := io.BytesIO(), {"default_date_format": "dd/mm/yyyy hh:mm"}
    ) as book:
        book.set_properties({"created": dt.datetime(2026, 1, 1)})
        book.add_worksheet().write(0, 0, "Read me first")
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Export")
        for number, row in enumerate(rows, 2):
            sheet.write_row(number, 1, row)
    return file.getvalue()


def parquet(rows):
    pl.DataFrame(rows[1:], rows[0], orient="row").write_parquet(file := io.BytesIO())
    return file.getvalue()


def records(rows):
    return [{k: v for k, v in zip(rows[0], row, strict=True) if v is not None} for row in rows[1:]]


SAVED = {
    "european": lambda rows: text(rows, ";", "%d.%m.%Y %H:%M:%S", ",", "\r\n").encode("cp1252"),
    "american": lambda rows: text(rows, date="%m/%d/%y %I:%M:%S %p").encode("utf-8-sig"),
    "unicode text": lambda rows: text(rows, "\t", "%d %b %Y %H:%M:%S").encode("utf-16"),
    "old mac": lambda rows: text(rows, ending="\r").encode(),
    "title and gaps": lambda rows: text(
        [["Export, March"], [], rows[0], [], *rows[1:], [None] * 3]
    ).encode(),
    "capitals": lambda rows: text(
        [[f" {name.upper()}" for name in rows[0]], *rows[1:]], "|"
    ).encode(),
    "gzip": lambda rows: gzip.compress(text(rows, "\t").encode()),
    "xlsx": workbook,
    "parquet": parquet,
    "json lines": lambda rows: "\n".join(
        json.dumps(r, default=str) for r in records(rows)
    ).encode(),
    "json list": lambda rows: json.dumps(records(rows), default=str, indent=1).encode(),
}


def people(content, attributes=None):
    return people_in(content, attributes=attributes)[:2]


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(way):
    stored, summary = ingest(SAVED[way](SIGHTINGS))
    assert stored.rows() == ingest(text(SIGHTINGS))[0].rows()
    assert (summary.rows_read, summary.rows_unreadable, stored["device"].n_unique()) == (3, 0, 3)
    assert (
        people(SAVED[way](PEOPLE))[0].drop("line").rows()
        == people(text(PEOPLE).encode())[0].drop("line").rows()
    )
    assert places_in(SAVED[way](PLACES))[0].items == places_in(text(PLACES).encode())[0].items


@settings(max_examples=150)
@given(st.sampled_from(list(SAVED)), st.data())
def test_damaged_and_cut_off_files_are_read_or_refused(way, data):
    content = bytearray(SAVED[way](SIGHTINGS))
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    with suppress(InputError):
        stored, summary = ingest(
            bytes(content[: data.draw(st.none() | st.integers(1, len(content)))])
        )
        assert stored.height + summary.rows_unreadable == summary.rows_read


@settings(max_examples=150)
@given(st.sampled_from(["csv", "jsonl"]), st.integers(1, 18), st.data())
def test_good_rows_survive_damage_to_another(kind, damaged_row, data):
    log = pl.select(device=pl.format("d{}", pl.int_range(20)), sensor=pl.lit("A"), time=1772445600)
    lines = (log.write_csv() if kind == "csv" else log.write_ndjson()).encode().split(b"\n")
    line = bytearray(lines[position := damaged_row + (kind == "csv")])
    for _ in range(data.draw(st.integers(1, 3))):
        line[data.draw(st.integers(0, len(line) - 1))] = data.draw(st.integers(0, 255))
    others = ingest(b"\n".join(lines[:position] + lines[position + 1 :]))[0]
    lines[position] = bytes(line)
    assert set(others.rows()) <= set(ingest(b"\n".join(lines))[0].rows())


EXAMPLES = [
    "meraki-v2-wifi.json",
    "meraki-v2-ble.json",
    "meraki-v3-wifi.json",
    "meraki-v3-ble.json",
    "mist-zone.json",
    "raddec.ndjson",
    "tshark.tsv",
    "radiotap.pcap",
    "plain80211.pcap",
    "two-interfaces.pcapng",
]


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_vendor_example_gives_its_rows(name):
    path = reference("feeds", name)
    expected = pl.read_csv(path.with_suffix(".expected.csv"), infer_schema=False)
    expected = expected.select(
        PSEUDONYMS.devices(expected["device"]),
        pl.Series(sensor_keys(expected["sensor"].fill_null("here").to_list())).alias("sensor"),
        (pl.col("time", "end").cast(float) * 1e6).round().cast(int),
        pl.col("rssi").cast(float),
    )
    stored = pair_triggers(ingest(path.read_bytes())[0])
    stored = stored.with_columns(sensor=pl.Series(sensor_keys(stored["sensor"].to_list())))
    assert sorted(stored.select("device", "sensor", "time_us", "end_us", "rssi").rows()) == sorted(
        expected.rows()
    )


@settings(max_examples=200)
@given(st.sampled_from(EXAMPLES), st.data())
def test_damaged_vendor_files_are_read_or_refused(name, data):
    content = bytearray(reference("feeds", name).read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    with suppress(InputError):
        stored, summary = ingest(
            bytes(content[: data.draw(st.none() | st.integers(1, len(content)))])
        )
        assert stored.height + summary.rows_unreadable == summary.rows_read


def test_pieces_of_a_large_file_read_like_the_whole():
    """Only the last piece shows that days come first, and some cells hold a line break."""
    rows = [f'd{n},s,{1 + n // 40:02d}/03/2026 10:{n % 60:02d},"two\nlines"' for n in range(520)]
    content = "\n".join(["device,sensor,time,note", *rows])
    whole = ingest(content)
    for packing in (str.encode, lambda text: gzip.compress(text.encode())):
        stored, summary = ingest(packing(content), piece_bytes=2000)
        assert (stored.rows(), summary) == (whole[0].rows(), whole[1])
    assert whole[0].height == 520


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("who,when\na,1772445600", 'Columns found: who, when.*\n\\[columns\\]\ndevice = "NAME"'),
        ("mac,ts\na,01/02/2026 10:00", "more than one order"),
        (gzip.compress(b"mac,ts\n" * 99)[:-9], "damaged or cut off"),
        (struct.pack("<IHH12xI", 0xA1B2C3D4, 2, 4, 1) + bytes(16), "link type 1"),
        ("[" * 2 + "{" * 100_000, "nested too deeply"),
        ('{"a":' * 100_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_refusal_names_the_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        ingest(content)


def test_files_that_unpack_to_too_much_are_refused():
    with pytest.raises(TooLargeError, match="300 times"):
        ingest(gzip.compress(bytes(20 << 20)) * 1000)
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        (sheet := book.add_worksheet()).write("A1", "device")
        sheet.write("XFD1048576", "far")
    with pytest.raises(TooLargeError, match="cells"):
        ingest(file.getvalue())


def test_tshark_repeats_do_not_shift_columns():
    mac = "00:00:5e:00:53:01"
    rows = [f"{mac},-61,1772445600", f"{mac},-61,-63,-67,1772445601", f"{mac},{mac},-61,1772445602"]
    stored, _ = ingest("\n".join(["wlan.sa,radiotap.dbm_antsignal,frame.time_epoch", *rows]))
    assert stored["rssi"].to_list() == [-61] * 3
    assert stored["device"].n_unique() == 1


def test_a_mac_that_a_spreadsheet_rounded_is_refused_with_the_cause():
    assert "spreadsheet" in ingest("mac,ts\n1.12233E+11,1772445600")[1].examples[0].cause
    with pytest.raises(InputError, match=r"Line 2 .*spreadsheet"):
        people(b"device\n1.12233E+11")
    assert people(b"device,customer_id\na,007\nb,7")[0]["visitor"].n_unique() == 2


def test_private_columns_are_dropped_unless_chosen():
    content = b"device,First Name,contact,religion,Gender\n"
    content += b"a,Ann,a@b.org,x,F\nb,Bo,c@d.org,y,f\nc,Cy,,z,N/A"
    rows, notes = people(content)
    assert rows.select("^stated:.*$").to_dict(as_series=False) == {
        "stated:gender": ["f", "f", None]
    }
    assert sum("dropped unstored" in note for note in notes) == 3
    assert people(content, ["religion"])[0].select("^stated:.*$").columns == ["stated:religion"]


@pytest.mark.parametrize(
    ("header", "is_kept"),
    [("Santé", False), ("Straße", False), ("religión", False), ("Gênero", True), ("Alter", True)],
)
def test_private_columns_are_known_in_other_languages(header, is_kept):
    rows, _ = people(f"device,{header}\na,x\nb,y".encode())
    assert (f"stated:{header.lower()}" in rows) == is_kept


def test_a_pseudonym_is_the_start_of_a_standard_hmac():
    digest = hmac.digest(
        hmac.digest(b"secret", b"venue", "sha256"), b"device:00005e005301", "sha256"
    )
    assert PSEUDONYMS.devices(pl.Series(["00-00-5E-00-53-01"])).item() == int.from_bytes(
        digest[:8], "little"
    )


@pytest.mark.parametrize("word", ["NULL", "None", "(null)", "--", "#N/A", "00:00:00:00:00:00"])
def test_a_placeholder_is_a_blank_and_joins_nobody(word):
    with pytest.raises(InputError, match=r"Line 3 has no customer_id.* So do 1 more"):
        people(f"device,customer_id\na,0\nb,{word}\nc,{word}".encode())
    rows, _ = people(f"device,customer_id\n{word},ann\n{word},bob".encode())
    assert rows["device"].to_list() == [None, None]
    _, summary = ingest(f"mac,ts\n0,1772445600\n{word},1772445600")
    assert [(bad.line, bad.cause) for bad in summary.examples] == [(3, "the device is blank")]


@pytest.mark.parametrize("signs", [".", "..", "*", "?"])
def test_an_id_of_signs_is_a_customers_own_unless_many_devices_share_it(signs):
    rows, _ = people(f"device,customer_id\na,{signs}\nb,{signs}".encode())
    assert rows["customer_id"].to_list() == [signs] * 2
    with pytest.raises(InputError, match="placeholder"):
        people(f"device,customer_id\na,{signs}\nb,{signs}\nc,{signs}".encode())
