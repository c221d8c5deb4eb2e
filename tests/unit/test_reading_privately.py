"""Reading a file stores no id, contact detail or coordinate, and quotes none in an error."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from footpath.shared.domain.stays import attribute_names
from footpath.shared.errors import InputError
from footpath.shared.reading import delimited
from tests.support.reading import ingest, people_in, places_in
from tests.support.venues import T0, reference

MAC = "00:00:5e:00:53:01"


def kept_columns(content, **options):
    return attribute_names(people_in(content, **options).rows)


def test_a_mailing_list_keeps_only_its_categories():
    content = reference("exports", "radius-and-mailing-list", "people.csv").read_text()
    header, rest = content.split("\n", 1)
    rows = [f"d{n},{row}" for n, row in enumerate(rest.splitlines())]
    assert kept_columns("\n".join([f"device,{header}", *rows])) == [
        *("gender", "member_rating", "gmtoff", "dstoff", "timezone", "cc", "region", "tags")
    ]


@pytest.mark.parametrize("customers", [8, 400])
@pytest.mark.parametrize(
    ("cell", "is_kept"),
    [
        (lambda n, draw: draw.choice(["gold", "silver", ""]), True),
        (lambda n, draw: draw.choice(["18-24", "65+", "prefer not to say"]), True),
        (lambda n, draw: draw.randint(16, 90), True),
        (lambda n, draw: f"{draw.uniform(48, 49):.5f}", False),
        (lambda n, draw: draw.choice(["48.85", "47.21"]), False),
        (lambda n, draw: "a1b2c3d4e5", False),
        (lambda n, draw: 1000 + n, False),
        (lambda n, draw: f"Person Number{n}", False),
        (lambda n, draw: f"2026-01-{1 + n % 2:02d}", False),
        (
            lambda n, draw: "" if n % 7 else "came in with her mother and asked about a refund",
            False,
        ),
    ],
)
def test_a_column_with_an_unknown_name_is_judged_by_its_cells(customers, cell, is_kept):
    draw = random.Random(0)
    rows = [f"d{n},{cell(n, draw)}" for n in range(customers)]
    assert kept_columns("\n".join(["device,extra", *rows])) == ["extra"] * is_kept


def test_a_customers_several_devices_do_not_make_their_own_text_a_category():
    rows = [f"d{n}-{k},c{n},word{n}" for n in range(20) for k in range(3)]
    assert kept_columns("\n".join(["device,customer_id,extra", *rows])) == []


def test_a_patch_of_one_row_adds_to_a_stored_attribute():
    content = "customer_id,shop,latitude\nc1,Shoe Shop,48.1"
    assert kept_columns(content, partial=True) == []
    assert kept_columns(content, partial=True, stored=["shop", "latitude"]) == ["shop"]


@pytest.mark.parametrize("piece_bytes", [1024, 1 << 20])
@pytest.mark.parametrize("second", ["sensor,device,time", "AP,MAC,Timestamp", "time,device,sensor"])
def test_joined_logs_with_columns_in_another_order_are_refused(second, piece_bytes):
    rows = ["device,sensor,time", *[f"{MAC},door,{T0}"] * 99, second, f"door,{MAC},{T0}"]
    with pytest.raises(InputError, match="second header"):
        ingest("\n".join(rows), piece_bytes=piece_bytes)


@pytest.mark.parametrize("second", ["device,sensor,time", "\ufeffMAC, AP, Timestamp"])
def test_joined_logs_with_columns_in_the_same_order_read_as_one(second):
    rows = ["device,sensor,time", f"a,gate,{T0}", second, f"b,gate,{T0}", f"{MAC},gate,"]
    _, summary = ingest("\n".join(rows))
    assert (summary.rows_read, summary.sensors) == (3, ["gate"])
    assert [bad.line for bad in summary.examples] == [5]


def test_joined_people_and_places_files_are_checked_too():
    with pytest.raises(InputError, match="second header"):
        kept_columns(f"device,customer_id\na,ann\ncustomer_id,device\nbob,{MAC}")
    with pytest.raises(InputError, match="second header"):
        places_in(b"sensor,place,category\n1,Cafe,Food\nplace,sensor,category\nBar,2,Food")
    places, _ = places_in(b"sensor,place,category\nGate,Store,Retail\nSensor,Place,Category")
    assert places.names == ["Store"]


@pytest.mark.parametrize(
    "row", [f"ann@example.org,door,{T0}", "annsmith,door,2026-03-02 10:00", "ann@example.org"]
)
def test_an_error_quotes_nothing_from_a_file_with_no_header(row):
    for read in (ingest, kept_columns):
        with pytest.raises(InputError, match="looks like data") as refusal:
            read(f"{row}\n{row}")
        assert "ann" not in str(refusal.value)


@given(st.lists(st.sampled_from([b"a,b\n", b"\n", b'"two\nlines",c\n']), max_size=40))
def test_slices_hold_every_line_once_and_cut_no_quoted_cell(records):
    block, line, joined = b"".join(records), 0, b""
    for first_line, lines in delimited.in_slices(block, delimited.SLICE_CELLS // 6):
        assert (first_line, lines.count(b'"') % 2) == (line, 0)
        assert lines.count(b"\n") <= 6
        line, joined = line + lines.count(b"\n"), joined + lines
    assert joined == block


def places_with(heading, cell="yes"):
    rows = f'sensor,place,category,"{heading}"\nA,Shop,Shops,\nB,Clinic,Care,\nB,Clinic,Care,{cell}'
    places, receipt = places_in(rows.encode())
    return [s for place in places.items if place.sensitive for s in place.sensors], receipt.notes


@pytest.mark.parametrize(
    "heading",
    ["Sensitive (yes/no)", "Private", "is_sensitive", "ISSENSITIVE", "Hide? Y/N", "Sensible"],
)
def test_the_sensitive_flag_is_read_under_any_plain_heading(heading):
    assert places_with(heading) == (["B"], [])
    with pytest.raises(InputError, match="Line 4 says neither yes nor no"):
        places_with(heading, "maybe")


@pytest.mark.parametrize("heading", ["Not sensitive", "non-private", "Private parking", "Sensitve"])
def test_a_heading_that_may_or_may_not_hide_places_is_refused(heading):
    with pytest.raises(InputError, match="unclear"):
        places_with(heading)


@pytest.mark.parametrize(
    ("heading", "cell", "advice"),
    [("Anchor", "yes", "call it 'sensitive'"), ("Opened", "1 March 2026", "call it 'from'")],
)
def test_another_column_of_flags_or_dates_gets_a_note(heading, cell, advice):
    places, receipt = places_in(f"sensor,place,category,{heading}\nA,Shop,Shops,{cell}")
    (note,) = receipt.notes
    assert (places.items[0].sensitive, places.items[0].tenancies) == (False, [])
    assert f"{heading!r} was ignored" in note
    assert advice in note
