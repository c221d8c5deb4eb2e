"""The stored customer list, as the gateway and the sessionizer read it."""

import polars as pl

from footpath.shared.storage.store import Store

# A row for each device and login. A text column `stated:A` follows for each attribute A.
PEOPLE = pl.Schema(
    {
        # The pseudonym of a device, or of a login. No pseudonym is of both kinds.
        "device": pl.UInt64(),
        "is_login": pl.Boolean(),
        "visitor": pl.UInt64(),
        # Null in a former link: a device that is no longer this customer's. Such rows let someone
        # who was taken off the list be exported and erased.
        "customer_id": pl.String(),
        # The number of the venue's input with which the row last changed.
        "since": pl.Int64(),
    }
)
IS_LISTED = pl.col("customer_id").is_not_null()


def read_people(store: Store, key: str | None, wanted: pl.Expr = IS_LISTED) -> pl.DataFrame:
    """Return the wanted rows. A venue that has no list has no key."""
    if not key:
        return PEOPLE.to_frame()
    people = store.read([key], lambda rows: rows.filter(wanted))
    # Format 1 had no logins.
    return people if "is_login" in people else people.with_columns(is_login=False)


def read_owners(store: Store, key: str | None) -> pl.DataFrame:
    """Return the `device` and `visitor` of each listed device and login."""
    if not key:
        return PEOPLE.to_frame().select("device", "visitor")
    has_device = IS_LISTED & pl.col("device").is_not_null()
    return store.read([key], lambda rows: rows.filter(has_device).select("device", "visitor"))
