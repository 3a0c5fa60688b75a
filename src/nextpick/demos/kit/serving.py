"""Serves a site from a thread of this process."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Any

import uvicorn

from nextpick.demos.kit.app import create_app
from nextpick.demos.kit.errors import DemoError
from nextpick.demos.kit.site import Site


@contextmanager
def serving(site: Site, host: str, port: int) -> Iterator[None]:
    """The site answers for as long as the block lasts."""
    try:
        # The port is reserved by a socket that lets only such a one in.
        listener = socket.create_server((host, port), reuse_port=True)
    except OSError:
        raise DemoError(f"The site could not listen on port {port}. Choose another --port.") from None
    options: dict[str, Any] = {"ws": "none", "lifespan": "off", "log_config": None, "log_level": "critical"}
    server = uvicorn.Server(uvicorn.Config(create_app(site), http="h11", proxy_headers=False, **options))
    thread = Thread(target=server.run, args=([listener],), name="site", daemon=True)
    thread.start()
    try:
        with site.nextpick.retrying():
            yield
    finally:
        server.should_exit = True
        # A request that hangs must not hold up the exit.
        thread.join(2)
