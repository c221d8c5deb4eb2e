"""Changing a venue's settings."""

from footpath.gateway.people import editing_people
from footpath.gateway.results.customers import keep_only
from footpath.gateway.venues import settings_of, this
from footpath.shared.database import Row
from footpath.shared.errors import validated
from footpath.shared.runtime import Runtime
from footpath.shared.venue import VenueSettings


def put_settings(runtime: Runtime, venue: Row, given: VenueSettings) -> None:
    with editing_people(runtime, venue.id) as edit:
        merged = {**edit.venue.settings, **given.model_dump(include=given.model_fields_set)}
        settings = validated(VenueSettings, merged)
        if settings.consent == "enrolled" != settings_of(edit.venue).consent:
            keep_only(edit.connection, venue.id, edit.people["customer_id"])
        edit.connection.execute(this(venue.id).values(settings=merged))
