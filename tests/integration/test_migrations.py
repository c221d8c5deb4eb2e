from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from footpath.shared.database import open_database
from footpath.shared.settings import Settings
from footpath.shared.tables import metadata


def test_the_migrations_build_the_tables_that_the_code_uses(tmp_path):
    with open_database(Settings(data_dir=tmp_path)).snapshot() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
