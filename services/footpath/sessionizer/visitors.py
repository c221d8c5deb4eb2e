"""Making the frames that the models read, from the stays table and the people file."""

import numpy as np
import polars as pl

from footpath.shared.domain.draws import draws_for
from footpath.shared.domain.places import Places
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.stays import (
    STATED,
    VISITORS,
    VISITORS_STAYS,
    with_stays,
    with_visit_numbers,
)
from footpath.shared.schemas.settings import VenueSettings


def positions_in_model(current: Places, modelled: Places) -> dict[int, int]:
    """Return, by a place's id, its position among the places that the models were fitted on.

    A place that has been renamed since, or made of what were bare sensors, is known by its sensors.
    """
    ids, known = current.ids.to_list(), modelled.ids.to_list()
    positions = {place_id: position for position, place_id in enumerate(known)}
    gone = set(known) - set(ids)
    for now, then in sorted(current.sharing_sensors(modelled)) if gone else ():
        if known[then] in gone:
            positions.setdefault(ids[now], then)
    return positions


def prepare_visitors(
    stays: pl.DataFrame, customers: pl.DataFrame, positions: dict[int, int], settings: VenueSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the frames VISITORS and VISITORS_STAYS.

    `stays` are all of some visitors' rows of the stays table. `customers` has a row for each of
    them who is listed: `visitor`, `customer_id` and the stated values.
    """
    stays = with_visit_numbers(stays.sort("visitor", "start_us"), "visitor")
    seen = stays.group_by("visitor").agg(visits=pl.max("visit"))
    visitors = customers.join(seen, "visitor", "full", coalesce=True).sort("visitor")
    stays = stays.with_columns(
        row=visitors["visitor"].search_sorted(stays["visitor"]),
        place=pl.col("place_id").replace_strict(positions, default=None, return_dtype=pl.Int64),
    )
    stays = stays.drop_nulls("place").select(VISITORS_STAYS.names()).cast(VISITORS_STAYS)

    row, fingerprint = stays["row"].to_numpy(), np.zeros(visitors.height, np.uint64)
    np.add.at(fingerprint, row, _stable_hashes(stays))
    visitors = visitors.with_row_index("row").with_columns(
        pl.col("visits").fill_null(0),
        enrolled=pl.col("customer_id").is_not_null(),
        has_stays=np.bincount(row, minlength=visitors.height) > 0,
        fingerprint=fingerprint,
    )
    if settings.consent == "everyone":
        pseudonyms = as_text(visitors["visitor"])
        visitors = visitors.with_columns(pl.col("customer_id").fill_null(pseudonyms))
    visitors = visitors.sort("customer_id", "fingerprint", nulls_last=True)
    visitors = visitors.with_columns(fold_hash=_fold_hashes(visitors, settings.seed))
    visitors, stays = with_stays(visitors, stays)
    stated = [name for name in customers.columns if name.startswith(STATED)]
    return visitors.cast(VISITORS).select(*VISITORS, *stated), stays


def _fold_hashes(visitors: pl.DataFrame, seed: int) -> pl.Series:
    """Return a fair draw for each visitor: from a customer's id, or else from their stays."""
    drawn = draws_for(visitors.filter("enrolled")["customer_id"], str(seed))
    return visitors["fingerprint"].clone().scatter(visitors["enrolled"].arg_true(), drawn)


def _stable_hashes(stays: pl.DataFrame) -> np.ndarray:
    """Return a hash of each stay that, unlike polars', is the same in every version."""
    mixed = np.zeros(stays.height, np.uint64)
    for name in ("place", "start_us", "end_us"):
        mixed = (mixed + stays[name].to_numpy().astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed
