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

from footpath.cli.stack import private_stack
from footpath.cli.summary import summarise
from footpath.client import ApiError, Client, VenueClient
from footpath.shared.errors import FootpathError, InputError, validated
from footpath.shared.schemas.api import Job, ResultFile, Upload, VenueRef
from footpath.shared.schemas.report import Report
from footpath.shared.schemas.settings import VenueSettings, read_toml
from footpath.shared.wording import counted

_LOG_SUFFIXES = ".csv .tsv .txt .log .parquet .json .jsonl .ndjson .xlsx .pcap .pcapng .cap .gz"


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

    def settings(self) -> dict[str, Any]:
        given = read_toml(self.venue.read_bytes()) if self.venue else {}
        given |= {"timezone": self.timezone} if self.timezone else {}
        return validated(VenueSettings, given).model_dump(exclude_unset=True)

    def logs(self, out: Path | None) -> list[tuple[Path, str]]:
        """Return the files of sightings, each with a name to show."""
        others = {path.resolve() for path in (self.places, self.people, self.ignore) if path}
        others |= {(out / name).resolve() for name in get_args(ResultFile)} if out else set()
        found = []
        for given in self.sightings:
            inside = [
                (path, str(path.relative_to(given)))
                for path in sorted(given.rglob("*"))
                if path.suffix.lower() in _LOG_SUFFIXES.split()
                and path.is_file()
                and path.resolve() not in others
                and not any(step.startswith((".", "~$")) for step in path.relative_to(given).parts)
            ]
            if given.is_dir() and not inside:
                raise InputError(f"{given} holds no file that ends in {_LOG_SUFFIXES}.")
            found += inside or [(given, str(Path(*given.parts[-2:])))]
        return found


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
def loaded_venue(inputs: Inputs, out: Path | None = None) -> Iterator[VenueClient]:
    """Yield a venue, on FOOTPATH_URL or a private stack, that has read the inputs."""
    settings, logs = inputs.settings(), inputs.logs(out)
    url, key = os.environ.get("FOOTPATH_URL"), os.environ.get("FOOTPATH_API_KEY")
    if url and not (key and inputs.name):
        raise InputError("With FOOTPATH_URL, set FOOTPATH_API_KEY and pass --name VENUE.")
    name = validated(VenueRef, {"name": inputs.name or "venue"}).name
    with ExitStack() as closing:
        address = (url, key) if url and key else closing.enter_context(private_stack())
        venue = closing.enter_context(Client(*address)).venue(name)
        _send_tables(venue, inputs, settings)
        click.echo(f"Reading {counted(len(logs), 'file')} of sightings", err=True)
        uploads = [
            venue.upload(path, shown, inputs.sensor or path.absolute().parent.name)
            for path, shown in logs
        ]
        on_progress = _MissingWorkers().tell
        uploads = [venue.wait_until_read(upload, on_progress) for upload in uploads]
        refused = [upload for upload in uploads if upload.error]
        for upload in refused:
            # It is reported here, so it need not fail the server's next job as well.
            venue.call("DELETE", f"/uploads/{upload.id}")
        if refused:
            others = (
                f"\n{counted(len(refused) - 1, 'more file')} had a fault too."
                if refused[1:]
                else ""
            )
            raise InputError(f"{refused[0].error}{others}")
        yield venue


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
        if receipt.sensitive:
            click.echo(f"Hiding {counted(receipt.sensitive, 'sensitive place')}", err=True)
        for note in receipt.notes:
            click.echo(f"{inputs.places}: {note}", err=True)
    if inputs.people:
        with _naming(inputs.people):
            venue.put_people(inputs.people, confirm=inputs.replace)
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


def analyse(inputs: Inputs, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    targets = {(out / name).resolve() for name in get_args(ResultFile)}
    for path in (*inputs.sightings, inputs.places, inputs.people, inputs.ignore):
        if path and path.resolve() in targets:
            raise InputError(f"The results would overwrite {path}. Choose another --out.")
    # The five files replace the last ones together, once all have arrived.
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as arriving:
        with loaded_venue(inputs, out) as venue:
            finish(venue, venue.start_job())
            for name in get_args(ResultFile):
                venue.download(name, Path(arriving, name))
        for path in Path(arriving).iterdir():
            path.replace(out / path.name)
    click.echo(summarise(Report.model_validate_json((out / "report.json").read_bytes())))
    click.echo(f"\nResults are in {out.resolve()}\nReport: {(out / 'report.html').resolve()}")
