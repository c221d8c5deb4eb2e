"""Parameters of the lists that run from newest to oldest."""

from typing import Annotated

from fastapi import Query

Before = Annotated[
    str | None, Query(pattern="^[0-9a-f]{24}$", description="List only what is older than this id.")
]
Limit = Annotated[int, Query(ge=1, le=1000)]
