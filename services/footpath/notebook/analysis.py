"""A whole analysis from Python. It writes the frames to files, and runs `footpath run` on them.

The command has a process of its own, so this works from any thread, and leaves the notebook's
signal handlers alone.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import polars as pl
import tomli_w

from footpath.notebook.results import Results
from footpath.notebook.stored_venue import StoredVenue
from footpath.shared.domain.frames import as_polars
from footpath.shared.errors import FootpathError, InputError, validated
from footpath.shared.schemas.settings import VenueSettings, read_toml

_ERROR = "Error: "
_PATH = (str, os.PathLike)
_ON_SETTINGS = (
    "Here, a line of venue.toml is an argument, such as timezone='Europe/Paris' or "
    "columns={'device': 'MAC'}. A frame's lines count from 1."
)


def analyse(
    sightings: Any,
    places: Any = None,
    people: Any = None,
    *,
    venue: str | Path | None = None,
    **settings: Any,
) -> Results:
    """Find stays, visits and patterns, and predict the attributes that `people` leaves blank.

    Each table is a pandas or polars frame, or the path of a file. `sightings` may also be a folder,
    or a list of any of these. `settings` are the keys of venue.toml, such as
    `timezone="Europe/Paris"`, and `venue` is such a file. The analysis runs on this machine, and
    leaves no process or file.
    """
    given = sightings if isinstance(sightings, list | tuple) else [sightings]
    if not given:
        raise InputError("sightings is an empty list.")
    logs = [log if isinstance(log, _PATH) else as_polars(log, "sightings") for log in given]
    in_file = read_toml(Path(venue).read_bytes()) if venue else {}
    chosen = validated(VenueSettings, _zone_of(logs) | in_file | settings).model_dump(
        mode="json", exclude_unset=True, exclude_none=True
    )
    with tempfile.TemporaryDirectory(prefix="footpath-") as scratch:
        folder = Path(scratch)
        (folder / "settings.toml").write_text(tomli_w.dumps(chosen), "utf-8")
        arguments = [
            "--venue",
            "settings.toml",
            "--out",
            "results",
            "--keep-data",
            str(folder / "data"),
        ]
        for name, table in (("places", places), ("people", people)):
            arguments += [] if table is None else [f"--{name}", _as_file(table, name, folder)]
        for number, log in enumerate(logs, 1):
            arguments.append(
                _as_file(log, f"sightings-{number}" if logs[1:] else "sightings", folder)
            )
        receipts = _run(arguments, folder)
        return Results.read(folder / "results", receipts, StoredVenue.read(folder / "data"))


def _zone_of(logs: list[Any]) -> dict[str, str]:
    """Return the setting `timezone` if the frames' datetimes name one zone other than UTC."""
    types = (dtype for log in logs if isinstance(log, pl.DataFrame) for dtype in log.dtypes)
    zones = {dtype.time_zone or "UTC" for dtype in types if isinstance(dtype, pl.Datetime)}
    return {"timezone": zones.pop()} if len(zones) == 1 and "UTC" not in zones else {}


def _as_file(table: Any, name: str, folder: Path) -> str:
    """Return a table's path, as seen from `folder`."""
    if isinstance(table, _PATH):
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
            cause = _by_argument(cause.strip())
            is_about_settings = "venue.toml" in cause or re.search(r"\b[Ll]ine \d", cause)
            raise InputError(f"{cause}\n{_ON_SETTINGS}" if is_about_settings else cause)
        raise FootpathError(
            f"The analysis stopped with exit code {done.returncode}.\n{done.stderr}"
        )
    receipts = [line for line in done.stderr.splitlines() if not line.endswith(": done")]
    return _by_argument("\n".join(receipts).strip())


def _by_argument(message: str) -> str:
    """Call each frame by its argument's name, and not by that of its file."""
    return re.sub(r"(?<![\w/.-])(sightings(?:-\d+)?|places|people)\.parquet", r"\1", message)
