"""A venue's places: one object, replaced as a whole while the venue is locked."""

from footpath.gateway.configuration.places_file import read_places
from footpath.gateway.predictions.withholding import withhold
from footpath.gateway.venues.confirmation import large_loss, require_confirmation
from footpath.gateway.venues.hidden_names import HiddenNames
from footpath.gateway.venues.records import lock_venue, places_of, this
from footpath.shared.domain.places import Places
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import PlacesReceipt
from footpath.shared.storage.database import Row
from footpath.shared.storage.layout import new_key
from footpath.shared.wording import counted


def replace_places(runtime: Runtime, venue: Row, content: bytes, confirmed: bool) -> PlacesReceipt:
    (places, notes), key = read_places(content), new_key(venue.id, "places")
    receipt = PlacesReceipt(
        places=len(places.items),
        sensors=len(places.sensors),
        categories=len(places.categories),
        sensitive=int(places.is_sensitive.sum()),
        notes=notes,
    )
    with runtime.database.transaction() as connection:
        venue = lock_venue(connection, venue.id)
        if last := places_of(runtime, venue):
            require_confirmation(_losses(last, places), confirmed)
        if _hides_more(last or Places(items=[]), places):
            withhold(connection, venue, predictions=True)
        runtime.store.put(key, places.model_dump_json().encode())
        connection.execute(this(venue.id).values(places_key=key, places=receipt.model_dump()))
    if venue.places_key:
        runtime.store.delete([venue.places_key])
    return receipt


def _hides_more(last: Places, new: Places) -> bool:
    before, now = HiddenNames(last), HiddenNames(new)
    has_new_names = now.places - before.places or now.categories - before.categories
    return bool(has_new_names) or not last.hides(new.sensitive_sensors).all()


def _losses(last: Places, new: Places) -> list[str]:
    removed = int((new.locate(last.sensors) < 0).sum())
    losses = large_loss(removed, len(last.sensors), "sensors")
    # A sensor that is left out counts too, since reports list the sensors that have no place.
    if exposed := int((~new.hides(last.sensitive_sensors)).sum()):
        losses.append(f"stop hiding {counted(exposed, 'sensor')} of sensitive places")
    return losses
