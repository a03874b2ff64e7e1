"""A crowd of devices, cheap enough to keep a server busy from the same machine.

All share one voiceprint and one set of masks, which would be unsafe for real people. The server
cannot tell, and does all its usual work for each.
"""

import http.client
import json
import random
import secrets
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from nacl.signing import SigningKey
from sqlalchemy import insert

from support.servers import ServerProcess, wait_until
from support.voices import EchoModel, voice
from voxveil._util.vault import seal
from voxveil.api.bearers import Bearer
from voxveil.cards import CAMPPLUS
from voxveil.schemes.envelope import Binding, DeviceLogin, ServerLogin, Start
from voxveil.schemes.login.scheme import ZK_COSINE
from voxveil.schemes.login.score_range import SCORES, SERVER_WIDTH
from voxveil.server.lockout import Failures
from voxveil.server.store import credentials, key_slots, tables

SUITE = ZK_COSINE.suite(CAMPPLUS)
FIRST_ROW = 1000


class Crowd:
    def __init__(self) -> None:
        self.model = EchoModel()
        self.probe = self.model.probe(voice(1))
        self.shares = ZK_COSINE.enroll(self.model, [self.probe])
        self.key = SigningKey.generate()
        self._prover = ZK_COSINE.prover(self.model, self.shares.device)
        self._commitment = self._prover.commit(self.probe)
        self._state = self._prover._to_respond.pop()

    def commit(self, probe: object) -> bytes:
        return self._commitment

    def respond(self, challenge: bytes) -> bytes:
        self._prover._to_respond.append(self._state)
        return self._prover.respond(challenge)

    def device(self, number: int, context: bytes) -> DeviceLogin:
        return DeviceLogin(
            self,
            credential_id=random.Random(number).randbytes(16),
            signing_seed=bytes(self.key),
            binding=Binding(SUITE, "127.0.0.1", context),
        )

    def bare_login(self) -> tuple[float, int]:
        """The server's CPU milliseconds for the protocol alone, and the messages' bytes."""
        SCORES.widen(SERVER_WIDTH)
        device = self.device(0, b"")
        first = device.start(self.probe, 1)
        public_key, started = bytes(self.key.verify_key), time.thread_time()
        verifier = ZK_COSINE.verifier(self.model.file, self.shares.server, CAMPPLUS.threshold)
        server = ServerLogin(verifier, public_key=public_key, suite=SUITE, context=b"")
        second = server.start(Start(first), server_names=("127.0.0.1",), last_counter=0).challenge
        spent = time.thread_time() - started
        third = device.finish(second)
        started = time.thread_time()
        assert server.finish(third)
        return 1000 * (spent + time.thread_time() - started), len(first + second + third)

    def enroll(self, server: ServerProcess, count: int) -> None:
        """Write `count` working credentials straight into the database."""
        application, now = Bearer.parse(server.api_key).application_id, time.time()
        common = {
            "scheme": ZK_COSINE.name, "model": CAMPPLUS.identity, "counter": 0, "enrolled": now,
            "public_key": bytes(self.key.verify_key), "consent_purpose": "login", "last_used": now,
        }  # fmt: skip
        with server.operator() as operator, operator.database.write() as connection:
            key_id = operator.slots.current_key_id(connection)
            for first in range(0, count, 20_000):
                slots, users, held = [], [], []
                for number in range(first, min(first + 20_000, count)):
                    row, key = FIRST_ROW + number, secrets.token_bytes(32)
                    wrapped = operator.vault.wrap(key_id, key, key_slots._LABEL)
                    slots.append({"id": row, "wrapped": wrapped})
                    user = {"id": row, "application_id": application, "name": f"user-{number}"}
                    users.append(user | Failures().columns())
                    one = common | {"id": random.Random(number).randbytes(16), "user_id": row}
                    sealed = seal(key, self.shares.server, credentials._label(one))
                    held.append(one | {"slot_id": row, "sealed_secret": sealed})
                connection.execute(insert(tables.key_slots), slots)
                connection.execute(insert(tables.users), users)
                connection.execute(insert(tables.credentials), held)


class Browser:
    """One kept-alive connection, as a device and its application's back end would use."""

    def __init__(self, crowd: Crowd, server: ServerProcess) -> None:
        self._crowd, self._key = crowd, server.api_key
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port)

    def ticket(self, number: int) -> str:
        request = json.dumps({"user": f"user-{number}", "purpose": "verify"}).encode()
        return json.loads(self._post("/v1/tickets", self._key, request))["ticket"]

    def log_in(self, number: int) -> float:
        """Milliseconds from asking for a ticket to holding the token."""
        started = time.perf_counter()
        ticket = self.ticket(number)
        device = self._crowd.device(number, Bearer.parse(ticket).digest)
        first = device.start(self._crowd.probe, time.time_ns() // 1000)
        third = device.finish(self._post("/v1/logins/start", ticket, first))
        assert json.loads(self._post("/v1/logins/finish", ticket, third))["token"]
        return 1000 * (time.perf_counter() - started)

    def _post(self, path: str, bearer: str, body: bytes) -> bytes:
        self._connection.request("POST", path, body, {"authorization": f"Bearer {bearer}"})
        reply = self._connection.getresponse()
        data = reply.read()
        assert reply.status == 200, data
        return data


@dataclass(frozen=True)
class Run:
    per_second: float
    p50: float
    p99: float


def drive(crowd: Crowd, server: ServerProcess, users: int, logins: int, connections: int) -> Run:
    """Log random users in. No two connections share a user."""

    def one_connection(index: int) -> list[float]:
        browser, own = Browser(crowd, server), range(index, users, connections)
        return [browser.log_in(random.choice(own)) for _ in range(logins // connections)]

    started = time.perf_counter()
    with ThreadPoolExecutor(connections) as threads:
        times = [ms for some in threads.map(one_connection, range(connections)) for ms in some]
    seconds = time.perf_counter() - started
    cuts = statistics.quantiles(times, n=100)
    return Run(len(times) / seconds, cuts[49], cuts[98])


@contextmanager
def running(crowd: Crowd, server: ServerProcess, users: int) -> Iterator[ServerProcess]:
    """The server, filled with users, started and warmed up."""
    crowd.enroll(server, users)
    try:
        server.start()
        workers = int(server.options[-1]) if server.options else 1
        wait_until(lambda: server.log_text().count("startup complete") == workers, "the workers")
        drive(crowd, server, users, 100, 4)
        yield server
    finally:
        server.stop()
