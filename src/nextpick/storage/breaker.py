"""Keeps a server that does not answer from making every caller wait for a timeout."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread

from nextpick.core.errors import Unavailable

# A failure quicker than this, such as a refused connection, costs too little to guard against.
SLOW_FAILURE = 0.25
PROBE_EVERY = 0.2


class Breaker:
    """After a slow failure, calls fail at once until `probe`, run in the background, stops raising `Unavailable`."""

    def __init__(self, probe: Callable[[], object]) -> None:
        self._probe, self._problem = probe, ""
        self._prober: Thread | None = None
        self._lock, self._closed = Lock(), Event()

    @contextmanager
    def guarding(self) -> Iterator[None]:
        if self._is_open():
            raise Unavailable(self._problem)
        began = time.monotonic()
        try:
            yield
        except Unavailable as error:
            if time.monotonic() - began >= SLOW_FAILURE:
                self._trip(str(error))
            raise

    def close(self) -> None:
        self._closed.set()

    def _is_open(self) -> bool:
        return self._prober is not None and self._prober.is_alive()

    def _trip(self, problem: str) -> None:
        with self._lock:
            if not self._is_open():
                self._problem = problem
                self._prober = Thread(target=self._await_recovery, name="breaker", daemon=True)
                self._prober.start()

    def _await_recovery(self) -> None:
        while not self._closed.wait(PROBE_EVERY):
            with suppress(Unavailable):
                self._probe()
                return
