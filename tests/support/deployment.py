"""footpath's own processes, started as its users start them."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path
from unittest import mock

import httpx
import pytest

from footpath.client import Client
from footpath.gateway.migrations.upgrade import open_database
from footpath.shared.runtime import Runtime
from footpath.shared.settings import Settings
from footpath.shared.tasks.services import SERVICES
from tests.support.servers import Process, free_port, wait_until

FOOTPATH = Path(sys.executable).with_name("footpath")
ROOT = Path(__file__).parents[2]


def environment(**settings):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("FOOTPATH_")}
    return clean | {
        name if name.isupper() else f"FOOTPATH_{name.upper()}": str(value)
        for name, value in settings.items()
    }


def footpath(*arguments, executable=FOOTPATH, **settings):
    command = [executable, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(**settings), capture_output=True, text=True, timeout=600
    )


class Deployment:
    def __init__(self, **settings):
        self.folder = Path(tempfile.mkdtemp(prefix="footpath-test-"))
        self.settings = {"data_dir": self.folder / "data", **settings}
        self.log, self.port, self.processes = self.folder / "log", free_port(), {}
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()
        shutil.rmtree(self.folder)

    def start(self, name, *arguments, **settings):
        variables = environment(**self.settings | settings)
        self.processes[name] = Process([FOOTPATH, *arguments], self.log, env=variables)
        return self.processes[name]

    def serve(self):
        self.start("serve", "serve", "--port", self.port)
        return self.ready()

    def separately(self, services=SERVICES):
        """A process a service. With shared servers, no two have a folder in common."""
        self._start_apart("gateway", "gateway", "--port", self.port)
        return self.start_workers(services).ready()

    def start_workers(self, services=SERVICES):
        for service in services:
            if service not in self.processes:
                self._start_apart(service, "worker", service)
        return self

    def _start_apart(self, name, *arguments):
        own = {"data_dir": self.folder / name} if "store_url" in self.settings else {}
        self.start(name, *arguments, **own)

    def ready(self, url=None):
        probe = f"{url or self.url}/readyz"
        wait_until(
            lambda: httpx.get(probe, trust_env=False).is_success, ignoring=[httpx.TransportError]
        )
        return self

    @cached_property
    def key(self):
        return footpath("keys", "create", "--scope", "admin", **self.settings).stdout.strip()

    @cached_property
    def runtime(self):
        """The deployment's own database and store, for a test to look into."""
        variables = {name: value for name, value in self.settings.items() if name.isupper()}
        with mock.patch.dict(os.environ, variables):
            return Runtime(self._own_settings(), self.database)

    @cached_property
    def database(self):
        return open_database(self._own_settings())

    def _own_settings(self):
        return Settings(**{k: v for k, v in self.settings.items() if k in Settings.model_fields})

    def client(self, scope=None, venue=None):
        admin = Client(self.url, self.key)
        if not scope:
            return admin
        return Client(
            self.url, admin.call("POST", "/v1/keys", json={"scope": scope, "venue": venue})["key"]
        )

    def run(self, *arguments):
        return footpath(*arguments, url=self.url, api_key=self.key)


on_both_backends = pytest.mark.parametrize("server", ["embedded", "cluster"], indirect=True)
