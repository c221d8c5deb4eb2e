"""Finding the files of sightings among the paths that a command was given."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

import click

from footpath.shared.errors import InputError

_SUFFIXES = (
    ".csv .tsv .txt .log .dat .parquet .json .jsonl .ndjson .xlsx .pcap .pcapng .cap "
    ".gz .tgz .bz2 .xz .zst .zip .tar"
)
# What log rotation and tcpdump add to a name: log.csv.1, log.csv-20260316, probes.pcap3.
_ROTATION = r"(?:[._-]?\d[\d._-]*|\.old)$"
_DOCUMENTS = r"(?i)readme|licen[cs]e|makefile|notice|notes"
_MOST_NAMED = 20


class LogFile(NamedTuple):
    path: Path
    # The name under which it is shown.
    name: str

    def open(self) -> IO[bytes]:
        return self.path.open("rb")

    @property
    def folder(self) -> str:
        return self.path.absolute().parent.name


def find_logs(given: Iterable[Path], others: Iterable[Path | None] = ()) -> list[LogFile]:
    """Return the given files, and the logs in the given folders. `others` are known not to be."""
    known, found = {path.resolve() for path in others if path}, []
    for path in given:
        if path.is_dir():
            found += _logs_in(path, known)
        else:
            found.append(LogFile(path, str(Path(*path.parts[-2:]))))
    return found


def _logs_in(folder: Path, known: set[Path]) -> list[LogFile]:
    files = [
        LogFile(path, str(path.relative_to(folder)))
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and path.resolve() not in known
        and not any(step.startswith((".", "~$")) for step in path.relative_to(folder).parts)
    ]
    logs = [file for file in files if _is_a_log(file.path)]
    if skipped := [file.name for file in files if not _is_a_log(file.path)]:
        shown = ", ".join(skipped[:_MOST_NAMED]) + (", ..." if skipped[_MOST_NAMED:] else "")
        click.echo(f"Not read, since empty or not named like a log: {shown}", err=True)
    if not logs:
        raise InputError(f"{folder} holds no file that ends in {_SUFFIXES}.")
    return logs


def _is_a_log(path: Path) -> bool:
    name = re.sub(_ROTATION, "", path.name.lower())
    suffixes = {Path(name).suffix, path.suffix.lower()}
    # A RADIUS detail log has no suffix.
    is_bare = "." not in name and not re.fullmatch(_DOCUMENTS, name)
    return path.stat().st_size > 0 and (is_bare or not suffixes.isdisjoint(_SUFFIXES.split()))
