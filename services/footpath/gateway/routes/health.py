import sqlalchemy as sa
from fastapi import APIRouter

from footpath.shared.celery_app import check_broker
from footpath.shared.errors import UnavailableError
from footpath.shared.runtime import get_runtime

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def liveness() -> dict[str, str]:
    """The process is answering."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness() -> dict[str, str]:
    """The database, the object store and the queue are answering."""
    runtime = get_runtime()
    runtime.database.first(sa.select(1))
    runtime.store.check()
    try:
        check_broker(runtime.celery)
    except UnavailableError:
        # No key is needed here, so the broker's address is not told.
        raise UnavailableError("The queue did not answer.") from None
    return {"status": "ready"}
