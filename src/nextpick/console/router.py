"""Lets a request in, or not, and hands it to its page."""

import asyncio
from collections.abc import Callable
from contextvars import copy_context
from typing import Any, TypeVar
from urllib.parse import parse_qs

from litestar import Response, Router, route

from nextpick.api.http.access import HttpRequest
from nextpick.api.http.bodies import SMALL_BODY, read_body
from nextpick.api.http.exchange import exchange_of
from nextpick.api.http.jobs import receive_upload
from nextpick.api.http.overload import Threads
from nextpick.api.http.problems import problem_response
from nextpick.console.cookies import Cookies
from nextpick.console.pages import (
    access,
    applying,
    browsing,
    entry,
    experiments,
    feeds,
    imports,
    models,
    overview,
    playground,
    scenarios,
)
from nextpick.console.rendering import ASSETS, respond, respond_with_asset, respond_with_failure
from nextpick.console.routes import Route
from nextpick.console.visit import ROOT, Host, Redirect, Visit
from nextpick.console.wording import LANGUAGES, Wording, preferred_language
from nextpick.control.database import ControlDatabase
from nextpick.control.jobs import Jobs
from nextpick.control.refusals import Forbidden, Unauthenticated
from nextpick.control.sign_in import SignIn
from nextpick.core.errors import NotFound, TooLarge
from nextpick.core.times import YEAR

Result = TypeVar("Result")

FORM_BYTES, FORM_FIELDS = 8 * 2**20, 1000
_PARTS = (entry, overview, imports, browsing, playground, scenarios, models, experiments, feeds, access, applying)
ROUTES = {place: found for part in _PARTS for place, found in part.routes.items()}

# Few, since each takes turns at the interpreter with the event loop. Strangers cannot hold up the operator's.
_operators, _strangers = Threads("console", 4), Threads("console-public", 1)


def console_router(database: ControlDatabase, host: Host) -> Router:
    sign_in, jobs = SignIn(database), Jobs(database)

    @route(["/", "/{rest:path}"], http_method=["GET", "POST"], needs=None)
    async def console(request: HttpRequest) -> Response[Any]:
        path, exchange = request.scope["raw_path"].partition(b"?")[0].decode("latin-1"), exchange_of(request)
        path = path.removeprefix(ROOT).rstrip("/")
        if path.startswith("/static/") and (name := path.removeprefix("/static/")) in ASSETS:
            return respond_with_asset(name)
        secure = "https" in (request.scope["scheme"], exchange.header(b"x-forwarded-proto"))
        cookies = Cookies(request.cookies, sign_in.name, secure=secure)
        query = parse_qs(request.scope["query_string"][:SMALL_BODY].decode(errors="replace"))
        wording = Wording(_language(request, cookies, query))
        visit = Visit(exchange, host, sign_in, jobs, wording, request.method == "GET", path, query)
        try:
            return await _answer(request, visit, cookies)
        except Exception as error:  # noqa: BLE001 (logged and worded as the API's failures are)
            problem = problem_response(request, error)
            status, message = problem.content.status, visit.say.message(problem.content.detail)
            response = await _off_loop(visit, lambda: respond_with_failure(visit, cookies, status, message))
            if wait := problem.headers.get("Retry-After"):
                response.headers["Retry-After"] = wait
            return response

    return Router(ROOT, route_handlers=[console])


async def _answer(request: HttpRequest, visit: Visit, cookies: Cookies) -> Response[Any]:
    found = ROUTES.get((request.method, visit.path))
    session = cookies.get("session")
    if bool(session) and await _in(_operators, lambda: visit.sign_in.is_session(session, visit.now)):
        visit.session = session
    else:
        visit.charge("page", every=0.2, burst=100)
        if not (found and found.public):
            if request.method == "POST" or visit.exchange.header(b"x-console"):
                raise Unauthenticated(visit.say("You are signed out. Sign in again in another tab, and then retry."))
            return respond(visit, cookies, Redirect(visit.url("/login", project=None, next=visit.again())))
    if found is None:
        raise NotFound(visit.say("There is no such page."))
    if request.method == "POST":
        await _receive(request, visit, cookies, found)
    return await _off_loop(visit, lambda: respond(visit, cookies, found.handler(visit)))


async def _receive(request: HttpRequest, visit: Visit, cookies: Cookies, found: Route) -> None:
    if not found.upload:
        body = await read_body(request, SMALL_BODY * 2 if found.public else FORM_BYTES)
        visit.form = await _off_loop(visit, lambda: _parsed(body))
    token = visit.exchange.header(b"x-form-token") or visit.form.get("token", [""])[-1]
    is_foreign = visit.exchange.header(b"sec-fetch-site") not in (None, "same-origin")
    if is_foreign or not cookies.vouch_for(token, visit.session):
        raise Forbidden(visit.say("This form is out of date, or came from another site. Reload the page."))
    if found.upload:
        project = await _off_loop(visit, lambda: visit.project)
        visit.form = {"upload": [await receive_upload(request, project, visit.text("name"))]}


def _parsed(body: bytes) -> dict[str, list[str]]:
    try:
        return parse_qs(body.decode(errors="replace"), keep_blank_values=True, max_num_fields=FORM_FIELDS)
    except ValueError:
        raise TooLarge(f"A form may have {FORM_FIELDS:,} fields.") from None


def _language(request: HttpRequest, cookies: Cookies, query: dict[str, list[str]]) -> str:
    if (asked := query.get("lang", [""])[-1]) in LANGUAGES:
        cookies.set("language", asked, YEAR)
    chosen = cookies.get("language")
    return chosen if chosen in LANGUAGES else preferred_language(request.headers.get("accept-language", ""))


async def _off_loop(visit: Visit, work: Callable[[], Result]) -> Result:
    return await _in(_operators if visit.session else _strangers, work)


async def _in(threads: Threads, work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, work)
