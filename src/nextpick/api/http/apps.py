"""/v1/apps, for admin keys. Each acts on its own project alone."""

import time
from typing import Annotated, Literal

import msgspec
from litestar import Router, delete, get, patch, post
from litestar.params import FromPath

from nextpick.api.http.access import HttpRequest
from nextpick.api.http.bodies import SMALL_BODY, decode, read_body
from nextpick.api.http.browsers import NO_STORE
from nextpick.api.http.exchange import exchange_of
from nextpick.api.http.openapi import Body
from nextpick.api.http.writing import in_writer_thread
from nextpick.control.apps import LONGEST_TTL, App, Apps, Credentials, Terms
from nextpick.control.keys import Rate
from nextpick.control.roles import Scope


class NewApp(Terms, frozen=True, kw_only=True):
    """One that has only applied gets no token until it is approved."""

    state: Literal["active", "applied"] = "active"


class AppChange(msgspec.Struct, forbid_unknown_fields=True):
    description: str | None = None
    token_ttl: int | None = None
    scopes: tuple[Scope, ...] | None = None
    rate: Rate | None = None


class Rotation(msgspec.Struct, forbid_unknown_fields=True):
    """The old secret, and the tokens bought with it, last for `grace` more seconds."""

    grace: Annotated[int, msgspec.Meta(ge=0, le=LONGEST_TTL)] = 0


class AppList(msgspec.Struct):
    apps: list[App]


_new, _change, _rotation = msgspec.json.Decoder(NewApp), msgspec.json.Decoder(AppChange), msgspec.json.Decoder(Rotation)


@get(summary="List apps", sync_to_thread=True)
def list_apps(request: HttpRequest) -> AppList:
    return AppList(_apps(request).list(request.user.project))


@post(summary="Register an app", status_code=200, takes=Body(NewApp, {"name": "Reader"}), response_headers=NO_STORE)
async def create_app(request: HttpRequest) -> Credentials:
    asked, project = decode(await read_body(request, SMALL_BODY), _new, "App"), request.user.project
    approved = asked.state == "active"
    return await in_writer_thread(lambda: _apps(request).create(project, asked, time.time(), approved=approved))


@patch("/{key:str}", summary="Change an app", takes=Body(AppChange, {"rate": 500}))
async def change_app(request: HttpRequest, key: FromPath[str]) -> App:
    """A scope that is taken away leaves the app's tokens at once."""
    changes = msgspec.structs.asdict(decode(await read_body(request, SMALL_BODY), _change, "App"))
    return await in_writer_thread(lambda: _apps(request).change(request.user.project, key, **changes))


@post("/{key:str}/approve", summary="Approve an app that has applied", status_code=200)
async def approve_app(request: HttpRequest, key: FromPath[str]) -> App:
    return await in_writer_thread(lambda: _apps(request).approve(request.user.project, key))


@post(
    "/{key:str}/rotate",
    summary="Give an app a new secret",
    status_code=200,
    takes=Body(Rotation, {"grace": 0}),
    response_headers=NO_STORE,
)
async def rotate_app(request: HttpRequest, key: FromPath[str]) -> Credentials:
    grace = decode(await read_body(request, SMALL_BODY) or b"{}", _rotation, "Request").grace
    return await in_writer_thread(lambda: _apps(request).rotate(request.user.project, key, time.time(), grace))


@delete("/{key:str}", summary="Revoke an app")
async def revoke_app(request: HttpRequest, key: FromPath[str]) -> None:
    """Its secret and its tokens stop working at once, on every worker. This cannot be undone."""
    await in_writer_thread(lambda: _apps(request).revoke(request.user.project, key))


def _apps(request: HttpRequest) -> Apps:
    return exchange_of(request).service.gate.apps


_handlers = [list_apps, create_app, change_app, approve_app, rotate_app, revoke_app]
router = Router("/v1/apps", route_handlers=_handlers, tags=["Apps"])
