"""The gateway's upkeep, run in this process on a database of its own."""

import time

import polars as pl

from footpath.gateway.jobs.coordinator import Chore, Coordinator
from footpath.gateway.stays.progress import note_expiries
from footpath.gateway.venues.tables import venues
from tests.support.in_process import InProcess, open_runtime
from tests.support.servers import wait_until
from tests.support.venues import log_of, table


def test_a_chore_that_panics_is_logged_and_runs_again(tmp_path, caplog):
    runs = []

    def panicking(_):
        runs.append(time.monotonic())
        raise pl.exceptions.PanicException

    (running := Coordinator(open_runtime(tmp_path), [], [Chore(panicking, 0.01)])).start()
    try:
        wait_until(lambda: len(runs) >= 3, 20)
    finally:
        running.stop()
    assert (caplog.records[0].message, caplog.records[0].chore) == ("PanicException", "panicking")


def test_one_venues_fault_does_not_stop_anothers_retention(tmp_path, caplog):
    gateway = InProcess(tmp_path)
    for name in ("damaged", "sound"):
        (venue := gateway.venue(name)).upload(log_of(("a", "A", 0, 5)))
    gateway.settle()
    # The limit passes with no request, as it does when a new day begins.
    for name, days in (("damaged", "not a number"), ("sound", 1)):
        gateway.database.write(
            venues.update().filter_by(name=name).values(settings={"retention_days": days})
        )
    note_expiries(gateway.runtime)
    gateway.settle()
    assert venue.call("GET")["sightings"] == table(venue, "stays").height == 0
    assert [record.chore for record in caplog.records if record.levelname == "WARNING"] == [
        "expire"
    ]
