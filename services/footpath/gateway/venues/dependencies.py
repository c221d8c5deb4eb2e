"""The venue in a route's path."""

from typing import Annotated

from fastapi import Depends, Path

from footpath.gateway.venues.records import find_venue
from footpath.gateway.web.dependencies import TheRuntime
from footpath.shared.schemas.api import VENUE_NAME
from footpath.shared.storage.database import Row

VenueName = Annotated[str, Path(pattern=VENUE_NAME, examples=["larch"])]


def _venue(runtime: TheRuntime, venue: VenueName) -> Row:
    return find_venue(runtime.database, venue)


TheVenue = Annotated[Row, Depends(_venue)]
