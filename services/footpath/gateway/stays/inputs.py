"""Fixing the inputs that a catch-up works from, and saying what is wrong with them."""

import sqlalchemy as sa

from footpath.gateway.sightings.uploads import total_ingested
from footpath.gateway.venues.records import places_of, settings_of
from footpath.shared.domain.places import MAX_SENSORS, Places
from footpath.shared.domain.sightings import check_readable, has_unclear_signals
from footpath.shared.errors import InputError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.stay_table import TableInputs
from footpath.shared.storage.database import Row


def current_inputs(runtime: Runtime, connection: sa.Connection, venue: Row) -> TableInputs:
    """Return the inputs at one moment. `connection` must show the venue as `venue` does."""
    ingested = total_ingested(connection, venue.id)
    own_places = ingested.sensors if len(ingested.sensors) <= MAX_SENSORS else []
    places = places_of(runtime, venue) or Places.one_for_each(own_places)
    return TableInputs(
        number=venue.last_input,
        settings=settings_of(venue).for_stays(),
        places=places.anonymised(),
        places_key=venue.places_key,
        people_key=venue.people_key,
        ignored_devices_key=venue.ignored_devices_key,
        ingested=ingested,
    )


def rereads_every_day(old: TableInputs, new: TableInputs) -> bool:
    """Return True if the change may alter how any stored sighting is read."""
    return _rules_of_reading(old) != _rules_of_reading(new)


def _rules_of_reading(inputs: TableInputs) -> tuple[object, ...]:
    # Without a places file each sensor is its own place, so a new one changes no other.
    places = inputs.places.without_positions().model_dump() if inputs.places_key else None
    has_too_many_sensors = len(inputs.ingested.sensors) > MAX_SENSORS
    is_unclear = has_unclear_signals(inputs.ingested, inputs.settings.rssi_scale)
    return inputs.settings.model_dump(), places, has_too_many_sensors, is_unclear


def find_problem(inputs: TableInputs) -> str | None:
    """Return why some sightings cannot go into the table until the venue changes something."""
    sensors = inputs.ingested.sensors
    try:
        check_readable(inputs.ingested, inputs.settings)
    except InputError as error:
        return str(error)
    if not inputs.places_key and len(sensors) > MAX_SENSORS:
        return f"The uploads name over {MAX_SENSORS:,} sensors, the limit."
    if sensors and not inputs.places.knows(sensors).any():
        listed = inputs.places.visible.sensors[:1]
        example = "".join(f", which has ones like {sensor!r}" for sensor in listed)
        return (
            f"No sensor in the sightings (such as {sensors[0]!r}) is in the places file{example}."
        )
    return None
