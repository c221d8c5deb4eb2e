"""A venue's places: one object, replaced as a whole while the venue is locked."""

from footpath.gateway.jobs import reanalyse
from footpath.gateway.places_file import read_places
from footpath.gateway.venues import check_removal, lock_venue, this
from footpath.shared.database import Row
from footpath.shared.layout import new_key
from footpath.shared.places import Places
from footpath.shared.runtime import Runtime
from footpath.shared.schemas import PlacesReceipt


def places_of(runtime: Runtime, venue: Row) -> Places | None:
    return venue.places_key and Places.model_validate_json(runtime.store.get(venue.places_key))


def replace_places(runtime: Runtime, venue: Row, content: bytes, confirmed: bool) -> PlacesReceipt:
    places, key = read_places(content), new_key(venue.id, "places")
    receipt = PlacesReceipt(
        places=len(places.items), sensors=len(places.sensors), categories=len(places.categories)
    )
    with runtime.database.transaction() as connection:
        venue = lock_venue(connection, venue.id)
        if last := places_of(runtime, venue):
            removed = int((places.locate(last.sensors) < 0).sum())
            check_removal(removed, len(last.sensors), "sensors", confirmed)
        if set(places.sensitive_sensors) - set(last.sensitive_sensors if last else ()):
            reanalyse(connection, venue)
        runtime.store.put(key, places.model_dump_json().encode())
        connection.execute(this(venue.id).values(places_key=key, places=receipt.model_dump()))
    if venue.places_key:
        runtime.store.delete([venue.places_key])
    return receipt
