"""People files: the columns by which customers are known, and the spellings of their values."""

import polars as pl
import pytest

from footpath.shared.errors import InputError
from tests.support.reading import PSEUDONYMS, people_in, places_in


def stated(name, cells, **settings):
    rows = (f'd{n},"{cell}"' for n, cell in enumerate(cells))
    people = people_in("\n".join([f"device,{name}", *rows]), attributes=[name], **settings)
    return people.rows[f"stated:{name}"].to_list(), people.notes


def test_the_usual_spellings_of_a_value_are_merged_and_the_receipt_says_so():
    values, (note,) = stated("gender", ["female", "F", "f", "M", "Male", "None", "Not specified"])
    assert values == ["female"] * 3 + ["Male"] * 2 + [None] * 2
    assert "'f' as 'female'" in note
    assert "'None' as a blank" in note


@pytest.mark.parametrize(
    ("name", "cells", "meant"),
    [
        ("gender", ["F", "M"], ["F", "M"]),
        ("sexo", ["Hombre", "H", "Mujer", "M"], ["Hombre", "Hombre", "Mujer", "M"]),
        ("size", ["M", "man", "S"], ["M", "man", "S"]),
        ("pets", ["None", "dog"], ["None", "dog"]),
        ("age", ["18-24", "18-24", "18 – 24", "1824"], ["18-24"] * 3 + ["1824"]),
        ("gender", ["Prefer not to answer", "x"], ["prefer not to say", "x"]),
        ("income", ["45,000", "$1,200,000", "900"], ["45000", "1200000", "900"]),
        ("income", ["45.000", "52 000 €"], ["45000", "52000"]),
        ("children", ["2", "2", "2.0", "20"], ["2", "2", "2", "20"]),
        ("height", ["1,75", "1,755"], ["1,75", "1,755"]),
    ],
)
def test_stated_values_are_read_as_meant(name, cells, meant):
    assert stated(name, cells)[0] == meant


def test_the_settings_merge_other_spellings_and_come_first():
    own = {"Gender": {"woman": ["1", "female"], "2": "man", "": ["x"], "None": []}}
    values, _ = stated("gender", ["1", "Female", "F", "2", "X", "None"], values=own)
    assert values == ["woman", "woman", "woman", "man", None, "None"]


def test_a_loyalty_number_is_the_id():
    people = people_in("Client MAC,Loyalty number,Gender\n00:00:5e:00:53:01,4711,f")
    assert people.rows["customer_id"].to_list() == ["4711"]


def test_addresses_become_ids_only_when_no_column_may_be_the_real_ones():
    content = "mac,Club ref,Gender\na,4711,f\nb,4712,m"
    with pytest.raises(InputError, match=r'\[people_columns\]\ncustomer_id = "Club ref"'):
        people_in(content)
    for said, ids in (("Club ref", ["4711", "4712"]), (False, ["a", "b"])):
        assert (
            people_in(content, people_columns={"customer_id": said}).rows["customer_id"].to_list()
            == ids
        )


def test_places_columns_can_be_named():
    columns = {
        "sensor": "Borne",
        "place": 2,
        "category": "Type",
        "from": "Dès",
        "sensitive": "Cacher",
    }
    content = "Borne,Nom,Type,Dès,Cacher\n1,Clinique,Santé,2026-03-01,oui"
    (place,) = places_in(content, places_columns=columns)[0].items
    assert (place.name, place.sensitive, len(place.tenancies)) == ("Clinique", True, 1)


@pytest.mark.parametrize(
    "spellings",
    [
        ["ann@example.org", "Ann@Example.ORG"],
        ["+44 7700 900123", "0044-7700-900123", "'+44 (0)7700 900 123", "447700900123"],
    ],
)
def test_a_login_matches_in_any_case_or_punctuation(spellings):
    assert PSEUDONYMS.logins(pl.Series(spellings)).n_unique() == 1


def test_a_list_is_known_by_every_column_of_logins_but_not_by_one_of_yes_and_no():
    people = people_in("Email,Phone,SMS\nann@example.org,07700 900123,yes\n,07700 900124,no")
    assert people.understood["columns"] == {"login": "Email", "login_2": "Phone"}
    logins = people.rows.filter("is_login").sort("line")["customer_id"]
    assert logins.to_list() == ["ann@example.org"] * 2 + ["07700 900124"]


def test_a_login_that_two_customers_give_is_neithers():
    people = people_in("device,email\na,home@example.org\nb,home@example.org")
    assert people.rows.select("customer_id", "is_login").rows() == [("a", False), ("b", False)]


def test_a_mailing_lists_contacts_with_no_login_are_skipped_and_counted():
    people = people_in("Email,Gender\nann@example.org,f\n,m\nbob@example.org,m")
    assert people.rows["visitor"].n_unique() == 2
    assert people.notes == ["Skipped 1 row of the people file, with no login."]


def test_a_mailing_lists_kinds_of_device_join_nobody():
    people = people_in("Email,Device\nann@example.org,iPhone\nbob@example.org,iPhone")
    assert people.rows["visitor"].n_unique() == 2


def test_unsubscribed_contacts_get_a_note():
    assert "unsubscribed" in people_in("Email,Consent\nann@example.org,UNSUBSCRIBED").notes[-1]
