"""Every error leaves as an RFC 9457 problem document."""

import logging
from http import HTTPStatus

from litestar import Response
from litestar.exceptions import HTTPException, ValidationException
from msgspec import Struct

from nextpick.api.http.access import HttpRequest
from nextpick.api.http.exchange import exchange_of
from nextpick.api.http.overload import Overloaded
from nextpick.control.refusals import Forbidden, RateLimited, Unauthenticated
from nextpick.core.errors import Conflict, InvalidInput, NewerFormat, NextpickError, NotFound, TooLarge, Unavailable

MEDIA_TYPE = "application/problem+json"

# A subclass comes before its parent.
_STATUSES = {
    Unauthenticated: 401,
    Forbidden: 403,
    RateLimited: 429,
    TooLarge: 413,
    InvalidInput: 422,
    NotFound: 404,
    Conflict: 409,
    Unavailable: 503,
    NewerFormat: 503,
}
_ROUTING_DETAILS = {
    404: "There is no such route. /docs lists them.",
    405: "This route does not take that method. The Allow header lists those that it takes.",
}
# A message may quote the input, which can be megabytes long.
_DETAIL_LENGTH = 2000

logger = logging.getLogger(__name__)


class Problem(Struct):
    """`detail` gives the place, the cause and the cure. `request_id` finds the request in the server's log."""

    type: str
    title: str
    status: int
    detail: str
    request_id: str


def problem_response(request: HttpRequest, error: Exception) -> Response[Problem]:
    headers: dict[str, str] = {}
    if isinstance(error, ValidationException):
        status, detail = 422, _bad_parameters(error)
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, _ROUTING_DETAILS.get(error.status_code, error.detail)
        headers = error.headers or {}
    elif isinstance(error, NextpickError):
        status, detail = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 400), str(error)
    else:
        status, detail = 500, "This is a fault in nextpick. The server's log says where."
    if status == 401:
        headers = {"WWW-Authenticate": "Bearer"}
    if isinstance(error, RateLimited):
        headers = {"Retry-After": str(error.retry_after)}
    if status == 503:
        headers = {"Retry-After": "1"}
    # The route's template and not its path, which may hold a user's id.
    route = request.scope.get("path_template")
    # A planned stop is no error to alert anyone about, and a line for each request shed would add to the overload.
    is_planned = isinstance(error, Overloaded) or (route == "/health" and exchange_of(request).service.is_draining())
    if status >= 500 and not is_planned:
        logger.error("%s %s failed: %s", request.method, route, detail, exc_info=error if status == 500 else None)
    problem = Problem(
        "about:blank", HTTPStatus(status).phrase, status, detail[:_DETAIL_LENGTH], exchange_of(request).id
    )
    return Response(problem, status_code=status, media_type=MEDIA_TYPE, headers=headers)


def _bad_parameters(error: ValidationException) -> str:
    """Litestar's own message names only the URL. The causes are in `extra`."""
    faults = error.extra if isinstance(error.extra, list) else []
    return " ".join(f'Parameter "{fault.get("key")}": {fault["message"]}.' for fault in faults) or error.detail
