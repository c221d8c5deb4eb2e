"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from footpath.gateway.access import routes as keys
from footpath.gateway.analysis import routes as jobs
from footpath.gateway.audiences import routes as audiences
from footpath.gateway.configuration import routes as venues
from footpath.gateway.dashboard import routes as pages
from footpath.gateway.figures import routes as results
from footpath.gateway.jobs.coordinator import Coordinator
from footpath.gateway.monitoring import health_routes as health
from footpath.gateway.monitoring import metrics_routes as metrics
from footpath.gateway.predictions import routes as predictions
from footpath.gateway.privacy import routes as privacy
from footpath.gateway.sightings import feed_routes as feeds
from footpath.gateway.sightings import routes as uploads
from footpath.gateway.web.openapi import DESCRIPTION, complete_description
from footpath.gateway.web.problems import handle_errors
from footpath.shared.runtime import get_runtime


@asynccontextmanager
async def _coordinating(_: FastAPI) -> AsyncIterator[None]:
    # A gateway that was killed during an upload has left device addresses on the disk.
    get_runtime().store.delete_abandoned_writes()
    coordinator = Coordinator(get_runtime())
    coordinator.start()
    yield
    coordinator.stop()


def create_app() -> FastAPI:
    app = FastAPI(
        title="footpath",
        version=version("footpath"),
        description=DESCRIPTION,
        lifespan=_coordinating,
        root_path=get_runtime().settings.path_prefix,
        # A browser turns V/customers/.. into V/, which must not lead on to the venue itself.
        redirect_slashes=False,
        # FastAPI's documentation pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    handle_errors(app)
    # Routes are tried in order, so the most frequent come first.
    for module in (
        predictions,
        jobs,
        uploads,
        venues,
        results,
        audiences,
        privacy,
        keys,
        feeds,
        health,
        metrics,
    ):
        app.include_router(module.router)
    app.include_router(feeds.vendors_router)
    app.include_router(pages.router)
    complete_description(app)
    return app
