"""Threads for blocking work, shared out so that no application can take them all."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import TypeVar
from weakref import WeakValueDictionary

from voxveil.errors import RateLimitedError

# Shorter than the wait for a database lock, so that requests do not sit that out in turn.
QUEUE_SECONDS = 20

Result = TypeVar("Result")


class Lane:
    """Requests wait in their own application's queue, where they hold no thread."""

    def __init__(self, threads: int, for_each_application: int) -> None:
        self._threads = ThreadPoolExecutor(threads)
        self._free = asyncio.Semaphore(threads)
        self._share = for_each_application
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def run(
        self, application: str, work: Callable[..., Result], *arguments: object
    ) -> Result:
        share = self._shares.setdefault(application, asyncio.Semaphore(self._share))
        async with AsyncExitStack() as turn:
            try:
                async with asyncio.timeout(QUEUE_SECONDS):
                    await turn.enter_async_context(share)
                    await turn.enter_async_context(self._free)
            except TimeoutError:
                raise RateLimitedError(
                    "The server is busy with earlier requests, and has not started this one. "
                    "Try again shortly.",
                    5,
                ) from None
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    def close(self) -> None:
        self._threads.shutdown()
