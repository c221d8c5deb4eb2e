"""Merging the spellings of one stated value, such as F, f and female."""

import re
from collections.abc import Mapping

import polars as pl

from footpath.shared.domain.stays import DECLINED
from footpath.shared.reading.cells import is_blank, one_spelling, parse_numbers

# Where several words of a line occur, they become the first of them that does.
_FEMALE = (
    "female woman women femme féminin feminin weiblich mujer femenino donna femmina feminino "
    "mulher vrouw f w"
)
_MALE = "male man men homme masculin männlich hombre masculino uomo maschio homem mannelijk m h"
_SYNONYMS = (_FEMALE, _MALE, "yes true y", "no false n")
_NOT_STATED = (
    r"^[(<\[]?(?:unknown|undefined|unspecified|blank|empty|missing|\?+|no (?:answer|data|response)"
    r"|not (?:specified|stated|provided|given|set|known|available|answered)|non renseigné"
    r"|keine angabe)[)>\]]?$"
)
_DECLINED = (
    r"^(?:i(?:.d| would)? )?(?:(?:prefer|rather) not(?: to)? (?:say|answer|disclose)"
    r"|declined? to (?:say|state|answer))$"
)
_AMOUNT = r"^[$€£¥]? ?-?\d[\d.,' \u00a0\u202f]* ?[$€£¥]?$"
_MOST_CATEGORIES = 12


def merge_spellings(
    attribute: str, cells: pl.Series, own: Mapping[str, list[str] | str]
) -> tuple[pl.Series, str | None]:
    """Return an attribute's values with one spelling each, and a note on what changed.

    `own` is the attribute's table in the setting `values`. Its words come before the usual ones.
    """
    cells = one_spelling(cells.str.replace_all(r"\s+", " ").str.head(256))
    counts = cells.drop_nulls().alias("value").value_counts()
    values = counts.sort("count", "value", descending=[True, False])["value"]
    told = _from_settings(values, own)
    kept = {value.lower() for value in told.values() if value} | set(_values_named_in(own))
    free = values.filter(~values.is_in(list(told)) & ~values.str.to_lowercase().is_in(kept))
    is_gender = _is_gender(attribute, values)
    words = _blanks(free, is_gender) | _synonyms(values, is_gender)
    words = {old: told.get(new or "", new) for old, new in words.items() if old in free} | told
    rest = free.filter(~free.is_in(list(words)))
    amounts, punctuation = _amounts(rest), _punctuation(rest)
    changes = {old: new for old, new in (punctuation | amounts | words).items() if old != new}
    # Only common words are quoted, since a rare value may point to the person who stated it.
    said = [
        f"{old!r} as {repr(new) if new else 'a blank'}"
        for old, new in words.items()
        if old in changes and old.lower() != new and not pl.select(is_blank(pl.lit(old))).item()
    ]
    said += ["numbers without their currency or thousands separator"] * bool(amounts)
    said += ["values that differ only in punctuation as one"] * bool(punctuation)
    note = f"In {attribute!r}, footpath read {', '.join(said[:20])}." if said else None
    return cells.replace(changes) if changes else cells, note


def _values_named_in(own: Mapping[str, list[str] | str]) -> list[str]:
    return [(key if isinstance(other, list) else other).lower() for key, other in own.items()]


def _from_settings(values: pl.Series, own: Mapping[str, list[str] | str]) -> dict[str, str | None]:
    meaning: dict[str, str | None] = {}
    for key, other in own.items():
        value, spellings = (key, other) if isinstance(other, list) else (other, [key])
        meaning |= {spelling.strip().lower(): value or None for spelling in [value, *spellings]}
    known = values.filter(values.str.to_lowercase().is_in(list(meaning)))
    return {value: meaning[value.lower()] for value in known}


def _is_gender(attribute: str, values: pl.Series) -> bool:
    words = set(values.head(1000).str.to_lowercase())
    has_both = not words.isdisjoint(_FEMALE.split()) and not words.isdisjoint(_MALE.split())
    return has_both or bool(re.search(r"gender|\bsex|geschlecht|g[eéê]ner[oe]|genre", attribute))


def _blanks(values: pl.Series, is_gender: bool) -> dict[str, str | None]:
    word = values.str.to_lowercase()
    is_unstated = pl.select(is_blank(pl.lit(values))).to_series() | word.str.contains(_NOT_STATED)
    # Of children or of pets, "none" is an answer.
    if is_gender or parse_numbers(values).count() > _MOST_CATEGORIES:
        is_unstated |= word == "none"
    declined = dict.fromkeys(values.filter(word.str.contains(_DECLINED)), DECLINED)
    return dict.fromkeys(values.filter(is_unstated)) | declined


def _synonyms(values: pl.Series, is_gender: bool) -> dict[str, str | None]:
    spelled = {value.lower(): value for value in values.head(1000)}
    lines = [line.split() for line in (_SYNONYMS if is_gender else _SYNONYMS[2:])]
    if is_gender and (
        {"mujer", "mulher"} & spelled.keys() or ("h" in spelled and "f" not in spelled)
    ):
        # In Spanish and Portuguese, M may be for a woman or for a man.
        lines[1].remove("m")
    merged: dict[str, str | None] = {}
    for line in lines:
        if present := [spelled[word] for word in line if word in spelled]:
            merged |= dict.fromkeys(present[1:], present[0])
    return merged


def _punctuation(values: pl.Series) -> dict[str, str | None]:
    """Give non-binary and Non binary, or 18-24 and 18 - 24, the commoner spelling."""
    key = pl.col("value").str.normalize("NFKC").str.to_lowercase()
    key = key.str.replace_all(r" ?[-\u2013] ?", "-")
    key = key.str.replace_all(r"(\p{L}{2})[ _-](\p{L})", "$1$2")
    key = key.str.replace(r"\.0*$", "")
    usual = values.to_frame("value").with_columns(usual=pl.first("value").over(key))
    return dict(usual.filter(pl.col("value") != pl.col("usual")).rows())


def _amounts(values: pl.Series) -> dict[str, str | None]:
    """Write amounts such as 45,000 or $45 000 as plain numbers, if the values are amounts."""
    written = values.filter(values.str.contains(_AMOUNT))
    if 2 * len(written) <= len(values):
        return {}
    bare = written.str.replace_all(r"[$€£¥]", "").str.strip_chars()
    for mark in ",.":
        marked = bare.filter(bare.str.contains(mark, literal=True))
        groups_thousands = marked.str.contains(rf"^-?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+$").all()
        # 1.752 is more likely a height than a round sum.
        if groups_thousands and (mark == "," or 2 * marked.str.ends_with("00").sum() > len(marked)):
            bare = bare.str.replace_all(mark, "", literal=True)
    plain = parse_numbers(bare).cast(pl.String).str.strip_suffix(".0")
    is_dressed = (bare != written) | written.str.contains(r"[' \u00a0\u202f]|[.,].*[.,]")
    pairs = pl.DataFrame({"written": written, "plain": plain}).filter(is_dressed).drop_nulls()
    # A code such as 0800 123 is no amount.
    return dict(pairs.filter(~pl.col("written").str.contains(r"^0\d")).rows())
