"""Stores a small data folder of generated data, with the replies that the release which made it gave.

Run `python tests/formats/making.py NAME` when a release changes a format. What is stored is never made again.
Its keys open nothing but this folder.
"""

import json
import random
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from string import ascii_lowercase

from litestar.testing import TestClient
from typer.testing import CliRunner

from nextpick.api.app import create_app
from nextpick.cli.layout import project_names
from nextpick.cli.main import app
from nextpick.cli.wiring import project_in
from nextpick.control.keys import Keys
from nextpick.control.upkeep import Upkeep

DAY = 86_400
KINDS = ("tea", "rice", "soap", "toys")
# Each gets a scenario to itself, so that no part of a model can hide behind the others.
SOURCES = {
    "default": [
        *("neighbours", "adjusted-cosine", "pearson", "ease", "als", "sequences", "transitions", "similar-users"),
        *("clusters", "content", "categories", "predicted-ratings", "repurchase", "trending"),
    ],
    "news": ["vectors", "content"],
    "people": ["similar-profiles"],
}
SETTINGS = """preset = "shop"

[events.share]
weight = 1.5
consumes = false

[fields.items]
price = "number"

[attribution]
keep = "90y"
keep_totals = "90y"
"""


@contextmanager
def api_of(root):
    with ExitStack() as stack:
        projects = {name: stack.enter_context(project_in(root, name=name)) for name in project_names(root)}
        yield stack.enter_context(TestClient(create_app(projects, Keys(projects["default"].control)))), projects


def ask(api, key, method, path, body=None):
    reply = api.request(method, path, json=body, headers={"Authorization": f"Bearer {key}"})
    assert reply.is_success, (path, reply.text)
    return reply.json() if reply.content else None


def _run(root, *arguments):
    result = CliRunner().invoke(app, ["--dir", str(root), *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.strip()


def _history(chance, now, types, users, each):
    """Each user keeps to one of the four kinds."""
    events = []
    for user in range(users):
        start = now - chance.uniform(1, 20) * DAY
        for step, number in enumerate(chance.sample(range(12), each)):
            event = {"id": f"e{len(events)}", "type": chance.choice(types), "user": f"u{user}"}
            event |= {"item": f"{KINDS[user % 4]}-{number}", "time": int(start + step * 600)}
            events.append(event | {"rate": {"value": chance.randint(3, 5)}}.get(event["type"], {}))
    return sorted(events, key=lambda event: event["time"])


def _fill_shop(send, chance, now):
    items = [
        {"id": f"{kind}-{n}", "title": f"{kind} no. {n}", "category": kind, "price": n + 0.5, "fresh": n % 2 == 0}
        for kind in KINDS
        for n in range(12)
    ]
    items += [{"id": f"007/茶 {size}", "title": f"绿茶 {size}", "group": "green", "tags": ["a", size]} for size in "SM"]
    send("POST", "/v1/items", items)
    send("POST", "/v1/users", [{"id": "u0", "city": "Lyon"}, {"id": "gone", "city": "Oslo"}])
    send("POST", "/v1/events", [{"type": "view", "user": "gone", "item": "undescribed", "time": now - 30 * DAY}])
    send("POST", "/v1/events", _history(chance, now, ("view", "view", "purchase", "rate", "share"), 120, 7))
    again = [(user, days) for user in range(0, 60, 4) for days in (28, 21, 14, 7)]
    bought = [{"type": "purchase", "user": f"u{u}", "item": "tea-0", "time": now - days * DAY} for u, days in again]
    send("POST", "/v1/events", bought)
    send("POST", "/v1/events", [{"type": "block", "user": "u0", "item": "tea-11"}])
    send("POST", "/v1/events", [{"type": "view", "user": "guest-1", "item": "soap-1"}])
    send("POST", "/v1/merge", {"guest": "guest-1", "user": "u0"})
    send("PATCH", "/v1/items/tea-1", {"price": 9})
    send("DELETE", "/v1/items/toys-11")
    send("DELETE", "/v1/users/gone")


def _fill_news(send, chance, now):
    posts = []
    for kind in KINDS:
        for n in range(12):
            text = " ".join(f"{kind}{chance.choice(ascii_lowercase)}" for _ in range(420))
            posts.append({"id": f"{kind}-{n}", "title": f"{kind} no. {n}", "text": text, "source": kind})
    send("POST", "/v1/items", [post | {"published": now - DAY} for post in [*posts, posts[0] | {"id": "repost"}]])
    send("POST", "/v1/users", [{"id": "u0", "subscriptions": ["tea", "rice"]}])
    send("POST", "/v1/events", _history(chance, now, ("view", "like"), 60, 6))


def _fill_people(send, chance, now):
    people = [
        {"id": f"u{n}", "title": f"Person {n}", "birthday": f"{1985 + n % 10}-03-10", "gender": "fm"[n % 2]}
        | {"seeking": ["mf"[n % 2]], "location": {"lat": 31 + n / 500, "lon": 121.5}}
        for n in range(50)
    ]
    send("POST", "/v1/users", people)
    pairs = [(n, other) for n in range(50) for other in chance.sample(range(1 - n % 2, 50, 2), 9)]
    events = [
        {"type": chance.choice(("like", "like", "pass")), "user": f"u{n}", "item": f"u{other}", "time": now - age * 600}
        for age, (n, other) in enumerate(chance.sample(pairs, len(pairs)))
    ]
    events += [{"type": "like", "user": one, "item": other} for one, other in (("u0", "u1"), ("u1", "u0"))]
    send("POST", "/v1/events", [*events, {"type": "block", "user": "u3", "item": "u0"}])
    send("DELETE", "/v1/users/u49")


def _serve(send, project):
    for limit in (3, 2):
        send("PUT", "/v1/scenarios/home", {"rules": [{"rule": "cap", "field": "category", "limit": limit}]})
    send("PUT", "/v1/scenarios/once", {"serve_once": True})
    variants = [{"name": "control"}, {"name": "cheap", "changes": {"filter": "price < 8"}}]
    send("POST", "/v1/experiments", {"name": "cheaper", "scenario": "home", "variants": variants})
    send("POST", "/v1/lists", {"user": "u0", "scenario": "for-you", "items": ["rice-3", "007/茶 S"]})
    send("POST", "/v1/recommend", {"user": "u0", "scenario": "once", "count": 4})
    for user in range(8):
        answer = send("POST", "/v1/recommend", {"user": f"u{user}", "scenario": "home"})
        sale = {"type": "purchase", "user": f"u{user}", "item": answer["items"][0]["id"], "price": 4}
        send("POST", "/v1/events", sale | {"recommendation": answer["id"]})
    project.attribution.catch_up(time.time() + 60)


def _questions(now):
    span = f"since={now - DAY}&until={now + DAY}"
    facts = {
        "default": [
            *("items/tea-1", "items/007%2F茶 S", "scenarios/home", "scenarios/home/versions", "experiments"),
            *("lists?user=u0&scenario=for-you", "user-data/u1", "keys", "apps", f"attribution?{span}&by=variant"),
        ],
        "news": [],
        "people": ["matches?user=u0"],
    }
    lists = {
        "default": [
            *({"scenario": name} for name in ("for-you", "buy-again", "popular", "top-rated")),
            *({"scenario": name, "items": ["tea-2"]} for name in ("similar", "bought-together")),
        ],
        "news": [{"scenario": "for-you"}, {"scenario": "similar", "items": ["tea-2"]}],
        "people": [{"scenario": "match"}],
    }
    for project, paths in facts.items():
        yield from ((project, "GET", f"/v1/{path}", None) for path in [*paths, "users/u0", "user-data/u0"])
    for project, requests in lists.items():
        requests += ({"scenario": f"only-{source}"} for source in SOURCES[project])
        yield from ((project, "POST", "/v1/recommend", {"user": "u0", "count": 5, "now": now} | r) for r in requests)


def make(root):
    now, chance = int(time.time()), random.Random(0)
    _run(root, "init")
    (root / "nextpick.toml").write_text(SETTINGS)
    fillers = {"default": _fill_shop, "news": _fill_news, "people": _fill_people}
    for name in ("news", "people"):
        _run(root, "projects", "create", name, "--preset", name)
    keys = {name: _run(root, "--project", name, "keys", "create", "--role", "admin") for name in fillers}
    _run(root, "keys", "revoke", revoked := _run(root, "keys", "create", "--role", "server"))
    credentials = json.loads(_run(root, "apps", "create", "reader"))
    with api_of(root) as (api, projects):
        senders = {name: lambda *request, key=key: ask(api, key, *request) for name, key in keys.items()}
        for name, fill in fillers.items():
            fill(senders[name], chance, now)
            _run(root, "--project", name, "users", "purge")
            _run(root, "--project", name, "train")
            Upkeep(projects[name]).maintain()
            senders[name]("GET", "/v1/search?q=tea")
            for source in SOURCES[name]:
                senders[name]("PUT", f"/v1/scenarios/only-{source}", {"sources": [source]})
        _run(root, "batch", "--count", "3", "--active", "2d")
        _serve(senders["default"], projects["default"])
        senders["news"]("POST", "/v1/recommend", {"user": "u0", "scenario": "feed", "count": 4})
        for name, project in projects.items():
            Upkeep(project).wind_down()
            # Past the checkpoint, so that the log has a tail to apply.
            senders[name](
                "POST", "/v1/events", {"type": "view", "user": "u2", "item": "u5" if name == "people" else "soap-2"}
            )
    return {"now": now, "keys": keys, "revoked": revoked, "app": credentials}


def main(name):
    with tempfile.TemporaryDirectory() as folder:
        about = make(root := Path(folder) / "data")
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "w:xz") as archive:
            archive.add(
                root, "data", filter=lambda member: member.replace(uid=0, gid=0, uname="", gname="", deep=False)
            )
        about["status"] = {
            each: json.loads(_run(root, "--project", each, "status", "--json")) for each in about["keys"]
        }
        with api_of(root) as (api, _):
            about["replies"] = [
                [project, *request, ask(api, about["keys"][project], *request)]
                for project, *request in _questions(about["now"])
            ]
    Path(__file__).with_name(f"{name}.json").write_text(json.dumps(about, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
