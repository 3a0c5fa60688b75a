"""A load generator on plain sockets. To keep it cheap, requests are encoded before and replies checked after."""

import gc
import json
import math
import select
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit

PATIENCE = 60
# `select` takes no more than 1,024.
MOST_CONNECTIONS = 500
_ACCEPTING_SECONDS = 0.3
_OVERLOADED = b"HTTP/1.1 503"


class Failed(Exception):
    """A measurement would mean nothing."""


class Call(NamedTuple):
    """`is_right` judges the reply's JSON."""

    message: bytes
    is_right: Callable[[Any], bool]


class Reply(NamedTuple):
    call: Call
    seconds: float
    head: bytes
    body: bytes


def call(path: str, body: object, is_right: Callable[[Any], bool], headers: dict[str, str]) -> Call:
    """A GET if there is no body."""
    content = b"" if body is None else json.dumps(body).encode()
    headers = {"Host": "localhost", "Content-Type": "application/json", "Content-Length": str(len(content))} | headers
    lines = [
        f"{'POST' if content else 'GET'} {path} HTTP/1.1",
        *(f"{name}: {value}" for name, value in headers.items()),
    ]
    return Call("\r\n".join([*lines, "", ""]).encode() + content, is_right)


def saturate(url: str, calls: Iterable[Call], connections: int, seconds: float = 1e9) -> tuple[list[Reply], float]:
    """Each connection asks again as soon as it is answered, until the calls or the seconds run out. Gives the time."""
    calls = iter(calls)
    with _pool(url, connections) as pool:
        start = time.perf_counter()
        while True:
            while pool.idle and (now := time.perf_counter()) < start + seconds and (each := next(calls, None)):
                pool.send(each, now)
            if not pool.busy:
                return pool.replies, time.perf_counter() - start
            pool.receive(PATIENCE)


def at_fixed_times(url: str, timetable: Iterable[tuple[float, Call]]) -> list[Reply]:
    """Sends on time however slow the replies are, and counts each one's wait from when it was due.

    One that is refused for overload waits for ever.
    """
    with _pool(url, MOST_CONNECTIONS) as pool:
        # Accepting the connections is no part of the measure.
        time.sleep(_ACCEPTING_SECONDS)
        start = time.perf_counter()
        for offset, each in timetable:
            while (early := start + offset - time.perf_counter()) > 0 or not pool.idle:
                pool.receive(early if early > 0 else PATIENCE)
            pool.send(each, start + offset)
        while pool.busy:
            pool.receive(PATIENCE)
        refused = [reply._replace(seconds=math.inf) for reply in pool.replies if reply.head.startswith(_OVERLOADED)]
        pool.replies = [reply for reply in pool.replies if not reply.head.startswith(_OVERLOADED)]
        return pool.replies + refused


class _Pool:
    def __init__(self, sockets: list[socket.socket]) -> None:
        self.idle = sockets
        self.busy: dict[socket.socket, tuple[Call, float, bytes]] = {}
        self.replies: list[Reply] = []

    def send(self, each: Call, due: float) -> None:
        (connection := self.idle.pop()).sendall(each.message)
        self.busy[connection] = each, due, b""

    def receive(self, timeout: float) -> None:
        ready = select.select(self.busy, (), (), timeout)[0]
        if not ready and timeout == PATIENCE:
            raise Failed(f"No reply came for {PATIENCE} s.")
        for connection in ready:
            each, due, received = self.busy.pop(connection)
            if not (more := connection.recv(65536)):
                raise Failed("The server closed a connection.")
            head, ended, body = (received + more).partition(b"\r\n\r\n")
            if ended and len(body) >= _length(head):
                self.replies.append(Reply(each, time.perf_counter() - due, head, body))
                self.idle.append(connection)
            else:
                self.busy[connection] = each, due, received + more


@contextmanager
def _pool(url: str, connections: int) -> Iterator[_Pool]:
    address = urlsplit(url).hostname, urlsplit(url).port or 80
    with ExitStack() as stack:
        pool = _Pool([stack.enter_context(socket.create_connection(address)) for _ in range(connections)])
        for connection in pool.idle:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A collection here would count as the server's delay.
        gc.disable()
        stack.callback(gc.enable)
        yield pool
    for reply in pool.replies:
        if not (reply.head.startswith(b"HTTP/1.1 200") and reply.call.is_right(json.loads(reply.body))):
            raise Failed(
                f"{reply.call.message.split()[1].decode()} gave {reply.head[9:12].decode()}: {reply.body[:600]}"
            )


def _length(head: bytes) -> int:
    _, found, rest = head.lower().partition(b"\r\ncontent-length:")
    if not found:
        raise Failed(f"A reply does not state its length: {head!r}")
    return int(rest.partition(b"\r")[0])
