"""Faults for the servers that a test has started itself."""

import signal
import time
from contextlib import contextmanager, suppress

import pytest

from nextpick.core.errors import Unavailable


@contextmanager
def frozen(server):
    """It keeps its connections, and answers nothing."""
    (process,) = server._processes
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def eventually(call, seconds=90):
    """The first true result."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(Unavailable):
            if result := call():
                return result
        time.sleep(0.05)
    pytest.fail(f"Still not so after {seconds} s.")


def fails_without_waiting(call):
    """Fifty timeouts would take far longer."""
    start = time.monotonic()
    for _ in range(50):
        with pytest.raises(Unavailable):
            call()
    return time.monotonic() - start < 10
