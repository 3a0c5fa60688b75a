"""One HTTP/1.1 connection: uvicorn's, with the limits that it lacks and two things that real clients send."""

import asyncio
import re
from string import punctuation
from urllib.parse import quote

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from nextpick.api.http.extensions import SEND_WHOLE, Headers

MOST_HEAD_BYTES = 400 * 1024
MOST_PIPELINED = 256
# Longer than the 60 s of nginx and of most load balancers, so that they close first and never meet a closed one.
IDLE_SECONDS = 75

_TARGET = re.compile(rb"\A[A-Z]+ [^ \r\n]+")


class Connection(HttpToolsProtocol):
    _head_bytes = 0
    _ended: object = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch = self.loop.call_later(IDLE_SECONDS, self._close_if_idle, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        self._unset_keepalive_if_required()
        if self.cycle:
            # Or only the collector could free this.
            self.cycle.scope.pop(SEND_WHOLE, None)  # type: ignore[misc]
        super().connection_lost(exc)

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
        if not self.parser.should_upgrade():
            # Trailers would otherwise join the headers.
            self._head_bytes, self.headers = 0, []
            self.scope[SEND_WHOLE] = self._send_whole  # type: ignore[literal-required]

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._ended = self.scope
        super().on_message_complete()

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

    def _close_if_idle(self, answered: object) -> None:
        """uvicorn's own timer starts only with a reply, and any byte stops it."""
        is_idle = self.cycle is None or self.cycle.response_complete
        if is_idle and self.cycle is answered:
            self.transport.close()
        else:
            self._watch = self.loop.call_later(IDLE_SECONDS, self._close_if_idle, self.cycle if is_idle else None)
