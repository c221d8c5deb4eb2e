"""Finding the sensors that were heard on a date when they had no place."""

import polars as pl

from footpath.sessionizer.stays import number_values
from footpath.shared.domain.places import NO_PLACE, Places, access_points, sensor_keys


def find_vacancies(heard: pl.DataFrame, places: Places) -> list[str]:
    """Return the listed sensors that were heard on a date when they had no place."""
    codes, keys = number_values(heard["sensor"])
    has_no_place = places.locate(keys.to_list(), codes, heard["day"].to_numpy()) == NO_PLACE
    unplaced = heard["sensor"].filter(has_no_place).unique().to_list()
    vacant = {key.casefold() for key in [*unplaced, *sensor_keys(access_points(unplaced))]}
    listed = places.visible.sensors
    return [
        name
        for name, key, is_hidden in zip(
            listed, sensor_keys(listed), places.hides(listed), strict=True
        )
        if key.casefold() in vacant and not is_hidden
    ]
