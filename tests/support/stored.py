"""Everything that a deployment keeps, as bytes to search."""

import io
import os
import zipfile
from contextlib import suppress
from pathlib import Path

import polars as pl

from footpath.shared.storage.tables import metadata


def _decoded(content):
    """Return Parquet as CSV and an archive as its members, so that compression hides nothing."""
    if content[:4] == content[-4:] == b"PAR1":
        return pl.read_parquet(content).select(pl.exclude(pl.Binary)).write_csv().encode()
    if content[:4] == b"PK\x03\x04":
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return content


def files_in(folder):
    """Return each file's content by its path."""
    found = {}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            # The server goes on tidying up meanwhile.
            with suppress(FileNotFoundError):
                found[str(path)] = _decoded(path.read_bytes())
    return found


def objects_of(deployment, prefix=""):
    """Return each object's content by its key."""
    store, found = deployment.runtime.store, {}
    for key in store.listing(prefix):
        with suppress(FileNotFoundError):
            found[key] = _decoded(store.get(key))
    return found


def tables_of(deployment):
    """Return each table's rows by its name."""
    return {
        name: repr([tuple(row) for row in deployment.database.all(table.select())]).encode()
        for name, table in metadata.tables.items()
    }
