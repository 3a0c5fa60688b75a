"""/v1/token: the client credentials grant of OAuth 2 (RFC 6749, section 4.4)."""

import time
from base64 import b64decode
from typing import Literal
from urllib.parse import parse_qsl, unquote_plus

from litestar import Response, Router, post
from msgspec import Struct

from nextpick.api.http.access import HttpRequest
from nextpick.api.http.bodies import SMALL_BODY, read_body
from nextpick.api.http.browsers import NO_STORE
from nextpick.api.http.exchange import exchange_of
from nextpick.api.http.openapi import Body
from nextpick.api.http.reading import from_control
from nextpick.control.refusals import Forbidden, RateLimited, Unauthenticated
from nextpick.core.errors import InvalidInput

_FORM = "application/x-www-form-urlencoded"


class TokenRequest(Struct):
    """Send the app's key and secret either here or as HTTP Basic. `scope` is a list with spaces between."""

    grant_type: Literal["client_credentials"]
    client_id: str = ""
    client_secret: str = ""
    scope: str = ""


class Token(Struct):
    access_token: str
    token_type: str
    expires_in: int
    scope: str


class TokenError(Struct):
    error: str
    error_description: str


class _Refused(Exception):
    """Takes the status, the code and the description, which may hold only ASCII with no quote or backslash."""


@post(
    summary="Trade an app's key and secret for a token",
    status_code=200,
    needs=None,
    takes=Body(TokenRequest, {"grant_type": "client_credentials", "client_id": "", "client_secret": ""}, _FORM),
    errors=(TokenError, {"400": "The request is wrong", "401": "The key or secret is wrong", "429": "Too many tries"}),
)
async def token(request: HttpRequest) -> Response[Token]:
    """OAuth 2 client credentials. Errors are in that standard's form, and are not problem documents."""
    headers = dict(NO_STORE)
    try:
        body, control = await read_body(request, SMALL_BODY), exchange_of(request).service.gate.keys.database
        return Response(await from_control(control, lambda: _token(request, body)), headers=headers)
    except _Refused as refusal:
        status, code, description = refusal.args
    except Unauthenticated as refusal:
        status, code, description = 401, "invalid_client", str(refusal)
        headers["WWW-Authenticate"] = 'Basic realm="nextpick"'
    except RateLimited as refusal:
        status, code, description = 429, "temporarily_unavailable", str(refusal)
        headers["Retry-After"] = str(refusal.retry_after)
    return Response(TokenError(code, description), status_code=status, headers=headers)  # type: ignore[arg-type]


def _token(request: HttpRequest, body: bytes) -> Token:
    exchange, form = exchange_of(request), _form(body)
    if "grant_type" not in form:
        raise _Refused(400, "invalid_request", f"Send grant_type=client_credentials in the body, as {_FORM}.")
    if form["grant_type"] != "client_credentials":
        raise _Refused(400, "unsupported_grant_type", "The only grant_type is client_credentials.")
    key, secret = _credentials(exchange.header(b"authorization") or "", form)
    service, scopes, now = exchange.service, form.get("scope", "").split(), time.time()
    if app := service.gate.apps.with_secrets(key, now)[0]:
        exchange.project = service.projects.get(app.project)
    try:
        token, app = service.gate.access_token(key, secret, scopes, exchange.address() or exchange.peer, now)
    except Forbidden as refusal:
        raise _Refused(400, "unauthorized_client", str(refusal)) from None
    except InvalidInput as refusal:
        raise _Refused(400, "invalid_scope", str(refusal)) from None
    return Token(token, "Bearer", app.token_ttl, " ".join(dict.fromkeys(scopes or app.scopes)))


def _form(body: bytes) -> dict[str, str]:
    pairs = parse_qsl(body.decode("latin-1"))
    if len(form := dict(pairs)) < len(pairs):
        raise _Refused(400, "invalid_request", "A parameter is given twice.")
    return form


def _credentials(authorization: str, form: dict[str, str]) -> tuple[str, str]:
    scheme, _, encoded = authorization.partition(" ")
    if scheme.lower() != "basic":
        if not {"client_id", "client_secret"} <= form.keys():
            raise Unauthenticated("Send the app's key and secret as HTTP Basic, or as client_id and client_secret.")
        return form["client_id"], form["client_secret"]
    try:
        key, _, secret = map(unquote_plus, b64decode(encoded).decode().partition(":"))
    except ValueError:
        raise Unauthenticated("The Basic header must hold key:secret in Base64.") from None
    if form.get("client_id", key) != key or form.get("client_secret", secret) != secret:
        raise _Refused(400, "invalid_request", "The Basic header and the body name different clients. Send one.")
    return key, secret


router = Router("/v1/token", route_handlers=[token], tags=["Apps"])
