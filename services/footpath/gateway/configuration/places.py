"""A venue's places: one object, replaced as a whole while the venue is locked."""

from footpath.gateway.configuration.places_file import read_places
from footpath.gateway.predictions.withholding import withhold
from footpath.gateway.venues.confirmation import large_loss, require_confirmation
from footpath.gateway.venues.hidden_names import HiddenNames
from footpath.gateway.venues.records import (
    changing_venue,
    note_input,
    places_of,
    settings_of,
    update_venue,
)
from footpath.shared.domain.places import Assignment, Places
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import PlacesReceipt
from footpath.shared.storage.database import Row
from footpath.shared.storage.layout import new_key
from footpath.shared.wording import counted


def replace_places(runtime: Runtime, venue: Row, content: bytes, confirmed: bool) -> PlacesReceipt:
    places, receipt = read_places(content, settings_of(venue))
    key = new_key(venue.id, "places")
    with changing_venue(runtime.database, venue.id) as (connection, venue):
        if last := places_of(runtime, venue):
            require_confirmation(_losses(last, places), confirmed)
        if _hides_more(last or Places(items=[]), places):
            withhold(connection, venue, predictions=True)
        note_input(connection, venue.id)
        runtime.store.put(key, places.model_dump_json().encode())
        connection.execute(
            update_venue(venue.id).values(places_key=key, places=receipt.model_dump())
        )
    if venue.places_key:
        runtime.store.delete([venue.places_key])
    return receipt


def _hides_more(last: Places, new: Places) -> bool:
    before, now = HiddenNames(last), HiddenNames(new)
    has_new_names = now.places - before.places or now.categories - before.categories
    return bool(has_new_names or _hidden_only_in(new, last))


def _losses(last: Places, new: Places) -> list[str]:
    removed = int((~new.knows(last.sensors)).sum())
    losses = large_loss(removed, len(last.sensors), "sensors")
    # A sensor that is left out counts too, since reports list the sensors that have no place.
    if exposed := _hidden_only_in(last, new):
        losses.append(f"stop hiding {counted(exposed, 'sensor')} of sensitive places")
    return losses


def _hidden_only_in(places: Places, other: Places) -> int:
    """Count the sensors that `places` hides on some date on which `other` does not."""
    count = 0
    for own, theirs in zip(
        places.assignments(places.sensors), other.assignments(places.sensors), strict=True
    ):
        hidden_there = [one for one in theirs if other.is_sensitive[one.place]]
        # A sensor's assignments never overlap, so the days that they share can be added up.
        count += any(
            sum(_days_shared(one, two) for two in hidden_there) < _days_shared(one, one)
            for one in own
            if places.is_sensitive[one.place]
        )
    return count


def _days_shared(first: Assignment, second: Assignment) -> int:
    return max(min(first.last_day, second.last_day) - max(first.first_day, second.first_day) + 1, 0)
