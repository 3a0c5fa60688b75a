"""nginx, two servers, Kafka, Redis, PostgreSQL and OpenSearch, under load while each is killed in turn."""

import os
import signal
import time
from collections import Counter
from contextlib import ExitStack
from urllib.parse import urlsplit

from nextpick.cli.wiring import project_in
from nextpick.core.records import Event
from nextpick.storage.log import scan
from tests.cli.generated import add_films
from tests.cli.servers import eventually, serving
from tests.fleet.folders import command, name_backends
from tests.fleet.load import KINDS, Load

WELL, DEGRADED, REFUSED = {(200, False)}, {(200, True)}, {(503, False)}
ALL_WELL = dict.fromkeys(KINDS, WELL)


def test_a_fleet_keeps_its_promises_through_each_failure(server_kind, machine):
    with ExitStack() as stack:
        kafka, redis, postgres, search = (
            stack.enter_context(server_kind(name)()) for name in ("kafka", "redis", "postgres", "opensearch")
        )
        urls = {"database": postgres.url, "log": kafka.url, "state": redis.url, "search": search.url}
        first, second = (name_backends(machine(name), **urls) for name in ("first", "second"))
        key = command(first, "keys", "create", "--role", "server").stdout.strip()
        with project_in(first) as project:
            add_films(project)
        trainer, other = stack.enter_context(serving(first)), stack.enter_context(serving(second, "--no-train"))
        ports = urlsplit(trainer.url).port, urlsplit(other.url).port
        nginx = stack.enter_context(server_kind("nginx")(ports))

        eventually(lambda: trainer.logged("Model 1 is live"))
        with other.client(key) as client:
            asked = {"user": "viewer-0"}
            eventually(lambda: not client.post("/v1/recommend", json=asked).json()["fallback"])
        assert (second / "projects/default/models/live").exists()
        assert not other.logged("Training has started")

        load = stack.enter_context(Load(nginx.url, key).running())

        def recovery():
            eventually(lambda: load.since(time.monotonic()) == ALL_WELL, 120)

        def outage(server):
            server.kill()
            seen = load.since(time.monotonic())
            server.start()
            recovery()
            return seen

        recovery()
        start = time.monotonic()
        load.since(start)
        os.killpg(trainer.process.pid, signal.SIGKILL)
        trainer.process.wait()
        load.since(time.monotonic())
        stack.enter_context(serving(first, "--no-train", "--port", str(ports[0])))
        load.since(time.monotonic())
        assert load.since(start) == ALL_WELL

        assert outage(redis) == ALL_WELL | {"list": DEGRADED, "feed": REFUSED, "search": DEGRADED}
        assert outage(search) == ALL_WELL | {"search": DEGRADED}
        assert outage(kafka) == ALL_WELL | {"event": REFUSED}
        assert outage(postgres) == dict.fromkeys(KINDS, REFUSED)

        acknowledged = list(load.acknowledged)
        with project_in(second) as project:
            records = [record for batch in scan(project.log) for record in batch.records]
        stored = Counter(record.id for record in records if isinstance(record, Event))
        assert {stored[id] for id in acknowledged} == {1}
        assert {reply.status for reply in load.replies} == {200, 503}
        assert not load.broken
