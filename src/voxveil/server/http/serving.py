"""Starts the workers, once it is sure that they may listen and can read their secrets."""

import multiprocessing
import os
import signal
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from pydantic import TypeAdapter

from voxveil._util.hosts import LOOPBACK_NAMES, ascii_host, is_loopback
from voxveil.errors import InvalidInputError, UnavailableError
from voxveil.schemes.login.score_range import SCORES, SERVER_WIDTH
from voxveil.server.core import Server
from voxveil.server.http.limits import GuardedProtocol
from voxveil.server.http.monitoring import LOG_CONFIG, METRICS_FOLDER_VARIABLE
from voxveil.server.policy import Policy

SHUTDOWN_SECONDS = 30
# Longer than clients and common load balancers keep an idle connection.
KEEP_ALIVE_SECONDS = 75
# An older uvicorn would offer only those of TLS 1.0.
TLS_12_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20"
_WORKER_VARIABLE = "VOXVEIL_WORKER_SETTINGS"


@dataclass(frozen=True)
class Listener:
    host: str
    port: int
    workers: int = 1
    certificate: Path | None = None
    private_key: Path | None = None
    behind_proxy: bool = False

    def __post_init__(self) -> None:
        if not (is_loopback(self.host) or self.certificate or self.behind_proxy):
            raise InvalidInputError(
                f"Listening on {self.host} needs TLS. Give --tls-cert and --tls-key, or say with "
                "--behind-proxy that a proxy in front of the server provides it."
            )
        if self.private_key and not self.certificate:
            raise InvalidInputError("--tls-key needs --tls-cert.")
        if self.certificate:
            try:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.certificate, self.private_key, password="")
            except OSError as error:
                raise InvalidInputError(
                    f"Cannot use the TLS certificate and key: {error}"
                ) from None

    def server_names(self, given: list[str]) -> tuple[str, ...]:
        """The host names that devices may sign. They never come from a request."""
        names = [ascii_host(name) for name in given]
        if is_loopback(self.host):
            names += [self.host, *LOOPBACK_NAMES]
        elif not names:
            raise InvalidInputError(
                "Give the host name that devices use to reach this server, with --name."
            )
        return tuple(dict.fromkeys(names))

    def issuer(self, given_names: list[str]) -> str:
        """The server's own URL, as far as it can tell."""
        host = self.server_names(given_names)[0]
        host = f"[{host}]" if ":" in host else host
        if given_names and not self.certificate and not is_loopback(host):
            return f"https://{host}"
        url = f"{'https' if self.certificate else 'http'}://{host}:{self.port}"
        return url.removesuffix(":443")


@dataclass(frozen=True)
class WorkerSettings:
    policy: Policy
    requests_a_second: float
    home: Path | None = None
    database: str | None = None
    keys: Path | None = None

    def open_server(self) -> Server:
        return Server.open(
            home=self.home, database=self.database, keys=self.keys, policy=self.policy
        )


def prepare(settings: WorkerSettings) -> None:
    """Migrate the database, make the keys on a first start, and check them on a later one."""
    with closing(settings.open_server()) as server:
        server.slots.check_keys()
        server.signer.current()


def serve(listener: Listener, settings: WorkerSettings) -> None:
    os.environ[_WORKER_VARIABLE] = TypeAdapter(WorkerSettings).dump_json(settings).decode()
    with _explaining_exit(listener), ExitStack() as cleanup:
        if listener.workers > 1 and METRICS_FOLDER_VARIABLE not in os.environ:
            folder = tempfile.TemporaryDirectory(prefix="voxveil-metrics-")
            os.environ[METRICS_FOLDER_VARIABLE] = cleanup.enter_context(folder)
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            host=listener.host,
            port=listener.port,
            workers=listener.workers,
            ssl_certfile=listener.certificate,
            ssl_keyfile=listener.private_key,
            ssl_ciphers=TLS_12_CIPHERS,
            http=GuardedProtocol,
            ws="none",
            proxy_headers=listener.behind_proxy,
            server_header=False,
            access_log=False,
            log_config=LOG_CONFIG,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )


@contextmanager
def _explaining_exit(listener: Listener) -> Iterator[None]:
    """uvicorn ends the process when it cannot start."""
    try:
        yield
    except SystemExit:
        raise UnavailableError(
            f"The server could not start on {listener.host}, port {listener.port}. The log above "
            "has the cause. If the port is taken, choose another with --port."
        ) from None


def worker_app() -> FastAPI:
    from voxveil.server.http.app import create_app

    settings = TypeAdapter(WorkerSettings).validate_json(os.environ[_WORKER_VARIABLE])
    SCORES.widen(SERVER_WIDTH)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[parent], daemon=True).start()
    return create_app(settings.open_server(), settings.requests_a_second)


def _stop_after(parent: BaseProcess) -> None:
    """A worker that outlived a killed parent would hold the port against its successor."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
