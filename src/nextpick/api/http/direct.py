"""Calls the busiest routes without Litestar's dispatch, which costs as much as a stored list does.

A route asks for it with `direct=True`. It takes only `request`, and returns a struct. It has the same guard, errors
and description as any other, and a request that is in any way unusual still reaches it through Litestar.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from litestar import Litestar, Request
from litestar.handlers import HTTPRouteHandler
from litestar.routes import HTTPRoute

from nextpick.api.http.access import HttpRequest, key_guard
from nextpick.api.http.extensions import SEND_WHOLE, Headers
from nextpick.api.http.overload import in_step
from nextpick.api.http.problems import problem_response

_JSON = b"content-type", b"application/json"
_encode = msgspec.json.Encoder().encode


class _BareRequest(Request[Any, Any, Any]):
    """It has only what is read from the scope. The rest takes longer to set up than a key takes to check."""

    def __init__(self, scope: Any, receive: Any) -> None:
        self.scope, self.receive = scope, receive


class DirectRoute(NamedTuple):
    app: Litestar
    handler: HTTPRouteHandler

    async def body(self, scope: Any, receive: Any, send: Any) -> bytes | None:
        """None if it has sent a refusal instead."""
        scope["route_handler"], scope["path_template"] = self.handler, scope["path"]
        request: HttpRequest = _BareRequest(scope, receive)
        try:
            await key_guard(request)
            return _encode(await self.handler.fn(request))
        except Exception as error:  # noqa: BLE001 (it leaves as a problem document)
            scope["app"] = scope["litestar_app"] = self.app
            request = Request(scope, receive, send)
            await problem_response(request, error).to_asgi_response(None, request)(scope, receive, send)
            return None

    async def send(self, scope: Any, send: Any, headers: Headers, body: bytes) -> None:
        status, headers = self.handler.status_code, [_JSON, (b"content-length", b"%d" % len(body)), *headers]
        await in_step()
        if not ((send_whole := scope.get(SEND_WHOLE)) and send_whole(scope, status, headers, body)):
            await send({"type": "http.response.start", "status": status, "headers": headers})
            await send({"type": "http.response.body", "body": body})


def direct_routes(app: Litestar) -> dict[tuple[str, str], DirectRoute]:
    """By method and path."""
    return {
        (method, route.path): DirectRoute(app, handler)
        for route in app.routes
        if isinstance(route, HTTPRoute)
        for method, (handler, _) in route.route_handler_map.items()
        if handler.opt.get("direct")
    }


@lru_cache(64)
def is_usual_host(host: bytes) -> bool:
    """Litestar judges the others."""
    return bool(re.fullmatch(rb"[A-Za-z0-9.-]+(:[0-9]{1,5})?", host))
