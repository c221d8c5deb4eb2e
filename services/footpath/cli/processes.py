"""One process of a deployment: the gateway, or a service's worker.

Libraries are imported lazily, so that `_prepare` can set up the environment for them first.
"""

import gc
import importlib
import logging
import os
import resource
import socket
import sys
import threading
import time
from contextlib import suppress

lazy import uvicorn
lazy from celery import signals

from footpath.shared.errors import UnavailableError
lazy from footpath.gateway.app import create_app
lazy from footpath.gateway.migrations.upgrade import open_database
lazy from footpath.shared.logs import configure_logs
lazy from footpath.shared.runtime import Runtime
lazy from footpath.shared.settings import Settings, read_settings
lazy from footpath.shared.storage.database import SCHEMA_REVISION, Database
lazy from footpath.shared.tasks.celery_app import create_celery, prepare_queues
lazy from footpath.shared.tasks.presence import REPORT_SECONDS, report_presence
lazy from footpath.shared.tasks.work import LeasedTask

log = logging.getLogger(__name__)

_QUIET_WAIT_SECONDS = 10
# Set by `Supervisor` for its children. The gateway's names the socket that it inherits.
SUPERVISED = "_FOOTPATH_SUPERVISED"
_OPEN_FILES = 65_536


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UnavailableError(f"Cannot listen on {host}:{port}: {cause}.") from None


def _prepare(name: str) -> Settings:
    # Importing makes many objects and no garbage. `_settle` turns collection on again.
    gc.disable()
    # Tasks run their own threads, and an idle pool of BLAS threads spins.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if threads := os.environ.get("FOOTPATH_THREADS"):
        os.environ.setdefault("POLARS_MAX_THREADS", threads)
    if SUPERVISED in os.environ:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    settings = read_settings()
    configure_logs(settings, name)
    return settings


def _wait_for_migration(database: Database) -> None:
    tell_at = time.monotonic() + _QUIET_WAIT_SECONDS
    while database.revision() != SCHEMA_REVISION:
        if time.monotonic() > tell_at:
            log.warning("Waiting for a gateway to create or migrate the database.")
            tell_at += 60
        time.sleep(0.1)


def _settle() -> None:
    """Keep the garbage collector from walking every loaded library whenever rows are made."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def _end_with_parent() -> None:
    """Exit when standard input closes, which it does however the parent dies."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _allow_more_connections() -> None:
    """Raise the limit on open files, which is often 1,024, as far as the system allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def run_gateway(host: str, port: int) -> None:
    inherited = os.environ.get(SUPERVISED)
    listener = socket.socket(fileno=int(inherited)) if inherited else listen(host, port)
    settings = _prepare("gateway")
    _allow_more_connections()
    runtime = Runtime(settings, open_database(settings))
    try:
        prepare_queues(runtime.celery, settings)
    except UnavailableError as error:
        log.warning("%s Jobs will wait until it answers.", error)

    # No access log: a URL may hold a customer's id.
    config = uvicorn.Config(
        create_app(runtime),
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=20,
    )
    _settle()
    uvicorn.Server(config).run([listener])


def run_worker(service: str) -> None:
    settings = _prepare(service)
    prepare_queues(create_celery(settings), settings)
    importlib.import_module(f"footpath.{service.replace('-', '_')}.tasks")
    _wait_for_migration(database := Database(settings))
    runtime = LeasedTask.runtime = Runtime(settings, database)
    # With a receiver on this signal, Celery leaves logging alone.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    worker = runtime.celery.Worker(
        queues=[service],
        hostname=f"{service}-{os.getpid()}@{socket.gethostname()}",
        # Kernels and polars release the GIL, and neither survives a fork.
        pool_cls="threads",
        concurrency=runtime.settings.concurrency,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    report_presence(runtime.database, service)
    worker.timer.call_repeatedly(REPORT_SECONDS, report_presence, (runtime.database, service))
    if heartbeat := runtime.settings.heartbeat_file:
        worker.timer.call_repeatedly(5, heartbeat.touch)
    _settle()
    worker.start()
    sys.exit(worker.exitcode)
