"""footpath run: send the files, wait for the job, fetch the results."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import click

from footpath.cli.log_files import LogFile, find_logs
from footpath.cli.receipts import describe_people, describe_places, describe_uploads
from footpath.cli.stack import private_stack
from footpath.cli.summary import summarise
from footpath.client import ApiError, Client, VenueClient
from footpath.shared.errors import FootpathError, InputError, validated
from footpath.shared.schemas.api import Job, ResultFile, Upload, VenueRef
from footpath.shared.schemas.report import Report
from footpath.shared.schemas.settings import read_venue_settings
from footpath.shared.wording import counted


@dataclass
class Inputs:
    sightings: tuple[Path, ...]
    places: Path | None
    people: Path | None
    ignore: Path | None
    venue: Path | None
    timezone: str | None
    sensor: str | None
    name: str | None
    replace: bool

    def logs(self, out: Path | None) -> list[LogFile]:
        results = [out / name for name in get_args(ResultFile)] if out else []
        return find_logs(
            self.sightings, [self.places, self.people, self.ignore, self.venue, *results]
        )


class _MissingWorkers:
    """Says once for each service that the server lacks it. A private stack watches its own."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def tell(self, waiting: Job | Upload) -> None:
        for service in waiting.missing_services if os.environ.get("FOOTPATH_URL") else ():
            if service not in self._told:
                self._told.add(service)
                advice = f"Start one on the server with: footpath worker {service}"
                click.echo(f"Waiting: no {service} worker is running. {advice}", err=True)


@contextmanager
def loaded_venue(
    inputs: Inputs, out: Path | None = None, data: Path | None = None
) -> Iterator[VenueClient]:
    """Yield a venue, on FOOTPATH_URL or a private stack, that has read the inputs."""
    settings = read_venue_settings(inputs.venue, inputs.timezone).model_dump(exclude_unset=True)
    logs = inputs.logs(out)
    url, key = os.environ.get("FOOTPATH_URL"), os.environ.get("FOOTPATH_API_KEY")
    if url and not (key and inputs.name):
        raise InputError("With FOOTPATH_URL, set FOOTPATH_API_KEY and pass --name VENUE.")
    name = validated(VenueRef, {"name": inputs.name or "venue"}).name
    with ExitStack() as closing:
        address = (url, key) if url and key else closing.enter_context(private_stack(data))
        venue = closing.enter_context(Client(*address)).venue(name)
        _send_tables(venue, inputs, settings)
        click.echo(f"Reading {counted(len(logs), 'file')} of sightings", err=True)
        uploads = [
            venue.upload(log.path, log.name, inputs.sensor, folder=log.folder) for log in logs
        ]
        on_progress = _MissingWorkers().tell
        uploads = [venue.wait_until_read(upload, on_progress) for upload in uploads]
        refused = [upload for upload in uploads if upload.error]
        for upload in refused:
            # It is reported here, so it need not fail the server's next job as well.
            venue.call("DELETE", f"/uploads/{upload.id}")
        if read := [upload for upload in uploads if not upload.error]:
            click.echo(describe_uploads(read), err=True)
        if refused:
            raise InputError(_describe_refusals(refused))
        yield venue


def _describe_refusals(refused: list[Upload]) -> str:
    """Give each cause once, with the names of the other files that have it too."""
    by_cause: dict[str, list[str]] = {}
    for upload in refused:
        cause = (upload.error or "").removeprefix(f"{upload.filename}: ")
        by_cause.setdefault(cause, []).append(upload.filename)
    return "\n\n".join(f"{', '.join(names)}: {cause}" for cause, names in by_cause.items())


def _send_tables(venue: VenueClient, inputs: Inputs, settings: dict[str, Any]) -> None:
    """Send the settings and the venue's lists. An error names the file that it is about."""
    if inputs.venue:
        with _naming(inputs.venue):
            venue.replace_settings(settings, confirm=inputs.replace)
    else:
        venue.configure(settings)
    if inputs.places:
        with _naming(inputs.places):
            receipt = venue.put_places(inputs.places, confirm=inputs.replace)
        click.echo(describe_places(str(inputs.places), receipt), err=True)
    if inputs.people:
        with _naming(inputs.people):
            listed = venue.put_people(inputs.people, confirm=inputs.replace)
        click.echo(describe_people(str(inputs.people), listed), err=True)
    if inputs.ignore:
        with _naming(inputs.ignore):
            venue.put_ignored_devices(inputs.ignore, confirm=inputs.replace)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise InputError(f"{path}: {error}") from None


def finish(venue: VenueClient, job: Job) -> Job:
    """Wait for a job while showing its stages. Ctrl-C cancels it."""
    shown, clear_line = {"ingest"}, "\r\033[K" * sys.stderr.isatty()
    missing_workers = _MissingWorkers()

    def show(job: Job) -> None:
        missing_workers.tell(job)
        for stage in job.stages:
            if stage.status == "succeeded" and stage.name not in shown and stage.total:
                shown.add(stage.name)
                click.echo(f"{clear_line}  {stage.name}: done", err=True)
        if clear_line:
            running = ", ".join(stage.name for stage in job.stages if stage.status == "running")
            click.echo(f"{clear_line}  {job.progress:.0%} {running}", err=True, nl=False)

    try:
        job = venue.client.wait(job, show)
    except KeyboardInterrupt:
        if os.environ.get("FOOTPATH_URL"):
            with suppress(FootpathError):
                venue.client.cancel(job.id)
        raise
    finally:
        click.echo(clear_line, err=True, nl=False)
    if job.status != "succeeded":
        raise FootpathError(job.error or "The job was cancelled.")
    return job


def analyse(inputs: Inputs, out: Path, data: Path | None = None) -> None:
    out.mkdir(parents=True, exist_ok=True)
    targets = {(out / name).resolve() for name in get_args(ResultFile)}
    for path in (*inputs.sightings, inputs.places, inputs.people, inputs.ignore):
        if path and path.resolve() in targets:
            raise InputError(f"The results would overwrite {path}. Choose another --out.")
    # The five files replace the last ones together, once all have arrived.
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as arriving:
        with loaded_venue(inputs, out, data) as venue:
            finish(venue, venue.start_job())
            for name in get_args(ResultFile):
                venue.download(name, Path(arriving, name))
        for path in Path(arriving).iterdir():
            path.replace(out / path.name)
    click.echo(summarise(Report.model_validate_json((out / "report.json").read_bytes())))
    click.echo(f"\nResults are in {out.resolve()}\nReport: {(out / 'report.html').resolve()}")
