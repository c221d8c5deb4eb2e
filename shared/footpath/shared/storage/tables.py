"""The tables that workers use. Each of the gateway's features adds its own to `metadata`.

In every table, times are Unix seconds unless a column's name says otherwise.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()


def owner_column(table: str, *, primary_key: bool = False) -> Column[str]:
    """Return a foreign key to the row that this one belongs to, and is deleted with."""
    parent = ForeignKey(f"{table}s.id", ondelete="CASCADE")
    return Column(
        f"{table}_id", Text, parent, nullable=False, primary_key=primary_key, index=not primary_key
    )


def counter_column(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, default=0)


deployment = Table(
    "deployment",
    metadata,
    Column("secret_fingerprint", Text, primary_key=True),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    owner_column("venue"),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    # The name of the last stage that has begun.
    Column("stage", Text, nullable=False),
    # What was asked for; what the job works on, fixed when it starts; and a comparison's scores.
    Column("request", JSON, nullable=False),
    Column("spec", JSON),
    Column("comparison", JSON),
    Column("idempotency_key", Text),
    Column("error", Text),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
)

tasks = Table(
    "tasks",
    metadata,
    Column("id", Text, primary_key=True),
    owner_column("job"),
    Column("name", Text, nullable=False),
    Column("service", Text, nullable=False),
    Column("shard", Integer, nullable=False),
    Column("arguments", JSON, nullable=False),
    Column("status", Text, nullable=False, index=True),
    counter_column("attempts"),
    # The attempts that ended in a lost lease or a fault. Those that met an outage do not count.
    counter_column("failed_attempts"),
    # When to send it next: the end of its lease, of its wait in the queue, or of its back-off.
    Column("due_at", Double, nullable=False),
    Column("output", JSON),
    Column("error", Text),
    Column("started_at", Double),
    Column("finished_at", Double),
)

# Running totals, for metrics.
stage_times = Table(
    "stage_times",
    metadata,
    Column("name", Text, primary_key=True),
    counter_column("tasks"),
    Column("seconds", Double, nullable=False),
)

# When any worker of each service last said that it was alive.
workers = Table(
    "workers",
    metadata,
    Column("service", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)
