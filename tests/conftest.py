import os
import uuid

import pytest
from hypothesis import settings

from footpath.simulator import simulate
from tests.support.deployment import Deployment
from tests.support.servers import PgBouncer, Postgres, Redis, SeaweedFS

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
def server():
    """`footpath serve`, embedded."""
    with Deployment() as deployment:
        yield deployment.serve()


@pytest.fixture
def venue(server):
    venue = server.client().venue(f"v{uuid.uuid4().hex[:12]}")
    venue.configure({"timezone": "UTC"})
    return venue


@pytest.fixture(scope="session")
def mall():
    return simulate(400, stores=22, days=14, enrolled=0.9, labelled=0.7, probe_seconds=90)
