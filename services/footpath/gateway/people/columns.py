"""Deciding which columns of a people file are stored, when the setting `attributes` does not say.

A column is kept only if it looks like a category or an age. Both its name and its cells are judged.
"""

import fnmatch
import re
import unicodedata

import polars as pl

IDENTIFYING = "it may identify people"
# Whole words without accents, or stems where they end in *: English, then French, German, Spanish,
# Italian, Portuguese and Dutch.
_PRIVATE_WORDS = {
    IDENTIFYING: """
        name names firstname lastname surname forename fullname username nickname email* mail
        phone* telephone tel mobile fax address* street postcode zip zipcode dob birth* ssn
        passport iban mac imei ip note notes comment* remark* memo description password token
        lat latitud* lon lng long longitud* coord* gps geo geohash geolocation uid uuid guid
        nom prenom courriel adres* postal naissance remarque* vorname nachname telefo* strasse plz
        geburts* bemerkung* notiz* kommentar* breitengrad langengrad apellido* correo direccion
        nacimiento nota notas comentario* observac* nome cognome indirizzo nascita sobrenome
        endereco nascimento naam voornaam achternaam geboorte* opmerking*
    """,
    "it is about health, religion, ethnicity, politics or sexuality": """
        health* medic* diagnos* disab* disease* illness* pregnan* allerg* diabet* hiv religi* faith
        church ethni* race racial caste politi* vote* voting union sexual* orientation lgbt* gay
        transgender
        sante maladie* handicap* grossesse enceinte confession syndica* sexuel* gesundheit* krank*
        behinder* schwanger* konfession partei* gewerkschaft* salud enfermedad* discapacidad*
        embaraz* alergi* etni* raza sindica* salute malatti* gravid* razza sessual* saude doenca*
        deficiencia raca gezondheid* ziekte* zwanger* geloof vakbond seksue*
    """,
}
# A name that ends in one of these is that of an id, such as "List ID".
_ID_WORDS = {"id", "ids", "no", "nr", "number", "ref", "key"}
# A column with one of these names is a category even while few of its values repeat.
_CATEGORY_WORDS = """
    gender sex age segment tier group category class type kind status level language department
    occupation role genre sexe geschlecht alter genero sexo edad genere sesso eta idade geslacht
    leeftijd
"""
# An e-mail or web address, a network address, a phone number, a date, a coordinate, or a code.
_IDENTIFYING_CELL = (
    r"\S@\S|://|(?:[0-9A-Fa-f]{2}[:-]){5}|\d+\.\d+\.\d+|\d+[/-]\d+[/-]\d+|^\+?(?:\d[ ()-]*){9,}$"
    r"|\d[.,]\d{4}|^-?\d+[.,]\d*[1-9]\d*[1-9]\d*$|^[A-Za-z]*\d{5,}$"
    r"|^[0-9A-Fa-f]{8}"
)
_AGE_CELL = r"^(?:1[01]\d|\d\d?)(?:[.,]\d)?$"
_NUMBER_CELL = r"^-?[\d.,]+$"
_MOST_WORDS, _MOST_CHARACTERS = 6, 60
_MOST_VALUES, _MOST_NUMBERS = 250, 12
# In a file with no more customers than this, values have little chance to repeat.
_FEW_CUSTOMERS = 10


def reason_in_name(header: str, is_stored: bool) -> str | None:
    """Return why a column of this name must not be stored, or None if its cells are to decide.

    `is_stored` is True when the file adds to an attribute that the venue already has.
    """
    words = _words_of(header)
    for reason, private in _PRIVATE_WORDS.items():
        if any(fnmatch.filter(words, pattern) for pattern in private.split()):
            return reason
    is_id = words and words[-1] in _ID_WORDS and not _is_expected(header, is_stored)
    return IDENTIFYING if is_id else None


def _is_expected(header: str, is_stored: bool) -> bool:
    return is_stored or not set(_words_of(header)).isdisjoint(_CATEGORY_WORDS.split())


def reason_in_cells(
    header: str, cells: pl.Series, owners: pl.Series, is_stored: bool
) -> str | None:
    """Return why a column with these cells must not be stored, or None if it may be.

    `cells` are null where blank, and `owners` says which customer each belongs to.
    """
    is_expected = _is_expected(header, is_stored)
    values = pl.DataFrame({"value": cells, "owner": owners}).drop_nulls("value").unique()["value"]
    if values.str.contains(_IDENTIFYING_CELL).sum() > len(values) / 10:
        return IDENTIFYING
    is_age = values.str.contains(_AGE_CELL).sum() >= 0.9 * len(values)
    if is_age or _is_category(values, is_expected, owners.n_unique() <= _FEW_CUSTOMERS):
        return None
    return "it does not look like a category or an age"


def _words_of(header: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold()
    without_accents = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", spaced))
    return re.findall("[a-z]+", without_accents)


def _is_category(values: pl.Series, is_expected: bool, is_small_file: bool) -> bool:
    """Return True for a few short values that customers share. `values` has one a customer."""
    distinct = values.str.to_lowercase().unique()
    words = distinct.str.count_matches(r"\S+")
    is_prose = (words > _MOST_WORDS) | (distinct.str.len_chars() > _MOST_CHARACTERS)
    if is_expected:
        return len(distinct) <= max(30, len(values) / 2) and is_prose.sum() <= len(distinct) / 2
    is_numeric = distinct.str.contains(_NUMBER_CELL).sum() > len(distinct) / 2
    if len(distinct) > (_MOST_NUMBERS if is_numeric else _MOST_VALUES):
        return False
    if is_prose.sum() > len(distinct) / 5:
        return False
    mostly_repeat = values.str.to_lowercase().is_duplicated().sum() >= len(values) / 2
    return mostly_repeat or (is_small_file and not is_numeric and bool((words == 1).all()))
