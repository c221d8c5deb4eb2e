"""The commands and their options. Their imports are lazy, so that --help is quick."""

import io
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import click

from footpath.shared.tasks.services import SERVICES
lazy from footpath.cli.demo import open_demo, write_mall
lazy from footpath.cli.footfall import print_footfall
lazy from footpath.cli.inspection import inspect_files
lazy from footpath.cli.processes import run_gateway, run_worker
lazy from footpath.cli.run import Inputs, analyse, finish, loaded_venue
lazy from footpath.cli.stack import serving
lazy from footpath.cli.summary import tabulate
lazy from footpath.gateway.access.keys import create_key, list_keys, revoke_key
lazy from footpath.gateway.migrations.upgrade import open_database
lazy from footpath.shared.errors import for_users, validated
lazy from footpath.shared.schemas.api import KeyRequest
lazy from footpath.shared.schemas.settings import read_venue_settings

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
Command = Callable[..., None]


class _Commands(click.Group):
    """Turns the errors that are written for users into one message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Stopped.", err=True)
            ctx.exit(130)
        except Exception as error:
            if (told := for_users(error)) or isinstance(error, OSError):
                raise click.ClickException(str(told or error)) from None
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="footpath")
def main() -> None:
    """Visits, behaviour patterns and attribute predictions from indoor sensor logs."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)


def _logs(command: Command, required: bool = True) -> Command:
    for option in (
        click.option(
            "--sensor", help="The sensor of files that name none. [default: their folder]"
        ),
        click.option("--timezone", help="The venue's time zone, such as Europe/Paris."),
        click.option("--venue", type=_FILE, help="The venue's settings: venue.toml."),
        click.argument(
            "sightings", nargs=-1, required=required, type=click.Path(exists=True, path_type=Path)
        ),
    ):
        command = option(command)
    return command


def _inputs(command: Command, required: bool = True) -> Command:
    for option in (
        click.option("--replace", is_flag=True, help="Let a file remove data or protection."),
        click.option("--name", help="The venue's name. Needed with FOOTPATH_URL."),
        click.option("--ignore", type=_FILE, help="Devices never to count, in a column `device`."),
        click.option(
            "--people", type=_FILE, help="The customers: device or login, and attributes."
        ),
        click.option("--places", type=_FILE, help="Each sensor's place and category."),
    ):
        command = option(command)
    return _logs(command, required)


@main.command()
@_logs
def inspect(
    sightings: tuple[Path, ...], venue: Path | None, timezone: str | None, sensor: str | None
) -> None:
    """Show how sensor logs would be read: their layout, columns, dates and unreadable rows.

    This needs no server, and stores nothing.
    """
    inspect_files(sightings, read_venue_settings(venue, timezone), sensor)


@main.command()
@_inputs
@click.option("--out", type=_FOLDER, required=True, help="The folder for the five result files.")
# For `footpath.notebook`, which answers later questions from the private stack's data.
@click.option("--keep-data", type=_FOLDER, hidden=True)
def run(out: Path, keep_data: Path | None, **inputs: Any) -> None:
    """Analyse sensor logs: files, or folders of them.

    With FOOTPATH_URL and FOOTPATH_API_KEY this uses that server. Without them it starts a private
    one, and leaves no process or data behind.
    """
    analyse(Inputs(**inputs), out, keep_data)


@main.command()
@_inputs
def compare(**inputs: Any) -> None:
    """Score the default model and each published method on your data. It publishes nothing."""
    with loaded_venue(Inputs(**inputs)) as venue:
        click.echo(tabulate(finish(venue, venue.start_job(compare=True)).comparison or {}))


@main.command()
@partial(_inputs, required=False)
@click.option("--from", "from", metavar="DATE", help="The first day, such as 2026-03-02.")
@click.option("--to", metavar="DATE", help="The last day.")
@click.option("--by", help="hour, day, week, month, weekday, place, category or floor.")
@click.option("--compare", type=click.Choice(["previous", "year"]), help="Add an earlier period.")
@click.option("--place", multiple=True, help="Count only visits to this place.")
@click.option("--category", multiple=True, help="Count only visits to this category.")
@click.option("--floor", multiple=True, help="Count only visits to this floor.")
@click.option("--pattern", multiple=True, help="Count only customers with this main pattern.")
@click.option("--attribute", multiple=True, help="Count only such customers, as in gender:female.")
@click.option("--format", "form", type=click.Choice(["table", "csv", "json"]), default="table")
def footfall(form: str, **options: Any) -> None:
    """Print visitors and visits for a period.

    Give sensor logs as for `run`. Or give none, and ask the venue --name on FOOTPATH_URL.
    """
    inputs = Inputs(**{field.name: options.pop(field.name) for field in fields(Inputs)})
    print_footfall(inputs, options, form)


def _address(command: Command) -> Command:
    host = click.option("--host", default="127.0.0.1", show_default=True)
    port = click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
    return host(port(command))


@main.command()
@_address
@click.option("--demo", is_flag=True, help="Add a simulated mall, and print a sign-in link.")
def serve(host: str, port: int, demo: bool) -> None:
    """Run the gateway, with its dashboard, and all workers on this machine."""
    with serving(host, port) as url, suppress(KeyboardInterrupt):
        if demo:
            open_demo(url)
        threading.Event().wait()


@main.command()
@_address
def gateway(host: str, port: int) -> None:
    """Run the gateway alone."""
    run_gateway(host, port)


@main.command()
@click.argument("service", type=click.Choice(SERVICES))
def worker(service: str) -> None:
    """Run one service's worker."""
    run_worker(service)


@main.group()
def keys() -> None:
    """Manage API keys. Run this where the server's FOOTPATH_* variables are set."""


@keys.command("create")
@click.option(
    "--scope",
    type=click.Choice(["admin", "ingest", "campaign", "viewer", "metrics"]),
    required=True,
)
@click.option("--venue", help="The only venue that the key sees.")
@click.option("--label", help="A reminder of who has it.")
def print_new_key(**wanted: Any) -> None:
    """Print a new key. It cannot be shown again."""
    click.echo(create_key(open_database(), validated(KeyRequest, wanted)).key)


@keys.command("list")
def print_keys() -> None:
    """List the keys: id, scope, venue, date and label."""
    for key in list_keys(open_database()):
        made = f"{key.created_at:%Y-%m-%d}"
        click.echo(
            f"{key.id}  {key.scope:8}  {key.venue or '*'}  {made}  {key.label or ''}".rstrip()
        )


@keys.command("revoke")
@click.argument("key_id")
def revoke(key_id: str) -> None:
    """Revoke the key with this id."""
    revoke_key(open_database(), key_id)


@main.command()
@click.option("--out", type=_FOLDER, required=True)
@click.option("--visitors", type=click.IntRange(1, 1_000_000), default=3000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def simulate(out: Path, visitors: int, seed: int) -> None:
    """Write a simulated mall's files for the last four whole weeks, and the truth behind them."""
    write_mall(out, visitors, seed)
    click.echo(f"Simulated a mall with {visitors:,} visitors in {out}", err=True)
