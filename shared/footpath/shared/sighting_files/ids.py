"""Reading the devices, logins and sensors of a block of sightings.

Each is worked out once for each distinct cell, and then spread over the rows.
"""

import numpy as np
import polars as pl

from footpath.shared.domain.identifiers import (
    canonical,
    has_local_bit,
    without_apostrophe,
    without_network,
)
from footpath.shared.domain.places import Places
from footpath.shared.domain.pseudonyms import Pseudonyms
from footpath.shared.domain.sightings import MAX_ID_LENGTH
from footpath.shared.reading.cells import (
    ROUNDED_CAUSE,
    ROUNDED_NUMBER,
    as_login,
    factorize,
    tidied,
    without_placeholders,
)
from footpath.shared.sighting_files.faults import Faults

# (codes, distinct), where distinct[codes] are the cells.
Coded = tuple[np.ndarray, pl.Series]
# Fewer words than for a device, since a place may well be called NA or Unknown.
_NO_SENSOR = r"(?i)^(?:\(?null\)?|#?n/a|\\n|-+|(?:00[:.-]?){6})$"


def read_devices(
    cells: pl.Series, pseudonyms: Pseudonyms, faults: Faults
) -> tuple[pl.Series, pl.Series]:
    """Return each row's pseudonym, and whether its address is locally administered."""
    codes, distinct = factorize(cells)
    ids = tidied(distinct).to_frame("id").select(without_placeholders(pl.col("id"))).to_series()
    _check(ids, codes, "device", faults)
    is_local = ids.to_frame("id").select(has_local_bit(pl.col("id"))).to_series()
    return pseudonyms.devices(ids).gather(codes), is_local.fill_null(False).gather(codes)


def read_logins(cells: pl.Series, pseudonyms: Pseudonyms) -> pl.Series:
    """Return each row's pseudonym, or null where it has no login that could be a person's."""
    codes, distinct = factorize(cells)
    logins = tidied(distinct).to_frame("id").select(as_login(pl.col("id"))).to_series()
    return pseudonyms.logins(logins).gather(codes)


def read_sensors(
    cells: pl.DataFrame, has_network_suffix: bool, places: Places | None, faults: Faults
) -> pl.Series:
    """Return each row's `sensor`, or its `sensor_alias` where that serves better."""
    codes, names = _sensor_names(cells["sensor"], has_network_suffix)
    if "sensor_alias" in cells:
        aliases = _sensor_names(cells["sensor_alias"], has_network_suffix)
        codes, names = better_names((codes, names), aliases, places)
    _check(names, codes, "sensor", faults)
    return names.cast(pl.Categorical).gather(codes)


def better_names(sensors: Coded, other_names: Coded, places: Places | None) -> Coded:
    """Take the other name where a sensor has none, or the places file knows only the other."""
    (codes, names), (other_codes, others) = sensors, other_names
    is_better = names.is_null().to_numpy()[codes]
    if places:
        knows_own, knows_other = (places.knows(s.fill_null("").to_list()) for s in (names, others))
        is_better |= ~knows_own[codes] & knows_other[other_codes]
    return np.where(is_better, other_codes + len(names), codes), pl.concat([names, others])


def _sensor_names(cells: pl.Series, has_network_suffix: bool) -> Coded:
    codes, distinct = factorize(cells)
    names, name = tidied(distinct).to_frame("name"), pl.col("name")
    # 't Hoekje is a name, so only ids lose an apostrophe.
    names = names.select(
        pl.when(name.str.contains(" ")).then(name).otherwise(without_apostrophe(name))
    )
    if has_network_suffix:
        names = names.select(without_network(name))
        is_address = canonical(names["name"]).str.contains("^[0-9a-f]{12,}$")
        names = names.select(
            pl.when(is_address).then(name).otherwise(name.str.replace(":[^:]*$", ""))
        )
    is_named = ~name.str.contains(_NO_SENSOR) & (name != "")
    return codes, names.select(pl.when(is_named).then(name)).to_series()


def _check(ids: pl.Series, codes: np.ndarray, field: str, faults: Faults) -> None:
    for wrong, cause in (
        (ids.is_null(), "is blank"),
        (ids.str.contains(ROUNDED_NUMBER), ROUNDED_CAUSE),
        (ids.str.contains("[\0\ufffd]"), "is not UTF-8 text"),
        (ids.str.len_chars() > MAX_ID_LENGTH, f"is over {MAX_ID_LENGTH} characters"),
    ):
        if wrong.any():
            faults.add(wrong.gather(codes), f"the {field} {cause}")
