"""The routes for liveness and readiness probes."""

import sqlalchemy as sa
from fastapi import APIRouter

from footpath.gateway.web.dependencies import TheRuntime

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def liveness() -> dict[str, str]:
    """The process is answering."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(
    runtime: TheRuntime,
) -> dict[str, str]:
    """The database is answering. Pushes and lookups need neither the queue nor the store."""
    runtime.database.first(sa.select(1))
    return {"status": "ready"}
