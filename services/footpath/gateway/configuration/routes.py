"""The routes that create a venue and take its settings, places and people."""

from functools import partial
from typing import Annotated

from fastapi import Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from footpath.gateway.access.guard import TheCaller, allow, guarded_router
from footpath.gateway.access.limits import JSON_BYTES
from footpath.gateway.configuration import places
from footpath.gateway.configuration import settings as reconfigure
from footpath.gateway.configuration.places_file import MAX_PLACES_BYTES
from footpath.gateway.configuration.status import describe_venues
from footpath.gateway.people import records as people
from footpath.gateway.people.ignore_list import (
    MAX_IGNORE_LIST_BYTES,
    read_ignore_list,
    replace_ignore_list,
)
from footpath.gateway.people.people_file import MAX_PEOPLE_BYTES
from footpath.gateway.venues.dependencies import TheVenue, VenueName
from footpath.gateway.venues.records import no_such_venue
from footpath.gateway.web.dependencies import TheRuntime
from footpath.gateway.web.waiting import Prefer, once_over, preferred_wait
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import IgnoredDevicesReceipt, PeopleReceipt, PlacesReceipt, Venue
from footpath.shared.schemas.settings import VenueSettings, read_toml

router = guarded_router("venues", "/v1/venues")
Confirm = Annotated[bool, Query(description="Go on even if it removes data or protection.")]


@router.get("")
def list_venues(runtime: TheRuntime, caller: TheCaller) -> list[Venue]:
    """The venues that the key may see."""
    return describe_venues(runtime, caller.venue)


@router.put("/{venue}", responses={201: {"model": Venue, "description": "Created"}})
def put_venue(
    runtime: TheRuntime,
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
    settings = settings or VenueSettings()
    if reconfigure.ensure_venue(runtime, venue, settings, must_be_new=if_none_match == "*"):
        response.status_code = 201
    given = settings.model_dump(exclude_unset=True)
    if replace:
        reconfigure.replace_settings(runtime, venue, given, confirm)
    else:
        reconfigure.update_settings(runtime, venue, given)
    return _as_it_is_now(runtime, venue)


def _as_it_is_now(runtime: Runtime, name: str) -> Venue:
    if found := describe_venues(runtime, name):
        return found[0]
    raise no_such_venue(name)


@router.get("/{venue}")
async def get_venue(runtime: TheRuntime, venue: VenueName, prefer: Prefer = "") -> Venue:
    """The venue's settings, how much it holds, and whether it is up to date.

    With `Prefer: wait`, the reply waits until it is up to date or has a problem.
    """
    find = partial(_as_it_is_now, runtime, venue)
    return await once_over(
        runtime, preferred_wait(prefer), find, lambda now: now.up_to_date or bool(now.problem)
    )


@router.put("/{venue}/settings", openapi_extra=allow(file_bytes=JSON_BYTES))
async def put_venue_toml(
    runtime: TheRuntime, venue: TheVenue, request: Request, confirm: Confirm = False
) -> Venue:
    """Replace all of the venue's settings with a venue.toml."""
    given = read_toml(await request.body())
    await run_in_threadpool(reconfigure.replace_settings, runtime, venue.name, given, confirm)
    return await run_in_threadpool(_as_it_is_now, runtime, venue.name)


@router.patch("/{venue}/settings", openapi_extra=allow(file_bytes=JSON_BYTES))
async def patch_venue_toml(runtime: TheRuntime, venue: TheVenue, request: Request) -> Venue:
    """Add the lines of a venue.toml to the venue's settings. All other keys keep their values."""
    given = read_toml(await request.body())
    await run_in_threadpool(reconfigure.extend_settings, runtime, venue.name, given)
    return await run_in_threadpool(_as_it_is_now, runtime, venue.name)


@router.put("/{venue}/places", openapi_extra=allow(file_bytes=MAX_PLACES_BYTES))
async def put_places(
    runtime: TheRuntime, venue: TheVenue, request: Request, confirm: Confirm = False
) -> PlacesReceipt:
    """Replace the places file: `sensor`, `place` and `category`.

    It may also have `sensitive`, `outside`, and the dates `from` and `until`.
    """
    content = await request.body()
    return await run_in_threadpool(places.replace_places, runtime, venue, content, confirm)


@router.put("/{venue}/people", openapi_extra=allow(file_bytes=MAX_PEOPLE_BYTES))
async def put_people(
    runtime: TheRuntime, venue: TheVenue, request: Request, confirm: Confirm = False
) -> PeopleReceipt:
    """Replace the people file: `device`, optionally `customer_id`, and attributes."""
    content = await request.body()
    return await run_in_threadpool(
        people.update_people, runtime, venue, content, replace=True, confirmed=confirm
    )


@router.patch("/{venue}/people", openapi_extra=allow(file_bytes=MAX_PEOPLE_BYTES))
async def patch_people(runtime: TheRuntime, venue: TheVenue, request: Request) -> PeopleReceipt:
    """Add customers, devices or stated values. A blank cell keeps what was stated before."""
    content = await request.body()
    return await run_in_threadpool(people.update_people, runtime, venue, content, replace=False)


@router.put("/{venue}/ignored-devices", openapi_extra=allow(file_bytes=MAX_IGNORE_LIST_BYTES))
async def put_ignored_devices(
    runtime: TheRuntime, venue: TheVenue, request: Request, confirm: Confirm = False
) -> IgnoredDevicesReceipt:
    """Replace the ignore list: a table whose column `device` names what is never to be counted."""
    devices = await run_in_threadpool(read_ignore_list, runtime, venue, await request.body())
    return await run_in_threadpool(replace_ignore_list, runtime, venue, devices, confirm)


@router.delete("/{venue}/ignored-devices", status_code=204)
def delete_ignored_devices(runtime: TheRuntime, venue: TheVenue) -> None:
    """Remove the ignore list. Its devices' sightings were kept, and count again."""
    replace_ignore_list(runtime, venue, None, confirmed=True)
