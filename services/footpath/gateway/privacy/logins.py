"""Following a person's logins to the devices that used them."""

from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from footpath.gateway.sightings.tables import parts
from footpath.gateway.stays.state import load_table
from footpath.shared.domain.clock import DAY_US
from footpath.shared.domain.logins import LOGIN_LINKS, count_links, personal_links, shared_logins
from footpath.shared.domain.sightings import SIGHTINGS
from footpath.shared.runtime import Runtime


@dataclass
class LoginTies:
    # `device` and `login`, for each unlisted device that has only ever used one login.
    whole_devices: pl.DataFrame
    # The logins that tie rows to a visitor, and those that too many devices use.
    personal: pl.Series
    shared: pl.Series

    def login_of(self, device: int) -> int:
        """Return the login to whose visitor a device belongs, or else the device itself."""
        return next(iter(self.whole_devices.filter(device=device)["login"]), device)

    def complete(self, pseudonyms: pl.Series) -> pl.Series:
        """Return a person's pseudonyms with their logins' devices, and without shared logins."""
        own = pseudonyms.filter(~pseudonyms.is_in(self.shared.implode()))
        devices = self.whole_devices.filter(pl.col("login").is_in(own.implode()))["device"]
        return pl.concat([own, devices]).unique()


def read_login_ties(
    runtime: Runtime, connection: sa.Connection, venue_id: str, listed: pl.Series
) -> LoginTies:
    """Return the ties in all the stored sightings. `listed` are the people file's devices."""
    table = load_table(connection, venue_id)
    links = runtime.store.read([table.logins_key] if table.logins_key else [], schema=LOGIN_LINKS)
    newer = sa.select(parts.c.key).filter_by(venue_id=venue_id)
    keys = connection.scalars(newer.where(parts.c.number > table.inputs.number)).all()
    # The stays table has not seen these yet. Their days as written are near enough.
    day = (pl.col("time_us") // DAY_US).alias("day")
    used = runtime.store.read(
        keys, lambda rows: rows.select("device", "login", day).drop_nulls().unique(), SIGHTINGS
    )
    links = pl.concat([links, count_links(used.lazy())]).group_by("device", "login").sum()
    personal = personal_links(links, listed)
    return LoginTies(personal.filter("is_only_login"), personal["login"], shared_logins(links))
