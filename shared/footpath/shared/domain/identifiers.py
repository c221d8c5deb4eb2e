"""When two devices, sensors or logins are the same. Ids are text: 007 is not 7."""

import polars as pl

_HEX = "[0-9a-fA-F]"
_MARK = "[:. _-]"
_MAC = f"^(?:{_HEX}{{2}}{_MARK}?){{5}}{_HEX}{{2}}$"
_LONG_HEX = f"^(?:{_HEX}{{2}}{_MARK}?){{7,}}{_HEX}{{2}}$"
_UNPADDED_MAC = f"^(?:{_HEX}{{1,2}}:){{5}}{_HEX}{{1,2}}$"
_MAC_AND_NETWORK = f"^((?:{_HEX}{{2}}{_MARK}?){{5}}{_HEX}{{2}})[:;].*[^\\d].*$"
_PHONE = r"^(?:tel:)?[+(]*(?:\d[ ()./-]*){7,}$"


def without_apostrophe(ids: pl.Expr) -> pl.Expr:
    """Drop the apostrophe with which a spreadsheet keeps an id as text."""
    return ids.str.replace(r"^'([^']+)'?$", "$1")


def canonical(ids: pl.Expr) -> pl.Expr:
    """Put MAC addresses and longer hex ids in lower case without punctuation. Keep the rest.

    Stored pseudonyms were made from this spelling. `Pseudonyms.devices` shows how to change it.
    """
    ids = without_apostrophe(ids)
    padded = ids.str.replace_all(f"\\b({_HEX})\\b", "0${1}")
    ids = pl.when(ids.str.contains(_UNPADDED_MAC)).then(padded).otherwise(ids)
    bare = ids.str.replace_many([":", ".", " ", "_", "-"], [""] * 5).str.to_lowercase()
    return pl.when(ids.str.contains(f"{_MAC}|{_LONG_HEX}")).then(bare).otherwise(ids)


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
    is_local = canonical(ids).str.contains("^[0-9a-f][2367abef][0-9a-f]{10}$")
    return is_local & ~ids.str.contains(r"^\d+$")


def canonical_login(logins: pl.Expr) -> pl.Expr:
    """Put a login in lower case, and a phone number as digits alone, without a leading 00."""
    text = without_apostrophe(logins).str.to_lowercase().str.strip_prefix("mailto:")
    digits = text.str.replace_all(r"\(0\)|\D", "").str.strip_prefix("00")
    return pl.when(text.str.contains(_PHONE)).then(digits).otherwise(text)
