"""Who is calling, and whether they may.

A route names the permission that it takes as `needs=`, or `needs=None` if it takes no key.
`key_header=` names another header that may hold the key; such a route takes no public key.
One that says nothing is for admin keys only. One that names a user, and takes public keys, calls `require_user`.
"""

import asyncio
import time
from typing import NamedTuple, TypeAlias

from litestar import Litestar, Request
from litestar.datastructures import State
from litestar.handlers import BaseRouteHandler, HTTPRouteHandler
from litestar.routes import HTTPRoute

from nextpick.api.http.exchange import Service, exchange_of
from nextpick.api.http.reading import from_control
from nextpick.control.gate import Browser, Grant
from nextpick.control.project import Project
from nextpick.control.refusals import Forbidden, RateLimited, Unauthenticated
from nextpick.control.roles import Permission
from nextpick.core.errors import Unavailable

# A page's first moments bring a few lists and their impressions, so a visitor may get this far ahead of their rate.
VISITOR_BURST_SECONDS = 10
OPENING_WAIT = 3.0

_USER_TOKEN = "that user's token in `X-User-Token`, which your server gets from POST /v1/user-tokens"


class Caller(NamedTuple):
    project: Project
    permissions: frozenset[Permission]


HttpRequest: TypeAlias = Request[Grant, Caller, State]


def needed_by(handler: BaseRouteHandler) -> Permission | None:
    needed: Permission | None = handler.opt.get("needs", "administer")
    return needed


def require_user(request: HttpRequest, user: str | int | None) -> None:
    """Refuses a caller that may not read or act as this user. None is nobody, whom anyone may be."""
    if user is None or request.user.is_signed_in_as(str(user)):
        return
    if not request.user.may_act_as(str(user)):
        raise Forbidden(
            f"A public key can name an account only with {_USER_TOKEN}. "
            'A guest needs none, and their id is "guest:" and 32 random hex digits.'
        )
    if not _takes_guests(request.auth.project):
        raise Forbidden(f"This project takes no guests, so a public key can name a user only with {_USER_TOKEN}.")


def charge_visitor(request: HttpRequest, count: int) -> None:
    """All visitors share a public key, so each address has a limit of its own, far below the key's."""
    exchange, rate = exchange_of(request), request.auth.project.settings.access.visitor_rate
    if not (rate and count > 0 and (address := exchange.address())):
        return
    name, buckets = f"visitor {request.user.project} {address}", exchange.service.gate.addresses
    if wait := buckets.take(name, rate, rate * VISITOR_BURST_SECONDS, time.time(), count):
        raise RateLimited(
            f"One address may send {rate:,} requests or events a second with a public key (access.visitor_rate). "
            "If it is a proxy's, list it in operations.trusted_proxies.",
            wait,
        )


async def key_guard(request: HttpRequest) -> None:
    """Runs before the body is read. Leaves the project in `request.auth`, and the caller in `request.user`."""
    if request.method == "OPTIONS" or (needed := needed_by(request.route_handler)) is None:
        return
    exchange = exchange_of(request)
    service, gate, now = exchange.service, exchange.service.gate, time.time()
    scheme, _, secret = (exchange.header(b"authorization") or "").partition(" ")
    own_header = request.route_handler.opt.get("key_header")
    if own_header and (sent := exchange.header(own_header.lower().encode())):
        secret = sent
    elif scheme.lower() != "bearer":
        form = f"{own_header}:" if own_header else "Authorization: Bearer"
        raise Unauthenticated(f"Send a key as `{form} KEY`. `nextpick keys create --role server` makes one.")
    browser = Browser(exchange.header(b"origin"), exchange.header(b"x-user-token"))
    grant, rate = await from_control(gate.keys.database, gate.identify, secret.strip(), now, browser)
    exchange.grant = request.scope["user"] = grant
    exchange.project = project = service.projects.get(grant.project) or await _once_open(service, grant.project)
    request.scope["auth"] = Caller(project, grant.permissions)
    if grant.role == "public":
        # First, so that one address's flood does not use up what all the visitors share.
        charge_visitor(request, 1)
        if own_header:
            raise Forbidden("A public key works only under /v1. Call this route from your server, with a server key.")
        if needed in grant.permissions and grant.user is None and not _takes_guests(project):
            raise Forbidden(f"This project takes no guests, so a public key needs a user, and {_USER_TOKEN}.")
    gate.allow(grant, rate, needed, now)


def check_guarded(app: Litestar) -> None:
    """The guard is a `before_request` hook, since Litestar copies the handler for each call of one of its guards.

    A route's own hook would take its place, and a mounted application has none.
    """
    for route in app.routes:
        for handler in route.route_handlers if isinstance(route, HTTPRoute) else [route.route_handler]:
            is_guarded = isinstance(handler, HTTPRouteHandler) and handler.resolve_before_request() is key_guard
            if needed_by(handler) is not None and not is_guarded:
                raise TypeError(f"{route.path} would take no key. Drop its own `before_request`, or set `needs=None`.")


def _takes_guests(project: Project) -> bool:
    guests = project.settings.access.guests
    return project.settings.preset != "people" if guests is None else guests


async def _once_open(service: Service, name: str) -> Project:
    deadline = time.monotonic() + OPENING_WAIT
    while (project := service.projects.get(name)) is None:
        if not service.is_opening(name):
            raise Unauthenticated("This key's project is not on this server.")
        if time.monotonic() > deadline:
            raise Unavailable(f'The project "{name}" is not open yet. If that lasts, the server\'s log says why.')
        await asyncio.sleep(0.02)
    return project
