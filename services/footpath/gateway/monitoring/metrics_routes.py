"""The route that Prometheus reads."""

from fastapi.responses import PlainTextResponse

from footpath.gateway.access.guard import TheCaller, allow, guarded_router
from footpath.gateway.monitoring.metrics import read_metrics
from footpath.gateway.web.dependencies import TheRuntime
from footpath.shared.errors import ForbiddenError

router = guarded_router("health", "")


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra=allow("metrics"))
def get_metrics(runtime: TheRuntime, caller: TheCaller) -> PlainTextResponse:
    """Queue lengths, stage times and rows left out, for Prometheus."""
    if caller.venue:
        raise ForbiddenError("Metrics cover every venue, so they need a key that is bound to none.")
    return PlainTextResponse(read_metrics(runtime), media_type="text/plain; version=0.0.4")
