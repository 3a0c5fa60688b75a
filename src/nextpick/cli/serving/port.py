"""Claims the server's port."""

import errno
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from nextpick.core.errors import Conflict, InvalidInput

_BACKLOG = 4096


@contextmanager
def reserved(host: str, port: int) -> Iterator[tuple[str, int]]:
    """The numeric address, which no other server can then take. Port 0 picks a free one.

    Workers listen with SO_REUSEPORT, so on their own they would share a taken port, and get half its requests.
    """
    try:
        # IPv4 first, where a name such as localhost has both.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(address)
            address = probe.getsockname()
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise Conflict(f"Port {port} is in use. Stop the program that has it, or choose another --port.") from None
        raise InvalidInput(f"Cannot listen on {host}, port {port}: {error}. Check --host and --port.") from None
    with socket.socket(family) as holder:
        if sys.platform == "linux":
            # Workers listen only after warming up. Until then this lets them in, but fails another server's probe.
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            # Another program's closed connections may linger and refuse this bind. They do not hinder the workers.
            with suppress(OSError):
                holder.bind(address)
        yield address[:2]


@contextmanager
def listening(host: str, port: int) -> Iterator[Callable[[], socket.socket]]:
    """Gives each worker its listening socket. Only Linux spreads connections over several, so elsewhere they share."""
    if sys.platform == "linux":
        yield partial(_listener, host, port)
    else:
        with _listener(host, port) as shared:
            yield partial(socket.socket.dup, shared)


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server(
        (host, port), family=family, backlog=_BACKLOG, reuse_port=True, dualstack_ipv6=family == socket.AF_INET6
    )
