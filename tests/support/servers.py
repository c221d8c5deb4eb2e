"""Real servers, each on a free loopback port with a folder of its own."""

import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import obstore
import psutil
import psycopg
import pytest
import redis

# The system gives ports from 32768 up to outgoing connections, which could take one from a server.
_PORTS = iter(random.sample(range(12_000, 32_000), 20_000))


def free_port():
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    return found or pytest.skip(f"{name} is not installed")


def with_own_mounts():
    """Return the start of a command whose mounts no other process sees."""
    command = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*command, "true"]).returncode:
        pytest.skip("this user may not mount a file system")
    return command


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


def make_certificate(folder, address="127.0.0.1"):
    """Return the paths of a self-signed certificate and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subject = ["-subj", "/CN=footpath-test", "-addext", f"subjectAltName=IP:{address}"]
    command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


class RedisWithTls(Redis):
    def launch(self):
        self.certificate, key = make_certificate(self.folder)
        self.url = f"rediss://127.0.0.1:{self.port}/0"
        tls = ["--tls-cert-file", self.certificate, "--tls-key-file", key, "--tls-port", self.port]
        options = ["--port", 0, "--bind", "127.0.0.1", "--tls-auth-clients", "no", "--save", ""]
        return Process([program("redis-server"), *tls, *options], self.folder / "log")

    def client(self):
        return redis.Redis.from_url(self.url, ssl_ca_certs=self.certificate)


class Nginx(Server):
    """A site's configuration, with only its addresses and its certificate changed."""

    errors = (OSError,)

    def __init__(self, site, gateway_port):
        self.site, self.gateway_port = site, gateway_port

    def launch(self):
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, _ = make_certificate(self.folder)
        site = self.site.replace("127.0.0.1:8000", f"127.0.0.1:{self.gateway_port}")
        site = site.replace("listen 443", f"listen 127.0.0.1:{self.port}")
        site = site.replace("/etc/ssl/footpath", str(self.folder))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        folders = "".join(f"{kind}_temp_path {self.folder}/{kind};" for kind in kinds)
        (config := self.folder / "nginx.conf").write_text(
            f"daemon off; pid {self.folder}/pid; events {{}} http {{ {folders}\n{site} }}"
        )
        command = [program("nginx", "/usr/sbin"), "-e", "stderr", "-c", config]
        return Process(command, self.folder / "log")

    def answers(self):
        with socket.create_connection(("127.0.0.1", self.port)):
            return True


def _unprivileged(folder):
    """Options for starting PostgreSQL or PgBouncer, which refuse to run as root."""
    if os.geteuid() != 0:
        return {}
    shutil.chown(folder, "postgres")
    return {"user": "postgres", "cwd": folder}


class Postgres(Server):
    errors = (psycopg.OperationalError,)

    def launch(self):
        self.programs = (
            Path(program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
        )
        user = _unprivileged(self.folder)
        data = ["-D", self.folder / "data"]
        initdb = [
            self.programs / "initdb",
            *data,
            "-U",
            "footpath",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "-N",
        ]
        subprocess.run(initdb, check=True, capture_output=True, **user)
        options = ["-p", self.port, "-h", "127.0.0.1", "-k", self.folder, "-N", 300]
        return Process([self.programs / "postgres", *data, *options], self.folder / "log", **user)

    def url(self, database):
        return f"postgresql://footpath@127.0.0.1:{self.port}/{database}"

    def answers(self):
        with psycopg.connect(self.url("postgres"), connect_timeout=2):
            return True

    def new_database(self):
        name = f"d{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class PgBouncer(Server):
    """In front of a `Postgres`, lending a server's connection for one transaction at a time."""

    errors = (psycopg.OperationalError,)

    def __init__(self, postgres):
        self.postgres = postgres

    def launch(self):
        (self.folder / "users").write_text('"footpath" ""')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            f"unix_socket_dir =\nauth_type = trust\nauth_file = {self.folder}/users\n"
            "pool_mode = transaction\nmax_client_conn = 300\n"
        )
        command = [program("pgbouncer", "/usr/sbin"), self.folder / "pgbouncer.ini"]
        return Process(command, self.folder / "log", **_unprivileged(self.folder))

    def _through(self, url):
        return url.replace(f":{self.postgres.port}/", f":{self.port}/")

    def answers(self):
        with psycopg.connect(self._through(self.postgres.url("postgres")), connect_timeout=2):
            return True

    def new_database(self):
        return self._through(self.postgres.new_database())


class SeaweedFS(Server):
    errors = (obstore.exceptions.BaseError, FileNotFoundError)

    def launch(self):
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "footpath",
            "AWS_SECRET_ACCESS_KEY": "only-for-tests",
            "AWS_REGION": "us-east-1",
        }
        ports = [
            f"-{part}.port{kind}={free_port()}"
            for part in ("master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        ports += [f"-s3.port={self.port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0"]
        options = [
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=512",
        ]
        options += [f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("filer", "s3")]
        command = [
            program("weed"),
            "server",
            "-s3",
            f"-dir={self.folder}",
            "-volume.max=40",
            *options,
            *ports,
        ]
        return Process(
            command, self.folder / "log", env=os.environ | self.variables, cwd=self.folder
        )

    def bucket(self, url="s3://footpath"):
        config = {name.lower(): value for name, value in self.variables.items()}
        return obstore.store.from_url(
            url, config=config, client_options={"allow_http": True}, retry_config={"max_retries": 0}
        )

    def answers(self):
        return (
            obstore.put(self.bucket(), "ready", b"yes")
            and obstore.get(self.bucket(), "ready").bytes()
        )


def shared_settings(redis, postgres, s3):
    """For a new deployment on these servers."""
    return {
        "broker_url": redis.url,
        "queue_prefix": f"{uuid.uuid4().hex}:",
        "database_url": postgres.new_database(),
        "store_url": f"s3://footpath/{uuid.uuid4().hex}",
        "secret": "a-secret-for-tests",
        **s3.variables,
    }
