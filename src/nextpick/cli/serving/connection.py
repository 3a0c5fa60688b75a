"""One HTTP/1.1 connection: uvicorn's, with the limits that it lacks, and ready for what real clients send."""

import asyncio
import re
from string import punctuation
from typing import Any
from urllib.parse import quote

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from nextpick.api.http.extensions import SEND_WHOLE, Headers

MOST_HEAD_BYTES = 400 * 1024
MOST_PIPELINED = 256
# Longer than the 60 s of nginx and of most load balancers, so that they close first and never meet a closed one.
IDLE_SECONDS = 75

_TARGET = re.compile(rb"\A[A-Z]+ [^ \r\n]+")


class Connection(HttpToolsProtocol):
    _head_bytes = _body_bytes = 0
    _ended: object = None
    _running: RequestResponseCycle | None = None
    _keeps_alive = True

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch = self.loop.call_later(IDLE_SECONDS, self._close_if_stalled, self._progress())

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        self._unset_keepalive_if_required()
        if self._running:
            # uvicorn tells only the last of pipelined requests.
            self._running.disconnected = True
            # Or only the collector could free the connection.
            self._running.scope.pop(SEND_WHOLE, None)  # type: ignore[misc]
        super().connection_lost(exc)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client that has sent all it has may still be waiting for the reply."""
        if is_owed := self.cycle is not None and not self.cycle.more_body and not self.cycle.response_complete:
            self.cycle.keep_alive = False
        return is_owed

    def data_received(self, data: bytes) -> None:
        if self.scope is self._ended and not data.isascii():
            # curl sends ?q=苹果 as it is typed, which the parser would refuse.
            data = _TARGET.sub(lambda found: quote(found[0], f" {punctuation}").encode(), data)
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError:
                self.send_400_response("This is not a valid HTTP/1.1 request.")
                return
        if self._head_bytes > MOST_HEAD_BYTES:
            self.send_400_response(f"The request's headers are over the limit of {MOST_HEAD_BYTES // 1024} KiB.")

    def on_headers_complete(self) -> None:
        if self.parser.get_method() == b"CONNECT" or len(self.pipeline) >= MOST_PIPELINED:
            raise httptools.HttpParserError
        super().on_headers_complete()
        if self.parser.should_upgrade():
            return
        # Trailers would otherwise join the headers.
        self._head_bytes, self.headers, cycle = 0, [], self.cycle
        self.scope[SEND_WHOLE] = self._send_whole  # type: ignore[literal-required]
        # To close with some of the body unread would reset the connection, and the client would lose the refusal.
        self._keeps_alive, cycle.keep_alive = cycle.keep_alive, True
        if cycle.waiting_for_100_continue and not self.pipeline:
            # After a refusal, nothing else could tell the body from the next request.
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            cycle.waiting_for_100_continue = False

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._body_bytes += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._ended = self.scope
        super().on_message_complete()
        if not self._keeps_alive:
            self.shutdown()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def _send_whole(self, scope: object, status: int, headers: Headers, body: bytes) -> bool:
        """uvicorn writes a head and then a body, which wakes the client twice."""
        cycle = self.cycle
        if cycle.scope is not scope or cycle.disconnected or self.flow.write_paused or not cycle.keep_alive:
            return False
        lines = map(b": ".join, cycle.default_headers + headers)
        self.transport.write(b"%s%s\r\n\r\n%s" % (STATUS_LINE[status], b"\r\n".join(lines), body))
        cycle.response_started = cycle.response_complete = True
        self.on_response_complete()
        return True

    def _should_upgrade(self) -> bool:
        """uvicorn then leaves the request alone, and `data_received` reads it again."""
        return True

    def _without_upgrade(self) -> bytes:
        """The head once more. Java's client offers HTTP/2 with each first request, and the parser drops its body."""
        start = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        self.parser = httptools.HttpRequestParser(self)
        return b"\r\n".join([start, *(b"%s: %s" % each for each in self.headers if each[0] != b"upgrade"), b"", b""])

    def _progress(self) -> object:
        """What the client has done so far, of what is up to them. None while it is our turn."""
        cycle, unsent = self._running, self.transport.get_write_buffer_size()
        if cycle is None or cycle.response_complete:
            return cycle, unsent
        is_theirs = self.flow.write_paused or (cycle.more_body and not self.flow.read_paused)
        return (cycle, unsent, self._body_bytes) if is_theirs else None

    def _close_if_stalled(self, before: object) -> None:
        """uvicorn's own timer starts only with a reply, and any byte stops it."""
        if (progress := self._progress()) and progress == before:
            self.transport.abort()
        else:
            self._watch = self.loop.call_later(IDLE_SECONDS, self._close_if_stalled, progress)
