"""A campaign system in miniature. It keeps its own copy of a venue's answers in SQLite.

FOOTPATH_URL=... FOOTPATH_API_KEY=... python campaign_poller.py VENUE copy.db [--once]
"""

import argparse
import os
import sqlite3
import time

from footpath.client import ApiError, Client, VenueClient


def catch_up(venue: VenueClient, copy: sqlite3.Connection) -> int:
    """Apply every change since the stored cursor, and count them."""
    applied = 0
    while True:
        (cursor,) = copy.execute("SELECT max(cursor) FROM position").fetchone()
        try:
            page = venue.changes(cursor)
        except ApiError as error:
            if error.status == 409:
                # The predictions are being made again. Their changes come with a later poll.
                return applied
            if error.status != 410:
                raise
            # We were away so long that some deletions are forgotten.
            copy.executescript("DELETE FROM position; DELETE FROM customers")
            continue
        # A page and its cursor are saved together, so a crash loses and repeats nothing.
        with copy:
            for item in page.items:
                copy.execute("DELETE FROM customers WHERE id = ?", [item.customer_id])
                if not hasattr(item, "deleted"):
                    copy.execute(
                        "INSERT INTO customers VALUES (?, ?)",
                        [item.customer_id, item.model_dump_json()],
                    )
            copy.execute("REPLACE INTO position VALUES (1, ?)", [page.next_cursor])
        applied += len(page.items)
        if not page.has_more:
            return applied


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("venue")
    parser.add_argument("copy")
    parser.add_argument("--once", action="store_true")
    options = parser.parse_args()
    copy = sqlite3.connect(options.copy)
    copy.execute("CREATE TABLE IF NOT EXISTS customers (id TEXT PRIMARY KEY, answer TEXT)")
    copy.execute("CREATE TABLE IF NOT EXISTS position (id INTEGER PRIMARY KEY, cursor TEXT)")
    with Client(os.environ["FOOTPATH_URL"], os.environ["FOOTPATH_API_KEY"]) as client:
        while True:
            print(f"{catch_up(client.venue(options.venue), copy)} changes")
            if options.once:
                return
            time.sleep(10)


if __name__ == "__main__":
    main()
