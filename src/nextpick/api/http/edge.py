"""What every request gets, routed or not: an id, CORS, a count and perhaps a line in the log."""

import logging
import re
import time
from functools import cached_property
from random import Random
from typing import Any

from litestar import Litestar

from nextpick.api.http.direct import DirectRoute, direct_routes, is_usual_host
from nextpick.api.http.exchange import Exchange, Service, request_id
from nextpick.api.http.extensions import Headers
from nextpick.api.http.reading import from_control
from nextpick.control.project import DEFAULT_PROJECT
from nextpick.core.errors import Unavailable

SLOW_SECONDS = 1.0
PROBLEM_LINES_PER_SECOND = 20

# An id is echoed and logged, so one that holds a key or a token is not taken.
_GIVEN_ID = re.compile(rb"(?!.*np[stu]?_)[A-Za-z0-9_.:=-]{1,128}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_CROSS_ORIGIN = [(b"access-control-expose-headers", b"retry-after, x-request-id")]
_PREFLIGHT = [
    (b"access-control-allow-methods", b"GET, POST"),
    (b"access-control-allow-headers", b"authorization, content-type, x-request-id, x-user-token"),
    (b"access-control-max-age", b"7200"),
]
# An id is no secret, so it is not worth a system call.
_random_bits = Random().getrandbits

logger = logging.getLogger("nextpick.requests")


class Edge(Litestar):
    service: Service
    _second = _lines_this_second = 0

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await super().__call__(scope, receive, send)
            return
        exchange = self._begin(scope)

        async def reply(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *await self._end(exchange, scope, message["status"])]
            await send(message)

        token = request_id.set(exchange.id)
        try:
            direct = self._direct.get((scope["method"], scope["path"]))
            if not (direct and is_usual_host(exchange.headers.get(b"host", b""))):
                await super().__call__(scope, receive, reply)
            elif body := await direct.body(scope, receive, reply):
                await direct.send(scope, send, await self._end(exchange, scope, direct.handler.status_code), body)
        finally:
            request_id.reset(token)
            if exchange.held_bytes:
                exchange.hold(0)

    @cached_property
    def _direct(self) -> dict[tuple[str, str], DirectRoute]:
        return direct_routes(self)

    def _begin(self, scope: Any) -> Exchange:
        # Routed before percent-decoding, so that "%2F" in an id is never taken for a separator.
        scope["path"] = scope["raw_path"].partition(b"?")[0].decode("latin-1")
        headers = dict(scope["headers"])
        if b"x-forwarded-for" in headers:
            headers[b"x-forwarded-for"] = b",".join(v for name, v in scope["headers"] if name == b"x-forwarded-for")
        given = headers.get(b"x-request-id")
        id = given.decode() if given and _GIVEN_ID.fullmatch(given) else f"{_random_bits(64):016x}"
        exchange = Exchange(self.service, id, (scope.get("client") or ("",))[0], headers)
        scope.setdefault("state", {})["exchange"] = exchange
        return exchange

    async def _end(self, exchange: Exchange, scope: Any, status: int) -> Headers:
        """Gives the headers that the reply gains."""
        headers = [(b"x-request-id", exchange.id.encode())]
        if origin := exchange.headers.get(b"origin"):
            headers += await _cors_headers(exchange, origin, scope["method"], status)
        self._record(exchange, scope, status, time.perf_counter() - exchange.started)
        return headers

    def _record(self, exchange: Exchange, scope: Any, status: int, seconds: float) -> None:
        # The route's template and not its path, which may hold a user's id and has no bound on its values.
        route = scope.get("path_template") or "other"
        method = scope["method"] if scope["method"] in _METHODS else "other"
        if project := exchange.project or self.service.projects.get(DEFAULT_PROJECT):
            self.service.meters.request(project, method, route, status, seconds)
        is_problem = status >= 400 or seconds >= SLOW_SECONDS
        if self.service.operations.request_log == "all" or (is_problem and self._has_room()):
            fields = {
                "method": method,
                "route": route,
                "status": status,
                "ms": round(seconds * 1000, 2),
                "project": exchange.project and exchange.project.name,
                "caller": exchange.grant and exchange.grant.id,
            }
            logger.info("%s %s %d", method, route, status, extra={"fields": fields})

    def _has_room(self) -> bool:
        """Anyone can cause a refusal, and must not be able to fill the disk that way."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._lines_this_second = second, 0
        self._lines_this_second += 1
        if self._lines_this_second == PROBLEM_LINES_PER_SECOND + 1:
            logger.warning("More requests are refused or slow this second than are logged. /metrics counts them all.")
        return self._lines_this_second <= PROBLEM_LINES_PER_SECOND


async def _cors_headers(exchange: Exchange, origin: bytes, method: str, status: int) -> Headers:
    vary, is_preflight = (b"vary", b"origin"), method == "OPTIONS"
    if exchange.grant:
        # The gate has checked a public key's origin. No other key belongs in a page.
        allowed = exchange.grant.role == "public"
    else:
        # A preflight carries no key. And a page has to read a refusal, to know that its token has expired.
        allowed = (is_preflight or status >= 400) and await _any_key_lists(exchange, origin.decode("latin-1"))
    if allowed:
        return [vary, (b"access-control-allow-origin", origin), *(_PREFLIGHT if is_preflight else _CROSS_ORIGIN)]
    return [vary]


async def _any_key_lists(exchange: Exchange, origin: str) -> bool:
    keys = exchange.service.gate.keys
    try:
        return await from_control(keys.database, lambda: keys.any_lists(origin))
    except Unavailable:
        return False
