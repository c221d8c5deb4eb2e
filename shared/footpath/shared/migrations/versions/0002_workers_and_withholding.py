"""Record which services have a worker."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "workers",
        sa.Column("service", sa.Text(), primary_key=True),
        sa.Column("seen_at", sa.Double(), nullable=False),
    )
