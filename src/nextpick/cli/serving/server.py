"""The main process. It starts the workers, replaces one that dies, and answers no request itself."""

import logging
import multiprocessing
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Event, Thread

from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server.mp import MPServer

from nextpick.cli.failures import explained
from nextpick.cli.serving.auditing import auditing
from nextpick.cli.serving.crawling import crawling
from nextpick.cli.serving.embedding import embedding
from nextpick.cli.serving.expiring import expiring
from nextpick.cli.serving.inputs import following_inputs
from nextpick.cli.serving.job_running import running_jobs
from nextpick.cli.serving.logs import log_to_standard_error
from nextpick.cli.serving.port import reserved
from nextpick.cli.serving.processes import STOP_WAIT, allow_connections
from nextpick.cli.serving.recording import recording
from nextpick.cli.serving.retraining import retraining
from nextpick.cli.serving.run_folder import run_folder
from nextpick.cli.serving.thrift import speaking_thrift
from nextpick.cli.serving.warehousing import warehousing
from nextpick.cli.serving.worker import load_worker
from nextpick.cli.wiring import project_in
from nextpick.core.errors import Unavailable

# Granian prints to standard output unless its records are passed up to the root logger.
_GRANIAN_LOGGING = {"handlers": {}, "loggers": {"_granian": {"propagate": True}}}

logger = logging.getLogger(__name__)


class Interruption(Event):
    """A signal may land on any thread. Python handles it on the main one, and only once that wakes."""

    def wait(self, timeout: float | None = None) -> bool:
        if timeout is not None:
            return super().wait(timeout)
        # With no lock in hand, since the handler calls `set`.
        while not self.is_set():
            time.sleep(0.05)
        return True


class _Draining(MPServer):
    """Fails /health for a while before it stops listening, so that a load balancer has time to turn away."""

    flag: Path
    drain_seconds: float

    def shutdown(self, exit_code: int = 0) -> None:
        with suppress(OSError):
            self.flag.touch(mode=0o600)
        time.sleep(self.drain_seconds)
        super().shutdown(exit_code)  # type: ignore[no-untyped-call]


def serve(
    root: Path,
    host: str,
    port: int,
    *,
    workers: int,
    train: bool,
    on_ready: Callable[[str], None],
    thrift_port: int | None = None,
) -> None:
    """Serves the projects in `root` until SIGINT or SIGTERM. Call it from the main thread.

    `on_ready` is called in another thread with the server's URL, once it answers. If it raises, the server stops.
    """
    # A forked worker would inherit this process's SQLite connections and thread pools, and neither survives that.
    multiprocessing.set_start_method("spawn", force=True)
    with ExitStack() as stack:
        project = stack.enter_context(project_in(root))
        log_to_standard_error(project.settings.operations)
        host, port = stack.enter_context(reserved(host, port))
        run = stack.enter_context(run_folder(project.control.shared_folder))
        server = _Draining(
            "nextpick",
            address=host,
            port=port,
            interface=Interfaces.ASGI,
            workers=workers,
            websockets=False,
            backpressure=allow_connections(),
            respawn_failed_workers=True,
            workers_kill_timeout=STOP_WAIT,
            log_level=LogLevels.error,
            log_dictconfig=_GRANIAN_LOGGING,
        )
        server.flag, server.drain_seconds = run.draining, project.settings.operations.drain_seconds
        server.main_loop_interrupt = Interruption()
        reports, to_reports = multiprocessing.Pipe(duplex=False)
        failures: list[str] = []

        def announce() -> None:
            try:
                on_ready(_url_once_ready(reports, workers, host, port))
            except Exception as error:  # noqa: BLE001 (raised again in the main thread)
                failures.append(explained(error))
                server.signal_handler_interrupt()  # type: ignore[no-untyped-call]
            with suppress(EOFError):
                while True:
                    if (failure := reports.recv()) and not failures:
                        logger.error("A worker could not restart. %s", failure)

        Thread(target=announce, name="announce", daemon=True).start()
        if thrift_port is not None:
            stack.enter_context(speaking_thrift(root, project.settings, host, thrift_port))
        stack.enter_context(crawling(root, project.settings.operations))
        stack.enter_context(embedding(root, project.settings.operations))
        stack.enter_context(recording(root, project.settings, run.metrics))
        stack.enter_context(auditing(root, project.settings))
        stack.enter_context(running_jobs(root, project.settings, train=train))
        stack.enter_context(following_inputs(root, project.settings.operations))
        stack.enter_context(warehousing(root, project.settings))
        stack.enter_context(expiring(root, project.settings))
        if train:
            stack.enter_context(retraining(root, project.settings))
        try:
            server.serve(target_loader=partial(load_worker, root, project.settings, run, to_reports), wrap_loader=False)
        finally:
            if failures:
                raise Unavailable(failures[0])


def _url_once_ready(reports: Connection, workers: int, host: str, port: int) -> str:
    for _ in range(workers):
        if failure := reports.recv():
            raise Unavailable(f"The server could not start. {failure}")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    # A worker starts to listen just after its report.
    while True:
        try:
            socket.create_connection((host, port)).close()
        except ConnectionRefusedError:
            time.sleep(0.01)
        else:
            return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
