"""How a worker's threads share the GIL, so that upkeep does not hold requests up."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

_Step = TypeVar("_Step")

# How long a thread waits for the GIL before it makes the holder give it up.
_URGENT_SECONDS, _PATIENT_SECONDS = 0.00025, 0.0015
_WORK_SECONDS, _REST_SECONDS = 0.0001, 0.001


class _Switching:
    lock = threading.Lock()
    is_urgent, patient_threads = False, 0

    def set(self) -> None:
        if self.is_urgent:
            sys.setswitchinterval(_PATIENT_SECONDS if self.patient_threads else _URGENT_SECONDS)


class _Pace(threading.local):
    rest_left = rested_at = 0.0


_switching, _pace = _Switching(), _Pace()


def switch_threads_often() -> None:
    """A thread back from the disk or the network waits for the GIL, several times in one request."""
    with _switching.lock:
        _switching.is_urgent = True
        _switching.set()


@contextmanager
def patiently(most_rest_seconds: float = 0.0) -> Iterator[None]:
    """For upkeep that makes many short calls. Taking the GIL back at once after each would slow requests by half.

    Once its `paced` steps have had so much rest, they go on at full speed.
    """
    _count_patient(1)
    _pace.rest_left, _pace.rested_at = most_rest_seconds * _switching.is_urgent, time.perf_counter()
    try:
        yield
    finally:
        hurry()
        _count_patient(-1)


def paced(steps: Iterable[_Step]) -> Iterator[_Step]:
    """Within `patiently`, it rests between steps. Hold no lock that a list or an event needs.

    The event loop lets go of the GIL a dozen times in a request, and a thread that never rests takes it each time.
    """
    for step in steps:
        if _pace.rest_left > 0 and (now := time.perf_counter()) > _pace.rested_at + _WORK_SECONDS:
            time.sleep(_REST_SECONDS)
            _pace.rested_at = time.perf_counter()
            _pace.rest_left -= _pace.rested_at - now
        yield step


def hurry(after_seconds: float = 0.0) -> None:
    """In the present `patiently`, this thread has no more than so much further rest."""
    _pace.rest_left = min(_pace.rest_left, after_seconds)


def _count_patient(change: int) -> None:
    with _switching.lock:
        _switching.patient_threads += change
        _switching.set()
