"""The ways in which a venue's places are grouped, and the days' passes."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from footpath.gateway.stays.history import History
from footpath.shared.domain.places import Places

type Level = Literal["place", "category", "floor"]
LEVELS: tuple[Level, ...] = ("place", "category", "floor")
NO_FLOOR = "(no floor)"


class Groups(NamedTuple):
    names: list[str]
    # Each place's position among the names.
    of_place: np.ndarray


def groups_of(places: Places, level: Level) -> Groups:
    if level == "place":
        return Groups(places.names, np.arange(len(places.items)))
    if level == "category":
        return Groups(places.categories, places.category_of_place)
    floors = [place.floor or NO_FLOOR for place in places.items]
    names, of_place = np.unique(np.array(floors, str), return_inverse=True)
    return Groups(names.tolist(), of_place)


def passes_by_day(history: History) -> dict[int, int]:
    is_shown = history.reader.is_not_erased
    counts = history.section("passes", lambda rows: rows.filter(is_shown).group_by("day").len())
    return dict(pl.concat(counts).rows()) if counts else {}
