"""Measures what access checks, rate limits, CORS, request ids, metrics and logging add to a recommend request.

The application is called in this process, beside a bare Litestar route with none of those. Both give one answer that
was computed beforehand, so that the engine's own spread does not hide the difference. Times are CPU time.

Usage: python benchmarks/request_overhead.py
"""

import asyncio
import logging
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from litestar import Litestar, post

from nextpick.api.app import create_app
from nextpick.api.http.access import HttpRequest
from nextpick.api.http.answering import answered
from nextpick.api.http.bodies import decode
from nextpick.api.http.exchange import request_id
from nextpick.api.http.public import public_answer, public_request
from nextpick.cli.init import create_project
from nextpick.cli.serving.logs import Lines
from nextpick.cli.wiring import project_in
from nextpick.control.apps import Terms
from nextpick.control.gate import Gate
from nextpick.control.keys import HIGHEST_RATE
from nextpick.core.access_settings import AccessSettings, OperationsSettings
from nextpick.core.records import Edit
from nextpick.core.requests import Answer, Request
from nextpick.core.settings import Settings

ROUNDS, REQUESTS = 41, 200
# The most that may be added under the default settings, as a multiple of the bare request.
MOST_ADDED = 1.5
SITE = "https://shop.example"


def bare_app(project, public):
    decoder = msgspec.json.Decoder(Request)

    @post("/v1/recommend", status_code=200)
    async def recommend(request: HttpRequest) -> Answer:
        asked = decode(await request.body(), decoder, "Request")
        if public:
            return public_answer(await answered(project, public_request(asked, project.settings)), project.settings)
        return await answered(project, asked)

    return Litestar([recommend], logging_config=None, openapi_config=None, request_max_body_size=None)


async def microseconds(app, headers):
    async def receive():
        return {"type": "http.request", "body": b'{"user": "ann"}'}

    async def send(message):
        assert message.get("status", 200) == 200

    scope = {"type": "http", "method": "POST", "path": "/v1/recommend", "raw_path": b"/v1/recommend"}
    scope |= {"query_string": b"", "client": ("127.0.0.1", 1), "headers": [(b"host", b"localhost")]}
    scope["headers"] += [(name.encode(), value.encode()) for name, value in headers.items()]
    started = time.thread_time()
    for _ in range(REQUESTS):
        await app(dict(scope), receive, send)
    return (time.thread_time() - started) / REQUESTS * 1e6


def cases(project):
    gate, now = Gate(project.control), time.time()
    server = gate.keys.create("default", "server", "", now)
    public = gate.keys.create("default", "public", "", now, [SITE], HIGHEST_RATE)
    client = gate.apps.create("default", Terms(name="reader", rate=HIGHEST_RATE), now)
    token, _ = gate.access_token(client.key, client.secret, (), "", now)
    user_token = gate.user_token(gate.admit(server, "data", now), "ann", now + 3600, now)
    page = {"origin": SITE, "x-user-token": user_token, "x-forwarded-for": "192.0.2.1"}
    app = create_app({"default": project}, gate.keys)
    logged = create_app({"default": project}, gate.keys, operations=OperationsSettings(request_log="all"))
    trusted, untrusted = bare_app(project, public=False), bare_app(project, public=True)
    return {
        "Server key": (trusted, app, {"authorization": f"Bearer {server}"}),
        "App token": (untrusted, app, {"authorization": f"Bearer {token}"}),
        "Public key and user token": (untrusted, app, {"authorization": f"Bearer {public}"} | page),
        "Server key, all logged": (trusted, logged, {"authorization": f"Bearer {server}"}),
    }


async def main(root):
    handler = logging.FileHandler(os.devnull)
    handler.setFormatter(Lines(True, request_id.get))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    create_project(root, "shop")
    worst = 0
    with project_in(root, Settings(access=AccessSettings(visitor_rate=HIGHEST_RATE))) as project:
        project.log.append([Edit("item", str(number), {}, 1.0) for number in range(10)])
        answer = project.recommend(Request(user="ann"), time.time())
        project.answer = lambda *_, **__: answer
        for name, (bare, whole, headers) in cases(project).items():
            pairs = [(await microseconds(bare, headers), await microseconds(whole, headers)) for _ in range(ROUNDS)]
            base, added = statistics.median(a for a, _ in pairs), statistics.median(b - a for a, b in pairs)
            print(f"{name:28} adds {added:5.1f} µs to a bare request of {base:5.1f} µs ({added / base:.2f} times)")
            if whole.service.operations == OperationsSettings():
                worst = max(worst, added / base)
    return worst <= MOST_ADDED


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if asyncio.run(main(Path(folder) / "data")) else 1)
