"""Calls to HBase's servers, over pooled connections with one call on each at a time."""

import io
import selectors
import socket
import struct
from collections import defaultdict
from threading import Lock
from typing import Any, TypeAlias

from nextpick.backends.hbase.messages import Garbled, read_message, wire, write_message

Address: TypeAlias = tuple[str, int]

TIMEOUT = 2.0
# Version 0 of the protocol, with simple authentication.
_PREAMBLE = b"HBas\x00\x50"
_LENGTH = struct.Struct(">I")
_LARGEST_REPLY = 2**28


class Failed(Exception):
    """The call may or may not have been carried out."""


class Unreached(Failed):
    """The call was never sent."""


class Refused(Failed):
    """The server answered with a Java exception, whose class is `kind`."""

    def __init__(self, java_class: str, trace: str) -> None:
        self.kind = java_class.rpartition(".")[2]
        super().__init__(f"{self.kind} ({trace.partition(chr(10))[0].removeprefix(java_class).strip(': ')[:200]})")


class Connections:
    def __init__(self, user: str) -> None:
        self._user, self._lock = user, Lock()
        self._idle: defaultdict[tuple[Address, str], list[socket.socket]] = defaultdict(list)

    def call(self, server: Address, method: str, body: Any, reply: Any, timeout: float = TIMEOUT) -> Any:
        """`method` is Service.Method, and `reply` is the class of the answer."""
        service, _, name = method.partition(".")
        request = io.BytesIO()
        for part in (wire.CallHeader(id=1, method=name, has_body=True, timeout_ms=int(timeout * 1000)), body):
            write_message(part, request)
        connection = self._take(server, service)
        try:
            connection.settimeout(timeout)
            connection.sendall(_framed(request.getvalue()))
            received = _receive(connection)
            header = read_message(wire.ReplyHeader, received)
            if header is None:
                raise ValueError("the reply is empty")
            answer = None if header.HasField("failure") else read_message(reply, received)
        except (OSError, ValueError, Garbled) as error:
            connection.close()
            raise Failed(f"{server[0]}:{server[1]} gave no usable answer ({error})") from None
        if answer is None:
            # After some failures the server hangs up.
            connection.close()
            raise Refused(header.failure.kind, header.failure.trace)
        with self._lock:
            self._idle[server, service].append(connection)
        return answer

    def close(self) -> None:
        with self._lock:
            for connections in self._idle.values():
                while connections:
                    connections.pop().close()

    def _take(self, server: Address, service: str) -> socket.socket:
        with self._lock:
            idle = self._idle[server, service]
            while idle:
                if not _has_hung_up(connection := idle.pop()):
                    return connection
                connection.close()
        greeting = wire.Greeting(user=wire.User(name=self._user), service=service).SerializeToString()
        try:
            connection = socket.create_connection(server, TIMEOUT)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(_PREAMBLE + _framed(greeting))
        except OSError as error:
            raise Unreached(f"{server[0]}:{server[1]} cannot be reached ({error})") from None
        return connection


def _framed(message: bytes) -> bytes:
    return _LENGTH.pack(len(message)) + message


def _receive(connection: socket.socket) -> io.BytesIO:
    with connection.makefile("rb") as stream:
        if len(head := stream.read(_LENGTH.size)) == _LENGTH.size:
            if (length := _LENGTH.unpack(head)[0]) > _LARGEST_REPLY:
                raise ValueError("this is not HBase's RPC port")
            if len(reply := stream.read(length)) == length:
                return io.BytesIO(reply)
    raise ConnectionError("it closed the connection")


def _has_hung_up(connection: socket.socket) -> bool:
    """Nothing else makes an idle connection readable."""
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return bool(selector.select(0))
