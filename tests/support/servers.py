"""Real servers, each on a free loopback port with a folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import redis


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    return found or pytest.skip(f"{name} is not installed")


def wait_until(check, seconds=120, ignoring=()):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*ignoring):
            if result := check():
                return result
        time.sleep(0.03)
    raise TimeoutError(f"still waiting for {check} after {seconds} s")


class Process:
    """A command that can be killed, frozen and started again, with all its children."""

    def __init__(self, command, log, **options):
        self.command, self.log, self.options = list(map(str, command)), log, options
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command, stdout=log, stderr=log, start_new_session=True, **self.options
            )

    def family(self):
        with suppress(psutil.NoSuchProcess):
            if self.popen.poll() is None:
                parent = psutil.Process(self.popen.pid)
                return [parent, *parent.children(recursive=True)]
        return []

    def send(self, number):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def kill(self):
        self.send(signal.SIGSTOP)
        self.send(signal.SIGKILL)
        self.popen.wait()


class Server:
    errors = ()

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="footpath-test-")), free_port()
        self.process = self.launch()
        self.wait()
        return self

    def wait(self):
        wait_until(self.answers, ignoring=self.errors)

    def __exit__(self, *_):
        self.process.kill()
        shutil.rmtree(self.folder)


class Redis(Server):
    errors = (redis.RedisError,)

    def launch(self):
        self.url = f"redis://127.0.0.1:{self.port}/0"
        options = ["--port", self.port, "--bind", "127.0.0.1", "--dir", self.folder, "--save", ""]
        return Process(
            [program("redis-server"), *options, "--appendonly", "yes"], self.folder / "log"
        )

    def client(self):
        return redis.Redis.from_url(self.url)

    def answers(self):
        return self.client().ping()
