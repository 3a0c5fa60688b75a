"""Runs the contestants, each in processes of its own."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from benchmarks.load import Failed

_CHECKOUT = Path(__file__).parents[1]
_IDLE_SHARE, _SETTLING_SECONDS, _STOPPING_SECONDS = 0.05, 180, 120
# A server begins to check its state store for damage within this time.
_FIRST_CHECK_SECONDS = 13


def run(*arguments: object) -> tuple[float, str]:
    """The seconds that Python took with these arguments, and its output."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=_CHECKOUT)
    if done.returncode:
        raise Failed(f"{' '.join(done.args[1:])} failed:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


@dataclass
class Server:
    url: str
    process: psutil.Process
    start_seconds: float
    started: float = field(default_factory=time.perf_counter)

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def workers(self) -> list[psutil.Process]:
        """Those that accept connections."""
        return list(filter(_listens, self.process.children()))

    def cpu_seconds(self) -> float:
        seconds = 0.0
        for each in self.family():
            with suppress(psutil.NoSuchProcess):
                # With those of its children that have ended.
                seconds += sum(each.cpu_times()[:4])
        return seconds

    def settle(self) -> None:
        """Waits out the work that follows a start, such as counting an import's events for the console."""
        time.sleep(max(0, self.started + _FIRST_CHECK_SECONDS - time.perf_counter()))
        deadline, before = time.monotonic() + _SETTLING_SECONDS, -1.0
        while (used := self.cpu_seconds()) - before > _IDLE_SHARE and time.monotonic() < deadline:
            before = used
            time.sleep(1)

    def pause(self) -> None:
        """So that the work that it has put off is done in its own turn, and not in its rival's."""
        os.killpg(self.process.pid, signal.SIGSTOP)

    def resume(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)


@contextmanager
def serving(*arguments: object, stop: signal.Signals = signal.SIGKILL) -> Iterator[Server]:
    """Python with these arguments and then a port, once it answers /health."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with TemporaryFile("w+") as log:
        start, command = time.perf_counter(), [sys.executable, *map(str, arguments), str(port)]
        child = subprocess.Popen(command, stdout=log, stderr=log, cwd=_CHECKOUT, process_group=0)
        try:
            while not _is_ready(port):
                if child.poll() is not None:
                    log.seek(0)
                    raise Failed(f"{' '.join(command[1:])} did not start:\n{log.read()}")
                time.sleep(0.02)
            yield Server(f"http://127.0.0.1:{port}", psutil.Process(child.pid), time.perf_counter() - start)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGCONT)
                child.send_signal(stop)
                try:
                    child.wait(_STOPPING_SECONDS)
                finally:
                    os.killpg(child.pid, signal.SIGKILL)


def megabytes(process: psutil.Process, measure: str) -> float:
    """A line of Linux's /proc/PID/status, such as VmHWM (the peak) or RssAnon (what no file backs)."""
    found = re.search(rf"{measure}:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    if not found:
        raise Failed(f"This system does not report {measure}.")
    return int(found[1]) / 1024


def _listens(process: psutil.Process) -> bool:
    try:
        return any(each.status == psutil.CONN_LISTEN for each in process.net_connections("tcp"))
    except psutil.NoSuchProcess:
        return False


def _is_ready(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
