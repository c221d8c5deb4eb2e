"""Replace the stays that a job published, and those packed by customer, with the stays table.

The table is built from the stored sightings by each venue's first catch-up. Published predictions
are served meanwhile, and are then scored again by the published models.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_RENAMED = [
    ("venues", "last_part", "last_input"),
    ("venues", "analysed_part", "analysed_input"),
    ("venues", "scored_part", "scored_input"),
    ("jobs", "step", "stage"),
    ("tasks", "strikes", "failed_attempts"),
    ("customers", "answer", "document"),
]
_IS_ACTIVE = "status IN ('queued', 'running')"
_STATEMENTS = [
    "DELETE FROM parts WHERE kind = 'stays'",
    "ALTER TABLE parts DROP COLUMN kind",
    "ALTER TABLE customers DROP COLUMN history",
    # The limit of retention is now read from the settings.
    "DELETE FROM purges WHERE kind = 'before'",
    "UPDATE venues SET last_input = last_input + 1, rescore_all_input = last_input + 1",
    "DELETE FROM jobs WHERE kind = 'refresh'",
    # A job that was under way starts again.
    f"DELETE FROM tasks WHERE job_id IN (SELECT id FROM jobs WHERE {_IS_ACTIVE})",
    f"UPDATE jobs SET status = 'queued', stage = 'start', spec = NULL WHERE {_IS_ACTIVE}",
]


def _venue_id(*, primary_key: bool = False) -> sa.Column[str]:
    venue = sa.ForeignKey("venues.id", ondelete="CASCADE")
    return sa.Column(
        "venue_id", sa.Text(), venue, nullable=False, primary_key=primary_key, index=not primary_key
    )


def _number(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger(), nullable=False, server_default="0")


def upgrade() -> None:
    for table, old, new in _RENAMED:
        op.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    for name in ("stays_input", "rescore_all_input", "ignored_devices"):
        op.add_column("venues", _number(name))
    op.add_column("venues", sa.Column("ignored_devices_key", sa.Text()))
    op.add_column("venues", sa.Column("catch_up_by", sa.Double()))
    op.add_column("venues", sa.Column("problem", sa.Text()))
    op.add_column("parts", sa.Column("spans", sa.JSON()))
    op.create_table(
        "pins",
        _venue_id(primary_key=True),
        sa.Column("holder", sa.Text(), primary_key=True),
        sa.Column("object_keys", sa.JSON(), nullable=False),
    )
    op.create_table(
        "stay_tables", _venue_id(primary_key=True), sa.Column("state", sa.JSON(), nullable=False)
    )
    op.create_table("purged_spans", _venue_id(), _number("first_us"), _number("last_us"))
    key = sa.Column("key", sa.Text(), primary_key=True)
    op.create_table("stay_changes", key, _venue_id(), _number("number"), _number("rows"))
    for statement in _STATEMENTS:
        op.execute(statement)
    _rename_owed(op.get_bind())


def _rename_owed(connection: sa.Connection) -> None:
    jobs = sa.table("jobs", sa.column("id"), sa.column("kind"), sa.column("request", sa.JSON))
    analyses = sa.select(jobs.c.id, jobs.c.request).where(jobs.c.kind == "analysis")
    for job_id, request in connection.execute(analyses).all():
        request["privacy_rerun"] = request.pop("owed", False)
        connection.execute(jobs.update().where(jobs.c.id == job_id).values(request=request))
