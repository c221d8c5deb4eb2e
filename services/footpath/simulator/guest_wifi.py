"""A simulated mall as its guest Wi-Fi would show it: RADIUS accounting, and a mailing list."""

import polars as pl

from footpath.simulator.simulation import Simulation

_EMAIL = pl.format("guest{}@example.com", "person")


def accounting_table(mall: Simulation) -> pl.DataFrame:
    """Return FreeRADIUS's table radacct, with a session for each stay. Its times are in UTC."""
    stays = mall.stays.with_columns(pl.col("start", "end").round().cast(pl.Int64)).sort("start")
    start, stop = (pl.from_epoch(name).dt.to_string("%F %T") for name in ("start", "end"))
    seconds, number = pl.col("end") - pl.col("start"), pl.int_range(pl.len()) + 1
    nothing = pl.lit(None, pl.String)
    devices = mall.devices["device"].str.replace_all(":", "-").str.to_uppercase()
    return stays.select(
        radacctid=number,
        acctsessionid=number + 81_000_000,
        acctuniqueid=number.cast(pl.String).str.zfill(32),
        username=_EMAIL,
        realm=nothing,
        nasipaddress=pl.lit("192.0.2.1"),
        nasportid=1,
        nasporttype=pl.lit("Wireless-802.11"),
        acctstarttime=start,
        acctupdatetime=stop,
        acctstoptime=stop,
        acctinterval=600,
        acctsessiontime=seconds,
        acctauthentic=pl.lit("RADIUS"),
        connectinfo_start=nothing,
        connectinfo_stop=nothing,
        acctinputoctets=seconds * 1013,
        acctoutputoctets=seconds * 9973,
        calledstationid=pl.Series(mall.mall.sensors).gather(stays["store"]) + ":Guest",
        callingstationid=devices.gather(stays["radio"]),
        acctterminatecause=pl.lit("User-Request"),
        servicetype=nothing,
        framedprotocol=nothing,
        framedipaddress=pl.format("198.51.100.{}", pl.col("radio") % 250 + 1),
    )


def mailing_list(mall: Simulation) -> pl.DataFrame:
    """Return the customers by e-mail address, with their gender and age where they stated them."""
    customers = mall.devices.filter("enrolled").unique("person").sort("person")
    return customers.hstack(mall.truth[customers["person"]]).select(
        _EMAIL.alias("Email Address"),
        Gender=pl.when("labelled").then("gender"),
        Age=pl.when("labelled").then("age"),
    )
