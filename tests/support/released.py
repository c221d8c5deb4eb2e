"""Deployments that hold what the first release stored, with nothing started yet."""

import json
import subprocess
import tarfile
from contextlib import contextmanager

import obstore

from tests.support.deployment import ROOT, Deployment
from tests.support.servers import shared_settings


def unpack(kind, folder):
    """Return what the release answered when it wrote this archive."""
    with tarfile.open(ROOT / f"tests/released/0.1.0-{kind}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "expected.json").read_text())


@contextmanager
def embedded():
    with Deployment() as deployment:
        yield deployment, unpack("embedded", deployment.folder)


@contextmanager
def on_shared_servers(redis, postgres, s3):
    with Deployment(**shared_settings(redis, postgres, s3)) as deployment:
        expected, settings = unpack("postgresql", deployment.folder), deployment.settings
        settings["secret"] = (deployment.folder / "data/secret").read_text()
        restore = [postgres.programs / "pg_restore", "-d", settings["database_url"]]
        subprocess.run([*restore, deployment.folder / "database.dump"], check=True)
        objects, bucket = deployment.folder / "data/objects", s3.bucket(settings["store_url"])
        for path in objects.rglob("*"):
            if path.is_file():
                obstore.put(bucket, path.relative_to(objects).as_posix(), path.read_bytes())
        yield deployment, expected
