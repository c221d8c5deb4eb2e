import os
import uuid

import pytest
from hypothesis import settings

from footpath.simulator import simulate
from tests.support.deployment import Deployment
from tests.support.in_process import InProcess
from tests.support.servers import PgBouncer, Postgres, Redis, SeaweedFS, shared_settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    is_main = not hasattr(session.config, "workerinput")
    if os.environ.get("CI") and is_main and reporter.stats.get("skipped"):
        reporter.write_line("CI allows no skipped test.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    with PgBouncer(postgres) as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with SeaweedFS() as server:
        yield server


@pytest.fixture(scope="session")
def embedded():
    """`footpath serve`, on SQLite and a folder."""
    with Deployment() as deployment:
        yield deployment.serve()


@pytest.fixture(scope="module")
def cluster(redis, pgbouncer, s3):
    """`footpath serve`, on Redis, PostgreSQL behind PgBouncer, and S3."""
    with Deployment(**shared_settings(redis, pgbouncer, s3)) as deployment:
        yield deployment.serve()


@pytest.fixture(scope="module")
def server(request):
    """The embedded server, unless the test is marked `on_both_backends`."""
    return request.getfixturevalue(getattr(request, "param", "embedded"))


@pytest.fixture
def gateway(tmp_path):
    """The gateway and the services, in the test's own process."""
    return InProcess(tmp_path)


@pytest.fixture
def venue(server):
    venue = server.client().venue(f"v{uuid.uuid4().hex[:12]}")
    venue.configure({"timezone": "UTC"})
    return venue


@pytest.fixture(scope="session")
def mall():
    return simulate(
        400, seed=1, stores=22, days=14, visits=4, enrolled=0.9, labelled=0.7, probe_seconds=90
    )
