"""The Thrift process: like a worker, it has its own copy of each project's live state, level with the same log."""

import errno
import gc
import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from threading import Event

from nextpick.cli.serving.duties import repeated
from nextpick.cli.serving.hosting import Hosting
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.wiring import control_in
from nextpick.control.project import Project
from nextpick.control.refusals import Unauthenticated
from nextpick.core.errors import Conflict, InvalidInput, Unavailable
from nextpick.core.extras import require_extra
from nextpick.core.settings import Settings

_CHECK_INTERVAL = 0.5

logger = logging.getLogger(__name__)


@contextmanager
def speaking_thrift(root: Path, settings: Settings, host: str, port: int) -> Iterator[None]:
    # The main process holds the port, so calls wait in its queue while the Thrift process starts or restarts.
    with (
        _listener(host, port) as listener,
        closing(SideProcess("Thrift", settings.operations, partial(_serve, root, settings, listener))) as process,
        repeated("Starting Thrift", _CHECK_INTERVAL, lambda _: process.keep_running()),
    ):
        logger.info("Thrift is on port %d.", listener.getsockname()[1])
        yield


def _listener(host: str, port: int) -> socket.socket:
    require_extra("thrift", "--thrift-port", "thriftpy2")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cure = "Stop the program that has it, or choose another --thrift-port."
            raise Conflict(f"Port {port} is in use. {cure}") from None
        raise InvalidInput(f"Cannot listen on {host}, port {port}: {error}. Check --thrift-port.") from None


def _serve(root: Path, settings: Settings, listener: socket.socket) -> None:
    from nextpick.api.thrift.server import ThriftServer
    from nextpick.control.gate import Gate

    with control_in(root) as database, closing(Hosting(root, settings)) as hosting:

        def project_named(name: str) -> Project:
            if project := hosting.projects.get(name):
                return project
            if hosting.is_opening(name):
                raise Unavailable("This key's project is still being opened. Try again.")
            raise Unauthenticated("This key's project has been deleted.")

        gc.freeze()
        stopping = Event()
        signal.signal(signal.SIGTERM, lambda *_: stopping.set())
        ThriftServer(listener, Gate(database), project_named).serve(stopping)
