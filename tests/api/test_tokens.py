import json
import time

import pytest

GRANT = {"grant_type": "client_credentials"}


@pytest.fixture
def register(nextpick):
    return lambda *options: tuple(json.loads(nextpick("apps", "create", *options).stdout).values())


@pytest.fixture
def buy(api):
    del api.headers["Authorization"]

    def token(app, **form):
        reply = api.post("/v1/token", data=GRANT | form, auth=app)
        assert reply.status_code == 200, reply.text
        return {"Authorization": f"Bearer {reply.json()['access_token']}"}

    return token


def status(api, headers):
    return api.post("/v1/events", json=[], headers=headers).status_code


def error(reply):
    assert reply.headers["cache-control"] == "no-store"
    assert not set(reply.json()["error_description"]) & set('"\\')
    return reply.status_code, reply.json()["error"]


def test_a_token_tracks_and_recommends_for_any_user_until_it_expires(api, register, buy, refusal, monkeypatch):
    app = register("reader", "--token-ttl", 60)
    reply = api.post("/v1/token", data=GRANT | {"client_id": app[0], "client_secret": app[1]})
    assert reply.json() | {"access_token": ""} == {
        "access_token": "",
        "token_type": "Bearer",
        "expires_in": 60,
        "scope": "track recommend",
    }
    assert reply.headers["cache-control"] == "no-store"
    token = buy(app)
    assert api.post("/v1/events", json={"type": "view", "user": "ann", "item": "a"}, headers=token).json()["accepted"]
    assert api.post("/v1/recommend", json={"user": "ann"}, headers=token).json()["items"][0]["id"] == "a"
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60)
    assert "expired" in refusal(api.post("/v1/recommend", headers=token), 401)


def test_errors_are_those_of_the_standard(api, register, buy):
    key, secret = app = register("reader")
    for form, auth, expected in [
        ({}, app, (400, "invalid_request")),
        ({"grant_type": ["client_credentials"] * 2}, app, (400, "invalid_request")),
        (GRANT | {"client_id": "another"}, app, (400, "invalid_request")),
        ({"grant_type": "password"}, app, (400, "unsupported_grant_type")),
        (GRANT | {"scope": "track data"}, app, (400, "invalid_scope")),
        (GRANT, (key, "wrong"), (401, "invalid_client")),
        (GRANT, ("unknown", secret), (401, "invalid_client")),
        (GRANT, None, (401, "invalid_client")),
    ]:
        assert error(api.post("/v1/token", data=form, auth=auth)) == expected
    garbled = api.post("/v1/token", data=GRANT, headers={"Authorization": b"Basic \xff="})
    assert (error(garbled), garbled.headers["www-authenticate"][:5]) == ((401, "invalid_client"), "Basic")


def test_a_token_has_only_the_scopes_that_it_asked_for_and_its_app_still_has(api, register, buy, nextpick):
    app = register("reader")
    whole, narrow = buy(app), buy(app, scope="recommend")
    assert (status(api, whole), status(api, narrow)) == (200, 403)
    assert status(api, {"Authorization": narrow["Authorization"].replace("recommend", "track")}) == 401
    nextpick("apps", "change", "reader", "--scope", "recommend,data")
    assert (status(api, whole), api.get("/v1/items/a", headers=whole).status_code) == (403, 403)


def test_rotation_ends_the_old_secret_and_its_tokens_now_or_after_a_grace(api, register, buy, nextpick, monkeypatch):
    def rotated(*options):
        return tuple(json.loads(nextpick("apps", "rotate", "reader", *options).stdout).values())

    first = register("reader")
    old_token, second = buy(first), rotated()
    assert (status(api, old_token), api.post("/v1/token", data=GRANT, auth=first).status_code) == (401, 401)
    third = rotated("--grace", 100)
    tokens = buy(second), buy(third)
    assert [status(api, token) for token in tokens] == [200, 200]
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 100)
    assert [status(api, token) for token in tokens] == [401, 200]
    assert api.post("/v1/token", data=GRANT, auth=second).status_code == 401


def test_an_app_applies_is_approved_and_is_revoked_for_good(api, bearer, buy, refusal):
    admin = bearer("admin")
    app = tuple(api.post("/v1/apps", json={"name": "reader", "state": "applied"}, headers=admin).json().values())
    assert error(api.post("/v1/token", data=GRANT, auth=app)) == (400, "unauthorized_client")
    assert api.post(f"/v1/apps/{app[0]}/approve", headers=admin).json()["state"] == "active"
    token = buy(app)
    refusal(api.post("/v1/apps", json={"name": "reader"}, headers=admin), 409)
    assert "token_ttl" in refusal(api.patch(f"/v1/apps/{app[0]}", json={"token_ttl": 0}, headers=admin), 422)
    assert app[1] not in api.get("/v1/apps", headers=admin).text
    api.delete(f"/v1/apps/{app[0]}", headers=admin)
    assert (status(api, token), api.post("/v1/token", data=GRANT, auth=app).status_code) == (401, 401)
    for action in ("approve", "rotate"):
        refusal(api.post(f"/v1/apps/{app[0]}/{action}", headers=admin), 409)


def test_tokens_are_not_stored_and_a_secret_only_as_a_hash(register, buy, keys):
    app = register("reader")
    before = keys.database.revision()
    assert len({buy(app)["Authorization"] for _ in range(20)}) == 20
    assert keys.database.revision() == before
    with keys.database.transaction(writing=False) as connection:
        assert app[1] not in str(connection.exec_driver_sql("SELECT * FROM apps").all())


def test_an_apps_tokens_share_its_rate_limit(api, register, buy, bearer, refusal, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    app, admin = register("reader", "--rate", 2), bearer("admin")
    tokens = buy(app), buy(app)
    assert [status(api, tokens[n % 2]) for n in range(5)] == [200] * 4 + [429]
    reply = api.post("/v1/recommend", headers=tokens[1])
    assert "2 requests a second" in refusal(reply, 429)
    assert {status(api, admin) for _ in range(10)} == {200}
    now += int(reply.headers["retry-after"])
    assert status(api, tokens[1]) == 200


def test_wrong_secrets_are_limited_without_locking_the_right_one_out(api, register, buy):
    guessed, other = register("guessed"), register("other")
    replies = [api.post("/v1/token", data=GRANT, auth=(guessed[0], "wrong")) for _ in range(11)]
    assert [reply.status_code for reply in replies] == [401] * 10 + [429]
    assert int(replies[-1].headers["retry-after"]) >= 1
    buy(guessed)
    assert api.post("/v1/token", data=GRANT, auth=(guessed[0], "wrong")).status_code == 429
    assert api.post("/v1/token", data=GRANT, auth=(other[0], "wrong")).status_code == 401


def test_a_token_is_told_which_scope_a_filter_takes(api, register, buy, refusal):
    detail = refusal(api.post("/v1/recommend", json={"filter": "true"}, headers=buy(register("reader"))), 403)
    assert ("scope `query`" in detail, "public key" in detail) == (True, False)
