"""A whole analysis from Python. It writes the frames to files, and runs `footpath run` on them.

The command has a process of its own, so this works from any thread, and leaves the notebook's
signal handlers alone.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import tomli_w

from footpath.notebook.results import Results
from footpath.shared.domain.frames import as_polars
from footpath.shared.errors import FootpathError, InputError, validated
from footpath.shared.schemas.settings import VenueSettings

_ERROR = "Error: "


def analyse(sightings: Any, places: Any = None, people: Any = None, **settings: Any) -> Results:
    """Find stays, visits and patterns, and predict the attributes that `people` leaves blank.

    Each table is a pandas or polars frame, or the path of a file. `sightings` may also be a folder,
    or a list of any of these. `settings` are the keys of venue.toml, such as
    `timezone="Europe/Paris"`. The analysis runs on this machine, and leaves no process or file.
    """
    venue = validated(VenueSettings, settings).model_dump(
        mode="json", exclude_unset=True, exclude_none=True
    )
    logs = sightings if isinstance(sightings, list | tuple) else [sightings]
    if not logs:
        raise InputError("sightings is an empty list.")
    with tempfile.TemporaryDirectory(prefix="footpath-") as scratch:
        folder = Path(scratch)
        (folder / "settings.toml").write_text(tomli_w.dumps(venue), "utf-8")
        arguments = ["--venue", "settings.toml", "--out", "results"]
        for name, table in (("places", places), ("people", people)):
            arguments += [] if table is None else [f"--{name}", _as_file(table, name, folder)]
        for number, log in enumerate(logs, 1):
            arguments.append(
                _as_file(log, f"sightings-{number}" if logs[1:] else "sightings", folder)
            )
        return Results.read(folder / "results", _run(arguments, folder))


def _as_file(table: Any, name: str, folder: Path) -> str:
    """Return a table's path, as seen from `folder`."""
    if isinstance(table, str | os.PathLike):
        if not (path := Path(table).expanduser().absolute()).exists():
            raise InputError(f"{name}: there is no file {table}.")
        return str(path)
    as_polars(table, name).write_parquet(folder / f"{name}.parquet", compression="lz4")
    return f"{name}.parquet"


def _run(arguments: list[str], folder: Path) -> str:
    """Run the command, and return what it said of the files and the results."""
    # The frames never go to a server. The stack's own files go with `folder`, however it ends.
    variables = {"FOOTPATH_URL": "", "TMPDIR": str(folder), "PYTHONIOENCODING": "utf-8"}
    done = subprocess.run(
        [sys.executable, "-Pm", "footpath.cli", "run", *arguments],
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        _, is_for_users, cause = f"\n{done.stderr}".partition(f"\n{_ERROR}")
        if is_for_users:
            raise InputError(cause.strip())
        raise FootpathError(
            f"The analysis stopped with exit code {done.returncode}.\n{done.stderr}"
        )
    receipts = [line for line in done.stderr.splitlines() if not line.endswith(": done")]
    return "\n".join(receipts).strip()
