"""Serves a site from a thread of this process."""

import asyncio
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from granian.constants import Interfaces
from granian.server.embed import Server

from nextpick.demos.kit.app import create_app
from nextpick.demos.kit.errors import DemoError
from nextpick.demos.kit.site import Site


@contextmanager
def serving(site: Site, host: str, port: int) -> Iterator[None]:
    """The site answers for as long as the block lasts."""
    server = Server(
        create_app(site), address=host, port=port, interface=Interfaces.ASGINL, websockets=False, log_enabled=False
    )
    loop = asyncio.new_event_loop()
    thread = Thread(target=loop.run_until_complete, args=(server.serve(),), name="site", daemon=True)
    thread.start()
    try:
        while not _listens(host, port):
            if not thread.is_alive():
                raise DemoError(f"The site could not listen on port {port}. Choose another --port.")
            time.sleep(0.01)
        with site.nextpick.retrying():
            yield
    finally:
        loop.call_soon_threadsafe(server.stop)
        # A browser's idle connection must not hold up the exit.
        thread.join(2)


def _listens(host: str, port: int) -> bool:
    with suppress(ConnectionRefusedError), socket.create_connection((host, port)):
        return True
    return False
