"""The OpenAPI description. Litestar describes paths and replies; this adds bodies, keys and errors."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec
from litestar import Litestar, Router
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.routes import HTTPRoute

from nextpick.api.http.access import needed_by
from nextpick.api.http.problems import MEDIA_TYPE, Problem
from nextpick.control.roles import roles_with

_INTRODUCTION = (
    "Send events, and ask what to show next. To try a route, make a key with "
    "`nextpick keys create --role server` and paste it under **Authorize**."
)
_KEY_ERRORS = {
    "401": "The key or token is missing, unknown, expired or revoked",
    "403": "The key's role, or the token's scope, does not allow this",
    "404": "The thing named does not exist",
    "422": "A value cannot be accepted, and nothing was stored",
    "429": "The rate limit is used up; `Retry-After` says for how many seconds",
    "503": "Storage cannot be used just now, or the server is overloaded; try again after `Retry-After` seconds",
}
_BODY_ERRORS = {"400": "The body is not JSON", "413": "The body is past a limit"}


class Body(NamedTuple):
    """What a route `takes=`. Routes decode their own bodies, to do it off the event loop and word the errors."""

    type: Any
    example: object
    media_type: str = "application/json"


def describe(routers: Sequence[Router]) -> dict[str, Any]:
    config = OpenAPIConfig("nextpick", version("nextpick"), description=_INTRODUCTION, use_handler_docstrings=True)
    app = Litestar(routers, openapi_config=config, logging_config=None)
    document: dict[str, Any] = app.openapi_schema.to_schema()
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for route in app.routes:
        if isinstance(route, HTTPRoute):
            for method, operation in document["paths"].get(route.path_format, {}).items():
                _complete(operation, route.route_handler_map[method.upper()][0], components["schemas"])
    return document


def _complete(operation: dict[str, Any], handler: HTTPRouteHandler, schemas: dict[str, Any]) -> None:
    def schema_of(kind: Any) -> Any:
        (schema,), named = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        schemas.update(named)
        return schema

    errors: dict[str, str] = {}
    if needed := needed_by(handler):
        operation["security"] = [{"key": []}]
        operation["description"] = f"{operation.get('description', '')}\n\nFor {roles_with(needed)} keys"
        operation["description"] += "." if needed == "administer" else f", and tokens with the scope `{needed}`."
        errors |= _KEY_ERRORS
    if body := handler.opt.get("takes"):
        content = {"schema": schema_of(body.type), "example": body.example}
        operation["requestBody"] = {"required": True, "content": {body.media_type: content}}
        errors |= _BODY_ERRORS
    for status, meaning in sorted(errors.items()):
        content = {"schema": schema_of(Problem)}
        operation["responses"][status] = {"description": meaning, "content": {MEDIA_TYPE: content}}
    # A route whose errors another standard defines names their type and statuses as `errors=`.
    kind, own = handler.opt.get("errors", (None, {}))
    for status, meaning in own.items():
        content = {"schema": schema_of(kind)}
        operation["responses"][status] = {"description": meaning, "content": {"application/json": content}}
