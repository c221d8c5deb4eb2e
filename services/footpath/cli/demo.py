"""The simulated mall, as files and as a venue on a running server."""

import datetime as dt
import os
import sys
import tempfile
import tomllib
import webbrowser
from pathlib import Path

import click

from footpath.cli.run import finish
from footpath.client import Client
from footpath.gateway.access.keys import create_key, list_keys, revoke_key
from footpath.gateway.access.sessions import open_session
from footpath.gateway.migrations.upgrade import open_database
from footpath.shared.schemas.api import KeyRequest
from footpath.simulator import simulate
from footpath.simulator.guest_wifi import accounting_table, mailing_list

_VENUE, _LABEL = "demo-mall", "demo sign-in"


def write_mall(folder: Path, visitors: int = 3000, seed: int = 0) -> None:
    """Write a mall's last four whole weeks, both as probes and as guest Wi-Fi sessions."""
    today = dt.date.today()
    monday = today - dt.timedelta(days=28 + today.weekday())
    mall = simulate(visitors, seed=seed, enrolled=0.9, first_day=monday)
    mall.write(folder)
    accounting_table(mall).write_csv(folder / "radacct.csv")
    mailing_list(mall).write_csv(folder / "mailing-list.csv")


def open_demo(url: str) -> None:
    """Load the mall unless it is there, and show a link that signs in once."""
    database = open_database()
    for old in list_keys(database):
        if old.label == _LABEL:
            revoke_key(database, old.id)
    key = create_key(database, KeyRequest(scope="admin", label=_LABEL))
    with Client(url, key.key) as client, tempfile.TemporaryDirectory() as folder:
        venue = client.venue(_VENUE)
        if not venue.configure().model_version:
            click.echo("Simulating a mall and analysing it", err=True)
            write_mall(Path(folder))
            venue.configure(tomllib.loads(Path(folder, "venue.toml").read_text()))
            venue.put_places(Path(folder, "places.csv"))
            venue.put_people(Path(folder, "people.csv"))
            venue.upload(Path(folder, "sightings.csv"))
            finish(venue, venue.start_job())
    link = f"{url}/sign-in#venue={_VENUE}&token="
    click.echo(f"Sign in, once, at {link}{open_session(database, key.id, 'link')}")
    if sys.stdout.isatty() and (sys.platform == "darwin" or os.environ.get("DISPLAY")):
        webbrowser.open(link + open_session(database, key.id, "link"))
