"""When two device or sensor ids are the same. Ids are text: 007 is not 7."""

import polars as pl

_HEX = "[0-9a-fA-F]"
_MARK = "[:. _-]"
_MAC = f"^(?:{_HEX}{{2}}{_MARK}?){{5}}{_HEX}{{2}}$"
_LONG_HEX = f"^(?:{_HEX}{{2}}{_MARK}?){{7,}}{_HEX}{{2}}$"
_UNPADDED_MAC = f"^(?:{_HEX}{{1,2}}:){{5}}{_HEX}{{1,2}}$"


def canonical(ids: pl.Expr) -> pl.Expr:
    """Put MAC addresses and longer hex ids in lower case without punctuation. Keep the rest."""
    padded = ids.str.replace_all(f"\\b({_HEX})\\b", "0${1}")
    ids = pl.when(ids.str.contains(_UNPADDED_MAC)).then(padded).otherwise(ids)
    bare = ids.str.replace_many([":", ".", " ", "_", "-"], [""] * 5).str.to_lowercase()
    return pl.when(ids.str.contains(f"{_MAC}|{_LONG_HEX}")).then(bare).otherwise(ids)


def has_local_bit(ids: pl.Expr) -> pl.Expr:
    """Return True for a locally administered MAC address, unless all the ids are decimal."""
    is_local = canonical(ids).str.contains("^[0-9a-f][2367abef][0-9a-f]{10}$")
    return is_local & ~ids.str.contains(r"^\d+$").all()
