"""The FastAPI application: every feature's routes, and the coordinator that runs beside them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from footpath.gateway.access import routes as access
from footpath.gateway.analysis import routes as analysis
from footpath.gateway.analysis.plan import ANALYSIS
from footpath.gateway.analysis.rescoring import RESCORING
from footpath.gateway.audiences import routes as audiences
from footpath.gateway.configuration import routes as configuration
from footpath.gateway.dashboard import routes as dashboard
from footpath.gateway.dashboard.rendering import STATIC
from footpath.gateway.figures import routes as figures
from footpath.gateway.jobs.coordinator import Coordinator
from footpath.gateway.monitoring import health_routes, metrics_routes
from footpath.gateway.predictions import routes as predictions
from footpath.gateway.privacy import routes as privacy
from footpath.gateway.reasons import routes as reasons
from footpath.gateway.reasons.plan import EXPLANATION
from footpath.gateway.result_files import routes as result_files
from footpath.gateway.sightings import feed_routes
from footpath.gateway.sightings import routes as sightings
from footpath.gateway.sightings.ingest_plan import INGEST
from footpath.gateway.stays.catch_up_plan import CATCH_UP
from footpath.gateway.upkeep.chores import CHORES
from footpath.gateway.web.openapi import DESCRIPTION, complete_description
from footpath.gateway.web.problems import handle_errors
from footpath.shared.runtime import Runtime

PLANS = (INGEST, CATCH_UP, ANALYSIS, RESCORING, EXPLANATION)
# Routes are tried in order, so the most frequent come first. Reasons must precede lookups.
_ROUTERS = (
    reasons.router,
    predictions.router,
    feed_routes.vendors_router,
    analysis.router,
    sightings.router,
    configuration.router,
    result_files.router,
    figures.router,
    figures.all_venues_router,
    audiences.router,
    privacy.router,
    access.router,
    feed_routes.router,
    health_routes.router,
    metrics_routes.router,
    dashboard.router,
)


@asynccontextmanager
async def _coordinating(app: FastAPI) -> AsyncIterator[None]:
    runtime: Runtime = app.state.runtime
    # A gateway that was killed during an upload has left device addresses on the disk.
    runtime.store.delete_abandoned_writes()
    coordinator = Coordinator(runtime, PLANS, CHORES)
    coordinator.start()
    yield
    coordinator.stop()


def create_app(runtime: Runtime) -> FastAPI:
    app = FastAPI(
        title="footpath",
        version=version("footpath"),
        description=DESCRIPTION,
        lifespan=_coordinating,
        root_path=runtime.settings.path_prefix,
        # A browser turns V/customers/.. into V/, which must not lead on to the venue itself.
        redirect_slashes=False,
        # FastAPI's documentation pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.runtime = runtime
    handle_errors(app)
    for router in _ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=STATIC))
    complete_description(app)
    return app
