"""A worker process: its own copy of each project's live state, behind the HTTP API."""

import gc
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from nextpick.cli.failures import explained
from nextpick.cli.init import create_project
from nextpick.cli.layout import project_names
from nextpick.cli.serving.hosting import Hosting
from nextpick.cli.serving.logs import log_to_standard_error
from nextpick.cli.serving.processes import become_child, compute_on_one_thread, switch_threads_often
from nextpick.cli.serving.run_folder import RunFolder
from nextpick.cli.wiring import control_in
from nextpick.core.settings import Settings


def load_worker(root: Path, settings: Settings, run: RunFolder, reports: Connection) -> Callable[..., Any]:
    """The ASGI application, ready to answer. Sends None to `reports` if it is, and otherwise why not."""
    become_child(settings.operations)
    compute_on_one_thread()
    try:
        app = _application(root, settings, run)
    except Exception as error:  # noqa: BLE001 (the main process shows it)
        reports.send(explained(error))
        raise SystemExit(1) from None
    # Otherwise each full collection walks every imported module, in the middle of some request.
    gc.collect()
    gc.freeze()
    switch_threads_often()
    reports.send(None)
    return app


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
