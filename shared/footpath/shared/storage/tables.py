"""The database's tables. Times are Unix seconds unless a name says otherwise."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()
_IS_TOMBSTONE = text("deleted_at IS NOT NULL")


def _owner(table: str, *, primary_key: bool = False) -> Column[str]:
    """The row that this one belongs to, and is deleted with."""
    parent = ForeignKey(f"{table}s.id", ondelete="CASCADE")
    return Column(
        f"{table}_id", Text, parent, nullable=False, primary_key=primary_key, index=not primary_key
    )


def _counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, default=0)


deployment = Table(
    "deployment",
    metadata,
    Column("secret_fingerprint", Text, primary_key=True),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("scope", Text, nullable=False),
    Column("venue", Text),
    Column("label", Text),
    Column("created_at", Double, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    _owner("key"),
    Column("kind", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

venues = Table(
    "venues",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("settings", JSON, nullable=False),
    Column("places_key", Text),
    Column("people_key", Text),
    # Counts and notes about those two objects.
    Column("places", JSON),
    Column("people", JSON),
    Column("result_job_id", Text),
    _counter("last_part"),
    # The last part that the published job read, and the last that fresh scoring did.
    _counter("analysed_part"),
    _counter("scored_part"),
    # Each is withheld until a job has read the venue as it was at this number of `last_part`.
    _counter("findings_withheld_to"),
    _counter("predictions_withheld_to"),
    Column("withheld_at", Double),
    _counter("last_purge"),
    _counter("last_change"),
    # The last change whose tombstone has expired.
    _counter("forgotten_change"),
    Column("created_at", Double, nullable=False),
)

uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    _owner("venue"),
    Column("filename", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("summary", JSON),
    Column("error", Text),
    Column("created_at", Double, nullable=False),
)

# Parquet objects about people that outlive their job: sightings, and published stays.
parts = Table(
    "parts",
    metadata,
    Column("key", Text, primary_key=True),
    _owner("venue"),
    Column("kind", Text, nullable=False),
    Column("number", BigInteger, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("first_time_us", BigInteger, nullable=False),
    Column("last_time_us", BigInteger, nullable=False),
    _counter("clean_to"),
)

purges = Table(
    "purges",
    metadata,
    _owner("venue", primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("kind", Text, nullable=False),
)

feeds = Table(
    "feeds",
    metadata,
    _owner("venue", primary_key=True),
    Column("vendor", Text, primary_key=True),
    # Not a hash, since Mist's signatures are checked with the secret itself.
    Column("secret", Text, nullable=False),
    Column("validator", Text, nullable=False),
)

# Pseudonymised sightings that wait to be written to a part.
pushes = Table(
    "pushes",
    metadata,
    Column("id", Text, primary_key=True),
    _owner("venue"),
    Column("vendor", Text, nullable=False),
    Column("rows", JSON, nullable=False),
    Column("unreadable", Integer, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    _owner("venue"),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("step", Text, nullable=False),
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
    _owner("job"),
    Column("name", Text, nullable=False),
    Column("service", Text, nullable=False),
    Column("shard", Integer, nullable=False),
    Column("arguments", JSON, nullable=False),
    Column("status", Text, nullable=False, index=True),
    _counter("attempts"),
    # The attempts that ended in a lost lease or a fault. Those that met an outage do not count.
    _counter("strikes"),
    # When to send it next: the end of its lease, of its wait in the queue, or of its back-off.
    Column("due_at", Double, nullable=False),
    Column("output", JSON),
    Column("error", Text),
    Column("started_at", Double),
    Column("finished_at", Double),
)

customers = Table(
    "customers",
    metadata,
    _owner("venue", primary_key=True),
    Column("customer_id", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    Column("change", BigInteger, nullable=False),
    # The JSON that clients get. Null in a tombstone.
    Column("answer", Text),
    Column("history", LargeBinary),
    Column("deleted_at", Double),
    Index("ix_customers_change", "venue_id", "change"),
    Index(
        "ix_customers_deleted",
        "deleted_at",
        sqlite_where=_IS_TOMBSTONE,
        postgresql_where=_IS_TOMBSTONE,
    ),
)

audiences = Table(
    "audiences",
    metadata,
    _owner("venue", primary_key=True),
    Column("name", Text, primary_key=True),
    Column("rule", JSON, nullable=False),
    # Parquet: who has been in an export or its control group, and since when.
    Column("cohort", LargeBinary),
)

# It outlives the venues and keys that it names.
audit = Table(
    "audit",
    metadata,
    Column("id", Text, primary_key=True),
    Column("venue", Text, nullable=False),
    Column("venue_id", Text, nullable=False, index=True),
    Column("key_id", Text, nullable=False),
    Column("action", Text, nullable=False, index=True),
    Column("subject", Text),
    Column("created_at", Double, nullable=False),
)

# Running totals, for metrics.
stage_times = Table(
    "stage_times",
    metadata,
    Column("name", Text, primary_key=True),
    _counter("tasks"),
    Column("seconds", Double, nullable=False),
)

# When any worker of each service last said that it was alive.
workers = Table(
    "workers",
    metadata,
    Column("service", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)
