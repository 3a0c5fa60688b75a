"""Bounds every queue in a worker. What would wait too long is refused before any of its work is done.

Nothing here remembers an overload, so the first request after one is served.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from types import coroutine
from typing import Any, TypeVar

from nextpick.core.errors import Unavailable

Result = TypeVar("Result")

# The event loop runs all that is ready before it looks for more. One such turn takes on lists for this long.
TURN_SECONDS = 0.25
# So that one stall, such as a slow request, does not turn away the few behind it.
LEAST_IN_A_TURN = 16
MOST_QUEUED = 512
QUEUE_SECONDS = 3.0


class Overloaded(Unavailable):
    def __init__(self) -> None:
        super().__init__("This server has more work than it can do in time. Try again, send less, or add workers.")


class _Turn(threading.local):
    loop: asyncio.AbstractEventLoop | None = None
    began, taken = 0.0, 0

    def end(self) -> None:
        self.loop = None


_turn = _Turn()


def take_turn() -> None:
    """Comes before work on the event loop. Those who are ready in one turn wait for each other."""
    if _turn.loop is not (loop := asyncio.get_running_loop()):
        _turn.loop, _turn.began, _turn.taken = loop, time.monotonic(), 0
        loop.call_soon(_turn.end)
    elif _turn.taken >= LEAST_IN_A_TURN and time.monotonic() - _turn.began > TURN_SECONDS:
        raise Overloaded
    _turn.taken += 1


@coroutine
def in_step() -> Generator[None, None, None]:
    """Lets the other requests in hand come this far too, at the cost of one turn of the loop.

    Reading, ranking and replying each run much faster for several requests in a row, with their code still in the
    processor's caches, than when they take turns.
    """
    yield


class Threads(ThreadPoolExecutor):
    """A pool with a bounded queue. Work that has started is never given up."""

    def __init__(self, name: str, count: int) -> None:
        super().__init__(count, name)
        self._count = count
        self._in_hand: set[Future[Any]] = set()

    def submit(self, work: Callable[..., Result], /, *arguments: Any, **named: Any) -> Future[Result]:
        if len(self._in_hand) >= self._count + MOST_QUEUED:
            raise Overloaded
        self._in_hand.add(job := super().submit(work, *arguments, **named))
        job.add_done_callback(self._in_hand.discard)
        return job

    async def run(self, work: Callable[[], Result]) -> Result:
        # Emptied if it is given up, so that a stuck pool holds no bodies.
        held, ahead = [work], len(self._in_hand)
        # The context holds the request's id, for whatever the work logs.
        job: Future[Result] = self.submit(copy_context().run, lambda: held.pop()())
        outcome = asyncio.wrap_future(job)
        try:
            if ahead >= self._count:
                await asyncio.wait([outcome], timeout=QUEUE_SECONDS)
                if job.cancel():
                    raise Overloaded
            return await outcome
        finally:
            if job.cancel():
                held.clear()
            outcome.cancel()


async def bound_other_threads() -> None:
    """Those of `sync_to_thread` routes and of `asyncio.to_thread`. Call it as the event loop starts."""
    asyncio.get_running_loop().set_default_executor(Threads("other", 8))
