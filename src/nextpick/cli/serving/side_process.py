"""One of a server's processes, which is started again if it fails."""

import logging
import multiprocessing
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess

from nextpick.cli.failures import explained
from nextpick.cli.serving.processes import STOP_WAIT, become_child, compute_on_one_thread
from nextpick.core.access_settings import OperationsSettings

_FIRST_WAIT, _LONGEST_WAIT = 1.0, 300.0

logger = logging.getLogger(__name__)


class SideProcess:
    def __init__(self, title: str, operations: OperationsSettings, job: Callable[[], None]) -> None:
        self._title, self._operations, self._job = title, operations, job
        self._process: BaseProcess | None = None
        self._started = self._wait = self._not_before = 0.0

    def is_running(self) -> bool:
        return self._process is not None and self._process.is_alive()

    def keep_running(self) -> None:
        """Starts it unless it is running. Each failure in quick succession doubles the wait."""
        now = time.monotonic()
        if self._process is not None:
            if self._process.is_alive():
                return
            if code := self._process.exitcode:
                soon = now - self._started < _LONGEST_WAIT
                self._wait = min(max(2 * self._wait * soon, _FIRST_WAIT), _LONGEST_WAIT)
                self._not_before = now + self._wait
                logger.error("%s ended with code %d, and starts again in %d s.", self._title, code, self._wait)
            self._process = None
        if now >= self._not_before:
            spawning = multiprocessing.get_context("spawn")
            process = spawning.Process(target=_run, args=(self._title, self._operations, self._job))
            _start_deaf_to_ctrl_c(process)
            self._process, self._started = process, now

    def close(self) -> None:
        if self._process is not None:
            self._process.terminate()
            self._process.join(STOP_WAIT)
            self._process.kill()
            self._process.join()
            self._process = None


def close_together(processes: Sequence[SideProcess]) -> None:
    with ThreadPoolExecutor(len(processes)) as pool:
        list(pool.map(SideProcess.close, processes))


def _start_deaf_to_ctrl_c(process: BaseProcess) -> None:
    """It inherits the block, which covers its imports. Starting the tracker lifts it, so that comes first."""
    resource_tracker.ensure_running()
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def _run(title: str, operations: OperationsSettings, job: Callable[[], None]) -> None:
    become_child(operations)
    compute_on_one_thread()
    try:
        job()
    except Exception as error:  # noqa: BLE001 (logged in words, and the main process starts it again)
        logger.error("%s failed. %s", title, explained(error))
        raise SystemExit(1) from None
