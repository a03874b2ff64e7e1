"""Real servers for the tests: `voxveil serve`, PostgreSQL and PgBouncer, all on loopback."""

import contextlib
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg

from support.environment import VOXVEIL, require
from voxveil import Client
from voxveil.server.core import Server


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result


def post(server, path, bearer=None, origin=None, **body):
    headers = {"authorization": f"Bearer {bearer}"} if bearer else {}
    headers |= {"origin": origin} if origin else {}
    return httpx.post(server.url + path, headers=headers, timeout=60, **body)


class ServerProcess:
    """`voxveil serve` with a folder, a database and an application of its own."""

    def __init__(self, folder, *options, database=None, url="http://127.0.0.1"):
        self.folder, self.options, self.port = Path(folder), options, free_port()
        self.url = f"{url}:{self.port}"
        self.database = database or f"sqlite:///{self.folder / 'data/voxveil.db'}"
        self.keys = self.folder / "keys"
        self.env = {
            "VOXVEIL_HOME": str(self.folder / "data"),
            "VOXVEIL_DATABASE": self.database,
            "VOXVEIL_KEYS": str(self.keys),
        }
        self.api_key = self.new_key("app")
        self.client_env = {"VOXVEIL_SERVER": self.url, "VOXVEIL_API_KEY": self.api_key}
        self.process = None

    @contextlib.contextmanager
    def operator(self):
        """A Server object on the same database, as the `keys` commands have."""
        opened = Server.open(home=self.folder / "data", database=self.database, keys=self.keys)
        with contextlib.closing(opened) as server:
            yield server

    def new_key(self, application=None, origins=()):
        with self.operator() as server:
            return server.applications.create_key(application, origins)[1].text

    def client(self, **options):
        return Client(self.url, **{"api_key": self.api_key, **options})

    def start(self, **process_options):
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [*VOXVEIL, "serve", "--port", str(self.port), *map(str, self.options)],
                env=os.environ | self.env | {"TMPDIR": str(self.folder)},
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
                **process_options,
            )
        wait_until(self._answers, "the server")
        return self

    def stop(self, how=signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, how)
        return self.process.wait()

    def log_text(self):
        return (self.folder / "log").read_text()

    def log(self):
        return [json.loads(line) for line in self.log_text().splitlines()]

    def _answers(self):
        assert self.process.poll() is None, self.log_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/health", verify=False, trust_env=False).is_success
        return False


class Postgres:
    """A private cluster. PostgreSQL refuses to run as root, so root runs it as `nobody`."""

    @staticmethod
    def programs():
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")), shutil.which("pg_ctl")]
        return next((Path(path).resolve().parent for path in found if path), None)

    def __init__(self):
        self.port = free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="voxveil-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--auth=trust", "--username=voxveil", "--encoding=UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "--wait", "--log", self._folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        cluster = f"postgresql://voxveil@127.0.0.1:{self.port}"
        with psycopg.connect(f"{cluster}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{cluster}/{name}"

    def _run(self, program, *arguments):
        subprocess.run(
            [self.programs() / program, *map(str, arguments)],
            env={"PGDATA": str(self._folder / "data"), "LC_ALL": "C"},
            user=self._user,
            cwd=self._folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )


@contextlib.contextmanager
def pgbouncer(url, folder):
    """The database's URL through a pooler in transaction mode, with two sessions used in turn."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    require(program, "PgBouncer")
    direct, port = urlsplit(url), free_port()
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={direct.port} user=voxveil\n"
        f"[pgbouncer]\nlisten_addr=127.0.0.1\nlisten_port={port}\nunix_socket_dir=\n"
        "auth_type=any\npool_mode=transaction\ndefault_pool_size=2\nserver_round_robin=1\n"
    )
    user = ["--user", "nobody"] if os.geteuid() == 0 else []
    process = subprocess.Popen([program, "--quiet", *user, folder / "pgbouncer.ini"])

    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listens, "PgBouncer")
        yield url.replace(f":{direct.port}/", f":{port}/")
    finally:
        process.kill()
        process.wait()
