"""What a server runs for news beside its HTTP workers: crawlers, pretrained text models, and Thrift."""

import errno
import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from nextpick.cli.serving.crawling import Crawlers
from nextpick.cli.serving.duties import repeated
from nextpick.cli.serving.embedding import Embedders
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.serving.thrift import serve_thrift
from nextpick.cli.wiring import control_in, settings_in
from nextpick.core.errors import Conflict, InvalidInput
from nextpick.core.extras import require_extra

_CHECK_INTERVAL = 0.5

logger = logging.getLogger(__name__)


@contextmanager
def news_services(root: Path, host: str, thrift_port: int | None) -> Iterator[None]:
    settings = settings_in(root)
    with ExitStack() as stack:
        database = stack.enter_context(control_in(root))
        crawlers = stack.enter_context(closing(Crawlers(root, database, settings.operations)))
        embedders = stack.enter_context(closing(Embedders(root, settings.operations)))
        stack.enter_context(repeated("Starting a crawler", _CHECK_INTERVAL, lambda _: crawlers.tend()))
        stack.enter_context(repeated("Starting a text model", _CHECK_INTERVAL, lambda _: embedders.tend()))
        if thrift_port is not None:
            # This process holds the port, so calls wait in its queue while the Thrift process starts or restarts.
            listener = stack.enter_context(_listener(host, thrift_port))
            thrift = SideProcess("Thrift", settings.operations, partial(serve_thrift, root, settings, listener))
            stack.callback(thrift.close)
            stack.enter_context(repeated("Starting Thrift", _CHECK_INTERVAL, lambda _: thrift.keep_running()))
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
