"""Shards on a Ray cluster: one actor a node, each with every n-th block.

An actor loads its blocks from the database and keeps nothing else, so a lost one is just made
again. It sees what the server sees, which is ciphertexts.
"""

import hashlib
import logging
import os
import socket
import threading
import time
from collections.abc import Sequence
from typing import Any

from voxveil._util.extras import needs_extra
from voxveil.errors import UnavailableError, VoxveilError
from voxveil.server.galleries.shard import Shard
from voxveil.server.galleries.store import GalleryStore
from voxveil.server.store.database import Database
from voxveil.server.store.engines import sqlite_file

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
with needs_extra("ray"):
    import ray
    from ray.exceptions import GetTimeoutError, RayError, RayTaskError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

NAMESPACE = "voxveil"
# Under the two minutes for which a device waits.
PATIENCE_SECONDS = 100
_RETRY_SECONDS = 0.5


class ShardActor:
    def __init__(self, database_url: str) -> None:
        self._database_url = database_url
        self._shard: Shard | None = None

    def scan(self, gallery_id: int, scheme: str, ids: Sequence[bytes], query: bytes) -> list[bytes]:
        # Opened here, so that a database that is down is this search's error and not a crash.
        self._shard = self._shard or Shard(GalleryStore(Database(self._database_url)))
        return list(self._shard.scan(gallery_id, scheme, ids, query))


class Cluster:
    def __init__(self, address: str, database: Database) -> None:
        self._address = address
        self._database_url = _url_for_actors(database)
        self._actors: dict[str, Any] = {}
        self._lock = threading.Lock()

    def scan(
        self, gallery_id: int, scheme: str, block_ids: Sequence[bytes], query: bytes
    ) -> list[bytes]:
        """Every block's answer, or an error."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            actors = self._live_actors()[: len(block_ids)]
            count, shared = len(actors), ray.put(query)
            calls = [
                actor.scan.remote(gallery_id, scheme, block_ids[first::count], shared)
                for first, actor in enumerate(actors)
            ]
            answered = (self._answers(a, c, deadline) for a, c in zip(actors, calls, strict=True))
            stripes = list(filter(None, answered))
            if stripes and len(stripes) == count:
                return [stripes[n % count][n // count] for n in range(len(block_ids))]
            time.sleep(_RETRY_SECONDS)
        raise UnavailableError("The search's shards are still loading or keep failing. Try again.")

    def close(self) -> None:
        if ray.is_initialized():
            ray.shutdown()

    def _answers(self, actor: Any, call: Any, deadline: float) -> list[bytes] | None:
        try:
            return list(ray.get(call, timeout=max(0, deadline - time.monotonic())))
        except RayTaskError as error:
            raise error.cause if isinstance(error.cause, VoxveilError) else error from None
        except GetTimeoutError:
            return None
        except RayError:
            # Dropping a handle ends its actor, so the others' handles are kept.
            with self._lock:
                self._actors = {node: a for node, a in self._actors.items() if a is not actor}
            return None

    def _live_actors(self) -> list[Any]:
        with self._lock:
            if not ray.is_initialized():
                self._connect()
            listed = ray.nodes()  # type: ignore[no-untyped-call]
            nodes = sorted(node["NodeID"] for node in listed if node["Alive"])
            self._actors = {node: self._actors.get(node) or self._actor_on(node) for node in nodes}
            return list(self._actors.values())

    def _connect(self) -> None:
        host, _, port = self._address.rpartition(":")
        try:
            # Ray itself would keep trying for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
            ray.init(
                self._address, namespace=NAMESPACE, log_to_driver=False, logging_level=logging.ERROR
            )
        except (OSError, OverflowError, RuntimeError, ValueError) as error:
            raise UnavailableError(
                "The server cannot join its Ray cluster. Its operator must give --ray the "
                "HOST:PORT of a running head, on a machine that is one of its nodes."
            ) from error

    def _actor_on(self, node: str) -> Any:
        """The name lets all workers of a server share an actor, and so one copy of its blocks."""
        database = hashlib.sha256(self._database_url.encode()).hexdigest()[:16]
        options = ray.remote(ShardActor).options(
            name=f"shard-{database}-{node}",
            get_if_exists=True,
            num_cpus=0,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
        )
        return options.remote(self._database_url)


def _url_for_actors(database: Database) -> str:
    url = database.engine.url
    if file := sqlite_file(url):
        url = url.set(database=str(file.absolute()))
    return url.render_as_string(hide_password=False)
