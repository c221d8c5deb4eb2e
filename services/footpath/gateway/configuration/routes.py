from typing import Annotated

from fastapi import Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from footpath.gateway.access.guard import (
    JSON_BYTES,
    TheCaller,
    TheVenue,
    VenueName,
    allow,
    guarded_router,
)
from footpath.gateway.configuration import places
from footpath.gateway.configuration import settings as reconfigure
from footpath.gateway.configuration.places_file import MAX_PLACES_BYTES
from footpath.gateway.people import records as people
from footpath.gateway.people.people_file import MAX_PEOPLE_BYTES
from footpath.gateway.venues import records as venues
from footpath.shared.runtime import get_runtime
from footpath.shared.schemas.api import PeopleReceipt, PlacesReceipt, Venue
from footpath.shared.schemas.settings import VenueSettings, read_toml

router = guarded_router("venues", "/v1/venues")
Confirm = Annotated[bool, Query(description="Go on even if it removes data or protection.")]


@router.get("")
def list_venues(caller: TheCaller) -> list[Venue]:
    """The venues that the key may see."""
    return venues.list_venues(get_runtime(), caller.venue)


@router.put("/{venue}", responses={201: {"model": Venue, "description": "Created"}})
def put_venue(
    venue: VenueName,
    response: Response,
    settings: VenueSettings | None = None,
    replace: Annotated[bool, Query(description="Reset the keys that are left out.")] = False,
    confirm: Confirm = False,
    if_none_match: Annotated[str, Header(description="With `*`, an existing venue gets 412.")] = "",
) -> Venue:
    """Create a venue or update it. The keys are those of venue.toml.

    A key that is left out keeps its value, and a table such as `columns` is replaced as a whole.
    """
    runtime, settings = get_runtime(), settings or VenueSettings()
    if reconfigure.ensure_venue(runtime, venue, settings, must_be_new=if_none_match == "*"):
        response.status_code = 201
    given = settings.model_dump(exclude_unset=True)
    if replace:
        reconfigure.replace_settings(runtime, venue, given, confirm)
    else:
        reconfigure.update_settings(runtime, venue, given)
    return _as_it_is_now(venue)


def _as_it_is_now(name: str) -> Venue:
    return get_venue(venues.find_venue(get_runtime().database, name))


@router.get("/{venue}")
def get_venue(venue: TheVenue) -> Venue:
    """The venue's settings, and how much it holds."""
    return venues.describe_venue(get_runtime(), venue)


@router.put("/{venue}/settings", openapi_extra=allow(file_bytes=JSON_BYTES))
async def put_venue_toml(venue: TheVenue, request: Request, confirm: Confirm = False) -> Venue:
    """Replace all of the venue's settings with a venue.toml."""
    given = read_toml(await request.body())
    await run_in_threadpool(reconfigure.replace_settings, get_runtime(), venue.name, given, confirm)
    return await run_in_threadpool(_as_it_is_now, venue.name)


@router.patch("/{venue}/settings", openapi_extra=allow(file_bytes=JSON_BYTES))
async def patch_venue_toml(venue: TheVenue, request: Request) -> Venue:
    """Add the lines of a venue.toml to the venue's settings. All other keys keep their values."""
    given = read_toml(await request.body())
    await run_in_threadpool(reconfigure.extend_settings, get_runtime(), venue.name, given)
    return await run_in_threadpool(_as_it_is_now, venue.name)


@router.put("/{venue}/places", openapi_extra=allow(file_bytes=MAX_PLACES_BYTES))
async def put_places(venue: TheVenue, request: Request, confirm: Confirm = False) -> PlacesReceipt:
    """Replace the places file: `sensor`, `place`, `category` and optionally `sensitive`."""
    content = await request.body()
    return await run_in_threadpool(places.replace_places, get_runtime(), venue, content, confirm)


@router.put("/{venue}/people", openapi_extra=allow(file_bytes=MAX_PEOPLE_BYTES))
async def put_people(venue: TheVenue, request: Request, confirm: Confirm = False) -> PeopleReceipt:
    """Replace the people file: `device`, optionally `customer_id`, and attributes."""
    content = await request.body()
    return await run_in_threadpool(
        people.update_people, get_runtime(), venue, content, replace=True, confirmed=confirm
    )


@router.patch("/{venue}/people", openapi_extra=allow(file_bytes=MAX_PEOPLE_BYTES))
async def patch_people(venue: TheVenue, request: Request) -> PeopleReceipt:
    """Add customers, devices or stated values. A blank cell keeps what was stated before."""
    content = await request.body()
    return await run_in_threadpool(
        people.update_people, get_runtime(), venue, content, replace=False
    )
