"""The main process. It starts the workers, replaces one that dies, and answers no request itself."""

import logging
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread

from nextpick.cli.failures import explained
from nextpick.cli.serving.auditing import auditing
from nextpick.cli.serving.crawling import crawling
from nextpick.cli.serving.embedding import embedding
from nextpick.cli.serving.expiring import expiring
from nextpick.cli.serving.inputs import following_inputs
from nextpick.cli.serving.job_running import running_jobs
from nextpick.cli.serving.logs import log_to_standard_error
from nextpick.cli.serving.port import listening, reserved
from nextpick.cli.serving.processes import allow_connections
from nextpick.cli.serving.recording import recording
from nextpick.cli.serving.retraining import retraining
from nextpick.cli.serving.run_folder import run_folder
from nextpick.cli.serving.side_process import SideProcess, close_together
from nextpick.cli.serving.thrift import speaking_thrift
from nextpick.cli.serving.warehousing import warehousing
from nextpick.cli.serving.worker import work
from nextpick.cli.wiring import project_in
from nextpick.core.errors import Unavailable

_POLL_SECONDS = 0.05

logger = logging.getLogger(__name__)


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
        reports, to_reports = multiprocessing.Pipe(duplex=False)
        listen = stack.enter_context(listening(host, port))
        job = partial(work, root, project.settings, run, listen, allow_connections(), to_reports)
        crew = [SideProcess("A worker", project.settings.operations, job) for _ in range(workers)]
        stops = stack.enter_context(_stop_requests())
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
        stack.callback(close_together, crew)

        def announce() -> None:
            try:
                on_ready(_url(host, port))
            except Exception as error:  # noqa: BLE001 (raised again in the main thread)
                stops.append(explained(error))

        if _start(crew, reports, stops):
            Thread(target=announce, name="announce", daemon=True).start()
            _keep_running(crew, reports, stops)
            # /health fails for a while before the workers stop listening, so that a load balancer can turn away.
            with suppress(OSError):
                run.draining.touch(mode=0o600)
            time.sleep(project.settings.operations.drain_seconds)
        if failure := next(filter(None, stops), None):
            raise Unavailable(failure)


@contextmanager
def _stop_requests() -> Iterator[list[str | None]]:
    """It gains a None for each signal. Python handles one only when the main thread wakes, so that must poll."""
    stops: list[str | None] = []
    with ExitStack() as stack:
        for each in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, each, signal.signal(each, lambda *_: stops.append(None)))
        yield stops


def _start(crew: list[SideProcess], reports: Connection, stops: list[str | None]) -> bool:
    """Whether all of them listen."""
    for worker in crew:
        worker.keep_running()
    waiting = len(crew)
    while waiting and not stops:
        has_ended = not all(worker.is_running() for worker in crew)
        if reports.poll(_POLL_SECONDS):
            if failure := reports.recv():
                stops.append(f"The server could not start. {failure}")
            waiting -= 1
        elif has_ended:
            stops.append("The server could not start. A worker was killed, perhaps for lack of memory.")
    return not stops


def _keep_running(crew: list[SideProcess], reports: Connection, stops: list[str | None]) -> None:
    while not stops:
        for worker in crew:
            worker.keep_running()
        if reports.poll(_POLL_SECONDS) and (failure := reports.recv()):
            logger.error("A worker could not restart. %s", failure)


def _url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
