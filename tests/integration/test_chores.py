"""The gateway's upkeep, run in this process on a database of its own."""

import time

import polars as pl
import pytest

from footpath.gateway.jobs import coordinator
from footpath.gateway.sightings.parts import add_sightings
from footpath.gateway.upkeep import chores
from footpath.gateway.venues.records import create_venue, find_venue, stored_sightings, update_venue
from footpath.shared.domain.sightings import write_part
from footpath.shared.runtime import Runtime
from footpath.shared.settings import Settings
from tests.support.reading import ingest
from tests.support.servers import wait_until
from tests.support.venues import log_of


@pytest.fixture
def runtime(tmp_path):
    return Runtime(Settings(data_dir=tmp_path))


def test_a_chore_that_panics_is_logged_and_runs_again(runtime, monkeypatch, caplog):
    runs = []

    def panicking(_):
        runs.append(time.monotonic())
        raise pl.exceptions.PanicException

    monkeypatch.setattr(coordinator, "CHORES", {panicking: 0.01})
    (running := coordinator.Coordinator(runtime)).start()
    try:
        wait_until(lambda: len(runs) >= 3, 20)
    finally:
        running.stop()
    assert (caplog.records[0].message, caplog.records[0].chore) == ("PanicException", "panicking")


def test_one_venues_fault_does_not_stop_anothers_retention(runtime, caplog):
    sightings, keys = ingest(log_of(("a", "A", 0, 5)))[0].cast({"sensor": pl.Categorical}), {}
    for name in ("damaged", "sound"):
        create_venue(runtime.database, name)
        venue = find_venue(runtime.database, name)
        keys[name] = (part := write_part(runtime.store, venue.id, sightings)).key
        with runtime.database.transaction() as connection:
            connection.execute(update_venue(venue.id).values(settings={"retention_days": 1}))
            add_sightings(connection, venue.id, [part])
    runtime.store.put(keys["damaged"], b"not Parquet")

    for chore in chores.CHORES.keys() - {chores._tidy_queue}:
        chore(runtime)
    assert runtime.database.first(stored_sightings(venue.id))[0] == 0
    assert {record.venue_id for record in caplog.records} == {keys["damaged"].split("/")[0]}
