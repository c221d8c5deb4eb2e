"""Record which services have a worker, and which results are withheld.

Results are withheld until a job has read the venue up to the number in a `withheld_to` column.
Numbers come from the counter `last_part`.
"""

import json
import time

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_PUBLISHED = """
    SELECT v.id, v.result_job_id, j.spec FROM venues v JOIN jobs j ON j.id = v.result_job_id
"""
_LATER_REQUESTS = """
    SELECT request FROM jobs WHERE venue_id = :venue AND kind = 'analysis' AND id > :job
"""
_SOMEONE_SEEN = """
    SELECT answer FROM customers WHERE venue_id = :venue AND length(history) > 0 LIMIT 1
"""
_WITHHOLD = """
    UPDATE venues SET last_part = last_part + 1, findings_withheld_to = last_part + 1,
        predictions_withheld_to = last_part + 1, withheld_at = :now
    WHERE id = :venue
"""


def upgrade() -> None:
    op.create_table(
        "workers",
        sa.Column("service", sa.Text(), primary_key=True),
        sa.Column("seen_at", sa.Double(), nullable=False),
    )
    for name in ("findings_withheld_to", "predictions_withheld_to"):
        op.add_column(
            "venues", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0")
        )
    op.add_column("venues", sa.Column("withheld_at", sa.Double()))

    connection = op.get_bind()
    for venue, job, spec in connection.execute(sa.text(_PUBLISHED).columns(spec=sa.JSON)).all():
        places = spec["places"]["items"]
        if _owes_a_job(connection, venue, job) or _patterns_name_sensitive(
            connection, venue, places
        ):
            connection.execute(sa.text(_WITHHOLD), {"venue": venue, "now": time.time()})


def _owes_a_job(connection: sa.Connection, venue: str, job: str) -> bool:
    """Return True if a job was asked to replace the results for privacy's sake, and has not."""
    later = sa.text(_LATER_REQUESTS).columns(request=sa.JSON)
    return any(
        request.get("owed") for request in connection.scalars(later, {"venue": venue, "job": job})
    )


def _patterns_name_sensitive(connection: sa.Connection, venue: str, places: list[dict]) -> bool:
    """A pattern could keep its name after a place in it was marked. Predictions hold the names."""
    hidden, visible = (
        {
            place[key]
            for place in places
            if place["sensitive"] == flag
            for key in ("name", "category")
        }
        for flag in (True, False)
    )
    answer = connection.scalar(sa.text(_SOMEONE_SEEN), {"venue": venue})
    patterns = json.loads(answer)["patterns"] if answer else ()
    return any(name in pattern for name in hidden - visible for pattern in patterns)
