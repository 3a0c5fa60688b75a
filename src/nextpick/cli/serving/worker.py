"""A worker process: its own copy of each project's live state, behind the HTTP API."""

import gc
import socket
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from nextpick.cli.failures import explained
from nextpick.cli.init import create_project
from nextpick.cli.layout import project_names
from nextpick.cli.serving.hosting import Hosting
from nextpick.cli.serving.listening import HttpServer
from nextpick.cli.serving.logs import log_to_standard_error
from nextpick.cli.serving.run_folder import RunFolder
from nextpick.cli.wiring import control_in
from nextpick.core.settings import Settings
from nextpick.core.switching import switch_threads_often

# Requests leave no cycles behind, and a full collection holds them up for some 20 ms.
_YOUNGER_PER_FULL_COLLECTION = 100


def work(
    root: Path,
    settings: Settings,
    run: RunFolder,
    listen: Callable[[], socket.socket],
    most_connections: int,
    reports: Connection,
) -> None:
    """Answers until SIGTERM. Sends None to `reports` once it listens, and otherwise why it does not."""

    def listen_and_report() -> socket.socket:
        listener = listen()
        # Otherwise each full collection walks every imported module, in the middle of some request.
        gc.collect()
        gc.freeze()
        gc.set_threshold(*gc.get_threshold()[:2], _YOUNGER_PER_FULL_COLLECTION)
        switch_threads_often()
        reports.send(None)
        return listener

    server = None
    try:
        (server := HttpServer(_application(root, settings, run), listen_and_report, most_connections)).run()
    except Exception as error:
        if server and server.is_listening:
            raise
        reports.send(explained(error))
        raise SystemExit(1) from None


def _application(root: Path, settings: Settings, run: RunFolder) -> Callable[..., Any]:
    from nextpick.api.app import create_app
    from nextpick.api.http.exchange import request_id
    from nextpick.console.router import console_router
    from nextpick.console.visit import Host
    from nextpick.control.keys import Keys

    log_to_standard_error(settings.operations, request_id.get)
    stack = ExitStack()
    keys = Keys(stack.enter_context(control_in(root)))
    hosting = Hosting(root, settings)
    stack.callback(hosting.close)
    host = Host(lambda: project_names(root), lambda name, preset: create_project(root, preset, name))
    return create_app(
        hosting.projects,
        keys,
        on_shutdown=[lambda: stack.close()],
        pages=[console_router(keys.database, host)],
        operations=settings.operations,
        metrics_folder=run.metrics,
        is_opening=hosting.is_opening,
        is_draining=run.draining.exists,
    )
