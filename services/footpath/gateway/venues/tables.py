"""The tables of venues, and of the objects that must not be deleted yet."""

from sqlalchemy import JSON, Column, Double, Table, Text

from footpath.shared.storage.tables import counter_column, metadata, owner_column

venues = Table(
    "venues",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("settings", JSON, nullable=False),
    Column("places_key", Text),
    Column("people_key", Text),
    Column("ignored_devices_key", Text),
    # Counts and notes about those three objects.
    Column("places", JSON),
    Column("people", JSON),
    counter_column("ignored_devices"),
    # The job whose results are served.
    Column("result_job_id", Text),
    # Each upload, erasure or other change to the venue's inputs takes the next number.
    counter_column("last_input"),
    # The last input that the stays table, the published job and the predictions reflect.
    counter_column("stays_input"),
    counter_column("analysed_input"),
    counter_column("scored_input"),
    # The last input that may have changed every customer's predictions.
    counter_column("rescore_all_input"),
    # Findings and predictions are withheld until a job reflects these inputs.
    counter_column("findings_withheld_to"),
    counter_column("predictions_withheld_to"),
    Column("withheld_at", Double),
    # Until this time, a catch-up waits for the uploads that are being read.
    Column("catch_up_by", Double),
    # Why some sightings could not go into the stays table.
    Column("problem", Text),
    counter_column("last_purge"),
    # The number of the last change in the feed, and of the last whose tombstone has expired.
    counter_column("last_change"),
    counter_column("forgotten_change"),
    Column("created_at", Double, nullable=False),
)

pins = Table(
    "pins",
    metadata,
    owner_column("venue", primary_key=True),
    # A job's id, or the name of whatever else needs the objects.
    Column("holder", Text, primary_key=True),
    Column("object_keys", JSON, nullable=False),
)
