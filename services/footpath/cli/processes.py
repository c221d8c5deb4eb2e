"""One process of a deployment: the gateway, or a service's worker."""

import gc
import importlib
import logging
import os
import resource
import socket
import sys
import threading
from contextlib import suppress

from footpath.shared.errors import UnavailableError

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


def _prepare(name: str) -> None:
    # Importing makes many objects and no garbage. `_settle` turns collection on again.
    gc.disable()
    # Tasks run their own threads, and an idle pool of BLAS threads spins.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if threads := os.environ.get("FOOTPATH_THREADS"):
        os.environ.setdefault("POLARS_MAX_THREADS", threads)
    if SUPERVISED in os.environ:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    from footpath.shared.logs import configure_logs
    from footpath.shared.runtime import get_runtime
    from footpath.shared.tasks.celery_app import prepare_queues

    runtime = get_runtime()
    configure_logs(runtime.settings, name)
    try:
        prepare_queues(runtime.celery, runtime.settings)
    except UnavailableError as error:
        if name != "gateway":
            raise
        logging.getLogger(__name__).warning("%s Jobs will wait until it answers.", error)


def _settle() -> None:
    """Keep the garbage collector from walking every loaded library whenever rows are made."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def _end_with_parent() -> None:
    """The parent holds the other end of standard input, however it dies."""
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
    _prepare("gateway")
    _allow_more_connections()
    import uvicorn

    from footpath.gateway.app import create_app

    # No access log: a URL may hold a customer's id.
    config = uvicorn.Config(
        create_app(),
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=20,
    )
    _settle()
    uvicorn.Server(config).run([listener])


def run_worker(service: str) -> None:
    _prepare(service)
    from celery import signals

    from footpath.shared.runtime import get_runtime
    from footpath.shared.tasks.presence import REPORT_SECONDS, report_presence

    importlib.import_module(f"footpath.{service.replace('-', '_')}.tasks")
    # With a receiver on this signal, Celery leaves logging alone.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    runtime = get_runtime()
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
