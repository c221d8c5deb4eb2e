"""Changing a venue's settings."""

from footpath.gateway.people import editing_people
from footpath.gateway.results.customers import keep_only
from footpath.gateway.venues import create_venue, find_venue, settings_of, this
from footpath.shared.errors import NotFoundError, validated
from footpath.shared.runtime import Runtime
from footpath.shared.tables import purges
from footpath.shared.venue import VenueSettings


def put_settings(runtime: Runtime, name: str, given: VenueSettings) -> bool:
    """Whether the venue is new."""
    try:
        venue, is_new = find_venue(runtime.database, name), False
    except NotFoundError:
        given.check_complete()
        is_new = create_venue(runtime.database, name)
        venue = find_venue(runtime.database, name)
    with editing_people(runtime, venue.id) as edit:
        merged = {**edit.venue.settings, **given.model_dump(include=given.model_fields_set)}
        settings = validated(VenueSettings, merged).check_complete()
        if settings.consent == "enrolled" != settings_of(edit.venue).consent:
            keep_only(edit.connection, venue.id, edit.people["customer_id"])
        edit.connection.execute(this(venue.id).values(settings=merged))
        edit.connection.execute(purges.delete().filter_by(venue_id=venue.id, kind="before"))
    return is_new
