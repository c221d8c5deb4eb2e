"""Turning text cells into ids, numbers and flags."""

import re

import numpy as np
import polars as pl

from footpath.shared.columns import change_where
from footpath.shared.domain.identifiers import is_mac
from footpath.shared.errors import InputError

_SPACE = " \t\r\n\u00a0\u200b\ufeff"
BLANKS = ["", "-", "--", "---", "\u2013", "\u2014", "(null)", "<null>", "<na>", "nat"]
BLANKS += ["n/a", "na", "#n/a", "nan", "null", "\\n"]
# What exports write where they have no id.
_NO_ID = (
    r"(?i)^[<(\[]?(?:null|nil|none|nan|n/?a|#n/a|<na>|undefined|unknown|missing|blank|empty|\\n"
    r"|-+|(?:00[:.-]?){6}|(?:ff[:.-]?){6}|0{8}(?:-0{4}){3}-0{12})[>)\]]?$"
)
_SIGNS = r"^[-?._*]+$"
_TRUE = ["1", "1.0", "1,0", "true", "t", "yes", "y", "x", "on", "vrai", "oui", "wahr", "ja"]
_TRUE += ["si", "sí", "sì", "sim", "✓", "✔", "sensitive", "private", "hidden"]
_FALSE = ["0", "0.0", "0,0", "false", "f", "no", "n", "off", "faux", "non", "falsch", "nein"]
_FALSE += ["não", "nao", "nee", "public"]
# What a spreadsheet makes of a long run of digits.
ROUNDED_NUMBER = r"^\d(?:[.,]\d+)?[eE]\+\d+$"
ROUNDED_CAUSE = (
    "looks like 1.12233E+11: a spreadsheet probably turned it into a number and lost digits "
    "(export the column as text)"
)


def tidy(cells: pl.Expr) -> pl.Expr:
    """Strip padding and a spreadsheet's keep-as-text marks (="007", '007). Empty becomes null."""
    text = cells.cast(pl.String).str.strip_chars(_SPACE).str.normalize("NFC")
    text = text.str.replace(r"""^(?:=?"([^"]*)"|'([0-9][^']*))$""", "${1}${2}")
    return text.replace("", None)


def tidied(cells: pl.Series) -> pl.Series:
    """Return any column as `tidy` text. This is quicker where most cells need nothing."""
    text = as_written(cells)
    return change_where(text, ~text.str.contains(r"^[!#-&(-~](?:[ -~]*[!#-~])?$"), tidy)


def as_written(cells: pl.Series) -> pl.Series:
    """Return any column as text. Programs often store whole numbers, ids too, as floats."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def is_blank(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars(_SPACE).str.to_lowercase().is_in(BLANKS).fill_null(True)


def without_placeholders(ids: pl.Expr, keep_signs: pl.Expr | None = None) -> pl.Expr:
    """Return the ids, with null for a word such as NULL, which would join unrelated people.

    A run of signs, such as `?` or `..`, is a placeholder too, except where `keep_signs` is true.
    """
    is_signs = ids.str.contains(_SIGNS)
    if keep_signs is not None:
        is_signs &= ~keep_signs
    return pl.when(~ids.str.contains(_NO_ID), ~is_signs).then(ids)


def as_login(cells: pl.Expr) -> pl.Expr:
    """Return tidy cells as logins, with null for what names nobody.

    That is a placeholder, a hidden identity, a device's own address, or a damaged cell.
    """
    is_nobody = cells.str.contains(f"(?i)^anonymous(?:@|$)|^0$|\ufffd|{ROUNDED_NUMBER}")
    return pl.when(~is_nobody, ~is_mac(cells)).then(without_placeholders(cells))


def flags(cells: pl.Expr) -> pl.Expr:
    """Read yes or no, where a blank is no and anything else is null."""
    word = tidy(cells).str.to_lowercase().fill_null("")
    return pl.when(word.is_in(_TRUE)).then(True).when(word.is_in(_FALSE + BLANKS)).then(False)


def _ungrouped(cells: pl.Series) -> pl.Series:
    """Return the cells with a plain minus, and without spaces or apostrophes between digits."""
    text = cells.str.strip_chars(_SPACE + '"').str.replace_all("[\u2212\u2013]", "-")
    for _ in range(2):
        text = text.str.replace_all("(\\d)[ '\u2019\u00a0\u202f](\\d{3})", "${1}${2}")
    return text


def numbers(cells: pl.Series) -> pl.Series:
    """Return `parse_numbers(cells)`, but refuse a column whose commas could be read either way."""
    text = _ungrouped(cells)
    unclear = text.str.contains(r"^-?[1-9]\d{0,2},\d{3}$")
    if unclear.any() and not (text.str.contains(r"^-?\d+,\d+$") & ~unclear).any():
        raise _unclear_mark(cells, "1,200", "comma")
    return parse_numbers(text)


def check_points_are_decimal(cells: pl.Series) -> None:
    """Refuse a column such as 600 and 1.200, in which a point stands just where a thousand does."""
    has_point = cells.str.contains(".", literal=True)
    if not has_point.any() or has_point.all():
        return
    if cells.str.contains(r"^(?:\d{1,3}|[1-9]\d{0,2}\.\d{3})$").all():
        raise _unclear_mark(cells, "1.200", "point")


def _unclear_mark(cells: pl.Series, example: str, mark: str) -> InputError:
    return InputError(
        f"In the column for {cells.name}, a number like {example} may have a decimal {mark} or "
        "group its thousands. Save the numbers without a thousands separator."
    )


def parse_numbers(cells: pl.Series) -> pl.Series:
    """Read numbers with a decimal point or comma and any grouping of thousands, or null."""
    text = _ungrouped(cells)
    cell = pl.lit(text)
    plain = (
        pl.when(cell.str.contains(r"^-?\d{1,3}(?:(?:,\d{3}){2,}|(?:,\d{3})+\.\d+)$"))
        .then(cell.str.replace_all(",", ""))
        .when(cell.str.contains(r"^-?\d{1,3}(?:(?:\.\d{3}){2,}|(?:\.\d{3})+,\d+)$"))
        .then(cell.str.replace_all(".", "", literal=True).str.replace(",", "."))
        .otherwise(cell.str.replace(",", "."))
        .cast(pl.Float64, strict=False)
    )
    return pl.select(pl.when(plain.is_finite()).then(plain)).to_series()


def factorize(cells: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Return (codes, distinct), where distinct[codes] are the cells, with nulls as empty text."""
    categories = pl.Categories.random()
    coded = as_written(cells).fill_null("").cast(pl.Categorical(categories))
    return coded.to_physical().to_numpy(), categories.to_series()


def shape_of(text: str) -> str:
    """Return a cell's form, such as 99/99/9999, without its content, which may be a device id."""
    return re.sub(r"[^\W\d]", "a", re.sub(r"\d", "9", text[:40]))


def one_spelling(cells: pl.Series) -> pl.Series:
    """Give cells that differ only in case their commonest spelling."""
    seen = cells.drop_nulls().alias("cell").value_counts().sort("count", "cell", descending=True)
    usual = seen.select(pl.first("cell").over(pl.col("cell").str.to_lowercase())).to_series()
    return cells.replace(seen["cell"], usual)
