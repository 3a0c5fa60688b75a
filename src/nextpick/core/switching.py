"""How long a thread waits for the GIL before it makes the holder give it up."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

_URGENT_SECONDS, _PATIENT_SECONDS = 0.00025, 0.0015


class _Switching:
    lock = Lock()
    is_urgent, patient_threads = False, 0

    def set(self) -> None:
        if self.is_urgent:
            sys.setswitchinterval(_PATIENT_SECONDS if self.patient_threads else _URGENT_SECONDS)


_switching = _Switching()


def switch_threads_often() -> None:
    """A thread back from the disk or the network waits for the GIL, several times in one request."""
    with _switching.lock:
        _switching.is_urgent = True
        _switching.set()


@contextmanager
def patiently() -> Iterator[None]:
    """For upkeep that makes many short calls. Taking the GIL back at once after each would slow requests by half."""
    _count_patient(1)
    try:
        yield
    finally:
        _count_patient(-1)


def _count_patient(change: int) -> None:
    with _switching.lock:
        _switching.patient_threads += change
        _switching.set()
