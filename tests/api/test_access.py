"""Walks every route that the application has, so one added later is covered, and is closed until it is listed here."""

import json
import logging
import re
import time

import pytest
from litestar import Router, get
from litestar.testing import TestClient

from nextpick.api.app import create_app
from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.control.apps import Apps, Terms
from nextpick.control.gate import Gate
from nextpick.core.records import Edit, Event

# Who may use what, stated apart from the routes' own `needs=`. The first match holds. The rest is for admin keys.
NEEDS = {
    r"GET /(health|tracker\.js|openapi\.json|docs.*|)|HEAD /health|POST /v1/token": "nothing",
    r"POST /v1/(events|merge)": "track",
    r"POST /v1/(recommend|recommend/offline|search)|GET /v1/(search|matches)": "recommend",
    r"GET /v1/scenarios.*|POST /v1/scenarios/x/preview|\w+ /v1/why": "query",
    r"\w+ /v1/(items|users|readers|user-tokens|user-data|lists|sources|posts)(/.*)?": "data",
    r"GET /metrics": "monitor",
    r"GET /api/health/.*": "nothing",
    r"(POST|PUT) /api/feedback": "track",
    r"\w+ /api/(recommend|session|popular|latest|non-personalized|collaborative-filtering|item-to-item).*": "recommend",
    r"GET /api/item/x/neighbors.*": "recommend",
    r"\w+ /api/(items?|users?|user-to-user|feedback)(/.*)?": "data",
}
SCOPES = ("track", "recommend", "query", "data", "monitor")
HOLDS = {"public": {"track", "recommend"}, "server": set(SCOPES), "admin": {*SCOPES, "admin"}}


def routes(app, value="x"):
    for route in app.routes:
        url = re.sub(r"\{\w+:\w+\}", value, re.sub(r"\{\w+:int\}", "0", route.path))
        for method, (handler, _) in route.route_handler_map.items():
            if method != "OPTIONS":
                yield method, url, handler


def needs(method, url):
    return next((need for pattern, need in NEEDS.items() if re.fullmatch(pattern, f"{method} {url}")), "admin")


def guarded(app):
    found = [(method, url) for method, url, _ in routes(app) if needs(method, url) != "nothing"]
    assert {needs(*route) for route in found} == {*SCOPES, "admin"}
    return found


def token_for(keys, name, scopes, now=None):
    gate = Gate(keys.database)
    app = gate.apps.create("default", Terms(name=name, scopes=scopes), 1.0)
    return {"Authorization": f"Bearer {gate.access_token(app.key, app.secret, (), '', now or time.time())[0]}"}


def test_every_route_lets_in_just_the_roles_and_scopes_that_it_should(api, keys, bearer):
    callers = [(role, bearer(role), held) for role, held in HOLDS.items()]
    callers += [(f"a token for {scope}", token_for(keys, scope, (scope,)), {scope}) for scope in SCOPES]
    wrong = []
    for method, url in guarded(api.app):
        for name, headers, held in callers:
            status = api.request(method, url, headers=headers).status_code
            allowed = needs(method, url) in held and not (name == "public" and url.startswith("/api/"))
            if status == 401 or status >= 500 or (status != 403) != allowed:
                wrong.append((method, url, name, status))
    assert wrong == []


def test_every_route_turns_strangers_away(api, keys, bearer, refusal):
    revoked = bearer("admin")
    keys.revoke("default", revoked["Authorization"].split()[1], 2.0)
    user_token = api.post("/v1/user-tokens", json={"user": "x"}).json()["token"]
    strangers = [{}, revoked, bearer("admin", "not-here"), token_for(keys, "expired", SCOPES, now=1.0)]
    strangers += [{"Authorization": value} for value in ("Bearer wrong", "Basic YTpi", f"Bearer {user_token}")]
    del api.headers["Authorization"]
    for method, url in guarded(api.app):
        for stranger in strangers:
            reply = api.request(method, url, headers=stranger)
            refusal(reply, 401)
            assert reply.headers["www-authenticate"] == "Bearer"
    assert api.get("/health").status_code == 200


def test_no_route_that_takes_a_public_key_lets_it_name_an_account(api, bearer, browser_of, refusal):
    asked = 0
    for method, url, handler in routes(api.app):
        if needs(method, url) in HOLDS["public"] and not url.startswith("/api/"):
            example = handler.opt["takes"].example if method == "POST" else {"q": "a"} if "search" in url else {}
            naming_ann = (example[0] if isinstance(example, list) else example) | {"user": "ann"}
            sent = {"json" if method == "POST" else "params": naming_ann}
            for headers in (bearer("public"), browser_of("bob")):
                assert "X-User-Token" in refusal(api.request(method, url, headers=headers, **sent), 403)
            assert api.request(method, url, headers=browser_of("ann"), **sent).status_code not in (401, 403)
            asked += 1
    assert asked >= 6


def test_another_projects_admin_key_reads_and_changes_nothing_here(root, project, keys, bearer):
    mark = "only-in-default"
    fields = {"title": f"gala apples {mark}"}
    records = [Edit("item", "x", fields, 1.0), Edit("user", "x", fields, 1.0), Event("e", "view", "x", "x", 1.0, 1.0)]
    project.log.append(records)
    keys.create("default", "server", mark, 1.0)
    apps = Apps(keys.database)
    app = apps.create("default", Terms(name="x", description=mark), 1.0, approved=False)
    own, stranger = bearer("admin"), bearer("admin", "other")
    create_project(root, "shop", "other")

    def state():
        scenarios = client.get("/v1/scenarios", headers=own).json()
        return project.log.read(0, 100), keys.list("default"), apps.list("default"), scenarios

    with project_in(root, name="other") as other:
        client = TestClient(create_app({"default": project, "other": other}, keys))
        client.put("/v1/scenarios/x", json={"description": mark}, headers=own).raise_for_status()
        before, leaks_to_owner = state(), 0
        for value in ("x", app.key, keys.list("default")[0].id):
            for method, url, handler in routes(client.app, value):
                body = handler.opt.get("takes")
                # An example that holds an address would have the server fetch it.
                example = body.example if body and "://" not in json.dumps(body.example) else None
                reply = client.request(method, url, json=example, headers=stranger)
                assert (reply.status_code < 500, mark in reply.text) == (True, False), (method, url)
                leaks_to_owner += method == "GET" and mark in client.get(url, headers=own).text
        assert state() == before
        assert leaks_to_owner >= 5


def test_a_route_cannot_replace_the_guard_unnoticed(project, keys, monkeypatch):
    @get(before_request=lambda request: None)
    async def unguarded() -> None: ...

    monkeypatch.setattr("nextpick.api.http.health.router", Router("/new", route_handlers=[unguarded]))
    with pytest.raises(TypeError, match="/new would take no key"):
        create_app({"default": project}, keys)


def test_a_revoked_key_fails_its_next_request(api, keys, refusal):
    assert api.post("/v1/events", json=[]).status_code == 200
    keys.revoke("default", keys.list("default")[0].id, 2.0)
    assert "revoked" in refusal(api.post("/v1/events", json=[]), 401)


def test_an_admin_creates_changes_and_revokes_a_key(api, bearer, refusal):
    api.headers.update(bearer("admin"))
    made = api.post("/v1/keys", json={"role": "public", "origins": ["HTTPS://Shop.example/"]}).json()
    page = {"Authorization": f"Bearer {made['key']}", "Origin": "https://shop.example"}
    assert api.post("/v1/events", json=[], headers=page).status_code == 200
    assert made["key"] not in api.get("/v1/keys").text
    api.patch(f"/v1/keys/{made['id']}", json={"origins": []})
    refusal(api.post("/v1/events", json=[], headers=page), 403)
    api.delete(f"/v1/keys/{made['id']}")
    refusal(api.post("/v1/events", json=[], headers=page), 401)
    assert "public" in refusal(api.post("/v1/keys", json={"role": "server", "origins": ["https://a.example"]}), 422)


@pytest.mark.parametrize("header", [b"Bearer \xff", b"Bearer npt_\xff_\xb2_a_b_c", b"Bearer npt_____", b"Bearer"])
def test_a_mangled_key_is_only_unknown(api, refusal, header):
    refusal(api.post("/v1/events", headers={"Authorization": header}), 401)


def test_a_fault_is_logged_without_the_key_and_not_shown_to_the_caller(api, project, refusal, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(project.log, "append", lambda records: 1 / 0)
    assert "division" not in refusal(api.post("/v1/events", json=[]), 500)
    assert "ZeroDivisionError" in caplog.text
    assert api.headers["Authorization"].rpartition("_")[2] not in caplog.text
