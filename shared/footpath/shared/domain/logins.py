"""Which devices have used which logins, and whom that ties them to."""

import polars as pl

# A login that more devices than this use in one day is shared, and ties nothing.
MOST_DEVICES_A_DAY = 10
# Both counts add up over days, so a catch-up can replace some days' part of them.
LOGIN_LINKS = pl.Schema(
    {
        "device": pl.UInt64(),
        "login": pl.UInt64(),
        # On how many days the device used the login, and on how many of those it was shared.
        "days": pl.Int32(),
        "shared_days": pl.Int32(),
    }
)


def count_links(device_days: pl.LazyFrame) -> pl.DataFrame:
    """Return the LOGIN_LINKS of whole days' rows, which have `device`, `login` and `day`."""
    used = device_days.select("device", "login", "day").drop_nulls("login")
    is_shared = pl.len().over("login", "day") > MOST_DEVICES_A_DAY
    links = used.with_columns(is_shared=is_shared).group_by("device", "login")
    return links.agg(days=pl.len(), shared_days=pl.sum("is_shared")).collect().cast(LOGIN_LINKS)


def replace_links(links: pl.DataFrame, old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Return the links with some days' old counts taken away, and their new ones added."""
    rows = pl.concat([links, old.with_columns(-pl.col("days", "shared_days")), new])
    return rows.group_by("device", "login").sum().filter(pl.col("days") > 0)


def shared_logins(links: pl.DataFrame) -> pl.Series:
    return links.filter(pl.col("shared_days") > 0)["login"].unique()


def personal_links(links: pl.DataFrame, listed: pl.Series) -> pl.DataFrame:
    """Return `device`, `login` and `is_only_login` where the login ties the device's rows to it.

    That leaves out shared logins, and the devices that the people file has `listed`.
    """
    personal = links.filter(
        ~pl.col("login").is_in(shared_logins(links).implode()),
        ~pl.col("device").is_in(listed.implode()),
    )
    return personal.select("device", "login", is_only_login=pl.col("device").is_unique())
