"""What a site needs to use a public key: user tokens, the merge at login, and the tracker."""

import time
from functools import cache
from importlib.resources import files
from typing import Annotated

import msgspec
from litestar import Response, Router, get, post

from nextpick.api.http.access import HttpRequest, require_user
from nextpick.api.http.bodies import SMALL_BODY, decode, read_body
from nextpick.api.http.exchange import exchange_of
from nextpick.api.http.openapi import Body
from nextpick.api.http.reading import from_control
from nextpick.api.http.writing import in_writer_thread
from nextpick.control.documents import merge_guest
from nextpick.control.gate import GUEST_ID
from nextpick.control.refusals import Forbidden
from nextpick.core.errors import InvalidInput
from nextpick.core.intake import Id

NO_STORE = {"Cache-Control": "no-store", "Pragma": "no-cache"}


class UserTokenRequest(msgspec.Struct, forbid_unknown_fields=True):
    user: Id
    ttl: Annotated[int, msgspec.Meta(ge=1, le=86_400, description="The seconds that it lasts")] = 3600


class UserToken(msgspec.Struct):
    token: str
    expires_in: int


class MergeRequest(msgspec.Struct, forbid_unknown_fields=True):
    guest: Id
    user: Id


class Merged(msgspec.Struct):
    """`merged` is false if this was done before."""

    merged: bool


_token_decoder, _merge_decoder = msgspec.json.Decoder(UserTokenRequest), msgspec.json.Decoder(MergeRequest)


@post(
    "/v1/user-tokens",
    summary="Let a browser act as one user",
    status_code=200,
    needs="data",
    takes=Body(UserTokenRequest, {"user": "ann", "ttl": 3600}),
    response_headers=NO_STORE,
)
async def user_token(request: HttpRequest) -> UserToken:
    """The browser sends it as `X-User-Token`, beside a public key. Revoking the key that asked for it ends it early."""
    asked, now = decode(await read_body(request, SMALL_BODY), _token_decoder, "Request"), time.time()
    gate, user = exchange_of(request).service.gate, str(asked.user)
    token = await from_control(gate.keys.database, lambda: gate.user_token(request.user, user, now + asked.ttl, now))
    return UserToken(token, asked.ttl)


@post(
    "/v1/merge",
    summary="Merge a guest's history into an account",
    status_code=200,
    needs="track",
    takes=Body(MergeRequest, {"guest": "guest:8c1f0e6a52d94b7f9a3e5d20c4b6a718", "user": "ann"}),
)
async def merge(request: HttpRequest) -> Merged:
    """Call it at login. A public key needs the user's token. Sending it again changes nothing."""
    asked = decode(await read_body(request, SMALL_BODY), _merge_decoder, "Request")
    project, guest, user = request.auth.project, str(asked.guest), str(asked.user)
    if GUEST_ID.fullmatch(user):
        raise InvalidInput('"user" is a guest\'s id. Give the id of the account that they have logged in to.')
    require_user(request, user)
    # Otherwise a caller could copy any account's history into one of its own.
    if "data" not in request.auth.permissions and not GUEST_ID.fullmatch(guest):
        raise Forbidden('Only a server key can merge an id that is not "guest:" and 32 hex digits.')
    return Merged(await in_writer_thread(lambda: merge_guest(project, guest, user, time.time())))


@get("/tracker.js", needs=None, include_in_schema=False)
async def tracker() -> Response[bytes]:
    headers = {
        "Cache-Control": "public, max-age=3600",
        "Cross-Origin-Resource-Policy": "cross-origin",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(_tracker(), media_type="text/javascript", headers=headers)


@cache
def _tracker() -> bytes:
    return files(__package__).joinpath("tracker.js").read_bytes()


router = Router("/", route_handlers=[user_token, merge, tracker], tags=["Browsers"])
