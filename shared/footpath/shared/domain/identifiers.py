"""When two devices, sensors or logins are the same. Ids are text: 007 is not 7."""

import polars as pl

from footpath.shared.columns import change_where

_HEX = "[0-9a-fA-F]"
_MARK = "[:. _-]"
_MAC = f"^(?:{_HEX}{{2}}{_MARK}?){{5}}{_HEX}{{2}}$"
_LONG_HEX = f"^(?:{_HEX}{{2}}{_MARK}?){{7,}}{_HEX}{{2}}$"
_UNPADDED_MAC = f"^(?:{_HEX}{{1,2}}:){{5}}{_HEX}{{1,2}}$"
_LOCAL_MAC = (
    f"(?i)^'?(?:{_HEX}[2367abef](?:{_MARK}?{_HEX}{{2}}){{5}}"
    f"|{_HEX}?[2367abef](?::{_HEX}{{1,2}}){{5}})$"
)
_MAC_AND_NETWORK = f"^((?:{_HEX}{{2}}{_MARK}?){{5}}{_HEX}{{2}})[:;].*[^\\d].*$"
_PHONE = r"^(?:tel:)?[+(]*(?:\d[ ()./-]*){7,}$"


def without_apostrophe(ids: pl.Expr) -> pl.Expr:
    """Drop the apostrophe with which a spreadsheet keeps an id as text."""
    return ids.str.replace(r"^'([^']+)'?$", "$1")


def canonical(ids: pl.Series) -> pl.Series:
    """Put MAC addresses and longer hex ids in lower case without punctuation. Keep the rest.

    Stored pseudonyms were made from this spelling. `Pseudonyms.devices` shows how to change it.
    """
    ids = change_where(ids, ids.str.starts_with("'"), without_apostrophe)
    is_short = ids.str.len_bytes() < len("00:00:00:00:00:00")
    ids = change_where(ids, is_short & ids.str.contains(_UNPADDED_MAC), _padded)
    return change_where(ids, ids.str.contains(f"{_MAC}|{_LONG_HEX}"), _bare)


def _padded(ids: pl.Expr) -> pl.Expr:
    return ids.str.replace_all(f"\\b({_HEX})\\b", "0${1}")


def _bare(ids: pl.Expr) -> pl.Expr:
    return ids.str.replace_many([":", ".", " ", "_", "-"], [""] * 5).str.to_lowercase()


def without_network(sensors: pl.Expr) -> pl.Expr:
    """Return the access point of a sensor written MAC:SSID. A number there is a port, and stays."""
    access_point = sensors.str.replace(_MAC_AND_NETWORK, "$1")
    return pl.when(sensors.str.contains(_LONG_HEX)).then(sensors).otherwise(access_point)


def is_mac(ids: pl.Expr) -> pl.Expr:
    """Return True for a MAC address. Twelve digits in groups of another size are a phone number."""
    is_number = ids.str.contains(r"^[\d .-]+$") & ~ids.str.contains(r"^(?:\d\d-){5}\d\d$")
    return ids.str.contains(f"{_MAC}|{_UNPADDED_MAC}") & ~is_number


def has_local_bit(ids: pl.Expr) -> pl.Expr:
    """Return True for a locally administered MAC address."""
    return ids.str.contains(_LOCAL_MAC) & ~ids.str.contains(r"^'?[0-9]+$")


def canonical_login(logins: pl.Series) -> pl.Series:
    """Put a login in lower case, and a phone number as digits alone, without a leading 00."""
    logins = change_where(logins, logins.str.starts_with("'"), without_apostrophe)
    logins = logins.str.to_lowercase().str.strip_prefix("mailto:")
    return change_where(logins, logins.str.contains(_PHONE), _digits)


def _digits(phones: pl.Expr) -> pl.Expr:
    return phones.str.replace_all(r"\(0\)|\D", "").str.strip_prefix("00")
