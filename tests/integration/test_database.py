import importlib
import sqlite3
import time

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from footpath.gateway.migrations.upgrade import open_database
from footpath.gateway.venues.tables import venues
from footpath.shared.errors import FootpathError
from footpath.shared.settings import Settings
from footpath.shared.storage.database import VERSION_TABLE
from footpath.shared.storage.tables import metadata
from tests.support.servers import free_port


def execute(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.description and cursor.fetchall()


def test_the_migrations_build_the_tables_that_the_code_uses(tmp_path):
    importlib.import_module("footpath.gateway.app")
    with open_database(Settings(data_dir=tmp_path)).snapshot() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_a_database_of_a_newer_version_is_refused(tmp_path):
    database = open_database(Settings(data_dir=tmp_path))
    database.write(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(FootpathError, match="newer footpath"):
        open_database(Settings(data_dir=tmp_path))


def test_an_old_sqlite_is_refused_with_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(FootpathError, match=r"needs 3\.35 or newer\. Install a Python"):
        open_database(Settings(data_dir=tmp_path))


@pytest.mark.parametrize("their_revision", ["0001", "3f2a9c1b"])
def test_another_programs_alembic_version_is_left_alone(postgres, their_revision):
    url = postgres.new_database()
    execute(url, f"CREATE TABLE alembic_version AS SELECT '{their_revision}' AS version_num")
    assert open_database(Settings(database_url=url)).all(venues.select()) == []
    assert execute(url, "SELECT * FROM alembic_version") == [(their_revision,)]


def test_the_users_search_path_keeps_our_tables_from_another_programs(postgres):
    url = postgres.new_database()
    execute(url, "CREATE SCHEMA mall; CREATE TABLE public.customers (name text)")
    with pytest.raises(FootpathError, match="table 'customers' is in the way"):
        open_database(Settings(database_url=url))
    for _ in range(2):
        open_database(Settings(database_url=f"{url}?options=-csearch_path%3Dmall,public"))
    assert execute(url, "SELECT count(*) FROM mall.customers") == [(0,)]
    assert execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [
        ("customers",)
    ]


def test_repeated_queries_work_through_pgbouncer(pgbouncer):
    url = pgbouncer.new_database()
    first, second = (open_database(Settings(database_url=url)) for _ in range(2))
    for number in range(20):
        for database in (first, second):
            assert database.quick("SELECT ?::int", number) == [(number,)]


def test_a_slow_reader_outlasts_the_servers_idle_limit(postgres):
    limit = "options=-cidle_in_transaction_session_timeout%3D300"
    database = open_database(Settings(database_url=f"{postgres.new_database()}?{limit}"))
    with database.snapshot() as connection:
        time.sleep(0.6)
        assert connection.execute(venues.select()).all() == []


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://footpath:hunter2@{address}/footpath",
        "postgresql://footpath:hunt@er2@{address}/footpath",
        "postgresql://footpath:hunt@er2/er2@{address}/footpath",
        "postgresql://footpath:hunter2",
        "postgresql://{address}/footpath?password=hunter2",
        "mysql://footpath:hunter2@{address}/footpath",
    ],
)
def test_a_bad_url_prints_no_password(url):
    with pytest.raises(FootpathError) as refusal:
        open_database(Settings(database_url=url.format(address=f"127.0.0.1:{free_port()}")))
    assert "hunt" not in str(refusal.value)
    assert "er2" not in str(refusal.value)
