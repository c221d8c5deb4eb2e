"""Creating a venue, and changing its settings."""

from collections.abc import Callable
from typing import Any

from footpath.gateway.people.records import attribute_set, editing_people, respell
from footpath.gateway.predictions.records import keep_only
from footpath.gateway.predictions.withholding import withhold
from footpath.gateway.venues.confirmation import require_confirmation
from footpath.gateway.venues.records import (
    create_venue,
    find_venue,
    note_input,
    settings_of,
    update_venue,
)
from footpath.shared.errors import NameTakenError, NotFoundError, validated
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.settings import VenueSettings

# Without one of these, times shift, or data is kept or used that the venue had ruled out.
_PROTECTED = ("timezone", "opening_hours", "retention_days", "attributes")
Keys = dict[str, Any]


def ensure_venue(runtime: Runtime, name: str, given: VenueSettings, *, must_be_new: bool) -> bool:
    """Create the venue unless it exists, and return whether it is new."""
    try:
        find_venue(runtime.database, name)
        is_new = False
    except NotFoundError:
        given.check_complete()
        is_new = create_venue(runtime.database, name)
    if must_be_new and not is_new:
        raise NameTakenError(f"That name is taken: there is already a venue {name!r}.")
    return is_new


def update_settings(runtime: Runtime, name: str, given: Keys) -> None:
    """Change the given keys. A table, such as `columns`, is replaced as a whole."""
    _change(runtime, name, lambda stored: stored | given)


def extend_settings(runtime: Runtime, name: str, given: Keys) -> None:
    """Change the given keys, inside tables too."""
    _change(runtime, name, lambda stored: _deeply_merged(stored, given))


def replace_settings(runtime: Runtime, name: str, given: Keys, confirmed: bool) -> None:
    """Replace all the settings. Keys that are not given go back to their defaults."""
    validated(VenueSettings, given)

    def replace(stored: Keys) -> Keys:
        dropped = [key for key in _PROTECTED if stored.get(key) is not None and key not in given]
        require_confirmation([f"drop the setting {key}" for key in dropped], confirmed)
        return given

    _change(runtime, name, replace)


def _deeply_merged(stored: Keys, given: Keys) -> Keys:
    merged = dict(stored)
    for key, value in given.items():
        are_tables = isinstance(value, dict) and isinstance(stored.get(key), dict)
        merged[key] = _deeply_merged(stored[key], value) if are_tables else value
    return merged


def _change(runtime: Runtime, name: str, change: Callable[[Keys], Keys]) -> None:
    with editing_people(runtime, find_venue(runtime.database, name).id) as edit:
        venue, connection = edit.venue, edit.connection
        settings = validated(VenueSettings, change(venue.settings)).check_complete()
        before, stored = settings_of(venue), settings.model_dump(exclude_unset=True)
        connection.execute(update_venue(venue.id).values(settings=stored))
        if settings.model_dump() == before.model_dump():
            return
        number = note_input(connection, venue.id)
        if settings.values != before.values:
            respell(edit, settings, number)
        if settings.consent == "enrolled" != before.consent:
            keep_only(connection, venue.id, edit.people["customer_id"])
        if not attribute_set(edit.people, before) <= attribute_set(edit.people, settings):
            withhold(connection, venue, predictions=True)
        elif (settings.consent, settings.attributes) != (before.consent, before.attributes):
            connection.execute(update_venue(venue.id).values(rescore_all_input=number))
