"""What every server of the testbed has in common."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self

START_WAIT = 300


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


class Server:
    """As a context manager it runs on empty data. After `kill`, `start` brings it back with its port and its data."""

    name: ClassVar[str]
    # Who runs a program that refuses to run as root.
    instead_of_root: ClassVar[str | None] = None

    @classmethod
    def is_installed(cls) -> bool:
        raise NotImplementedError

    @classmethod
    def install(cls) -> None:
        raise NotImplementedError

    @property
    def url(self) -> str:
        raise NotImplementedError

    def prepare(self) -> None:
        """Fills the empty folder."""

    def launch(self) -> None:
        """Calls `spawn` for each process."""
        raise NotImplementedError

    def is_ready(self) -> bool:
        return is_listening(self.port)

    def __init__(self) -> None:
        self.port = free_port()
        self._user = self.instead_of_root if os.geteuid() == 0 else None
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        # Not under pytest's folder, which other users cannot enter, and whose path may be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix=f"{self.name}-"))
        try:
            if self._user:
                shutil.chown(self.folder, self._user)
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self) -> None:
        self.launch()
        self.wait_until(self.is_ready)

    def kill(self) -> None:
        while self._processes:
            process = self._processes.pop()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in self._processes]

    def run(self, *command: object, **variables: str) -> None:
        process = self._popen(command, variables)
        if process.wait():
            raise self._failure(f"{command[0]} failed")

    def spawn(self, *command: object, **variables: str) -> subprocess.Popen[bytes]:
        self._processes.append(self._popen(command, variables))
        return self._processes[-1]

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_WAIT
        while not condition():
            if time.monotonic() > deadline or any(process.poll() is not None for process in self._processes):
                raise self._failure(f"{self.name} did not start")
            time.sleep(0.1)

    def _popen(self, command: tuple[object, ...], variables: dict[str, str]) -> subprocess.Popen[bytes]:
        with (self.folder / "output.log").open("ab") as output:
            return subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=os.environ | variables,
                user=self._user,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def _failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"{what}:\n{(self.folder / 'output.log').read_text(errors='replace')[-4000:]}")
