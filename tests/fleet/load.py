"""Shoppers who send an event and ask for a list, without pause, and note every reply."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from threading import Event
from typing import NamedTuple

import httpx

from tests.cli.generated import GENRES
from tests.cli.servers import eventually

SHOPPERS = 3
KINDS = ("event", "list", "feed", "search")


class Reply(NamedTuple):
    began: float
    kind: str
    status: int
    degraded: bool


class Load:
    def __init__(self, url, key):
        self._connect = lambda: httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=120, trust_env=False
        )
        self.replies, self.acknowledged, self.broken = [], [], []

    @contextmanager
    def running(self):
        stopping = Event()
        with ThreadPoolExecutor(SHOPPERS) as pool:
            self._shoppers = [pool.submit(self._shop, number, stopping) for number in range(SHOPPERS)]
            try:
                yield self
            finally:
                stopping.set()
            for shopper in self._shoppers:
                shopper.result()

    def since(self, start, each=15):
        """The outcomes by kind, once there are so many of each among the requests begun after `start`."""

        def enough():
            assert not [shopper.result() for shopper in self._shoppers if shopper.done()]
            found = {
                kind: [each for each in self.replies if each.kind == kind and each.began > start] for kind in KINDS
            }
            return min(map(len, found.values())) >= each and found

        return {kind: {(each.status, each.degraded) for each in found} for kind, found in eventually(enough).items()}

    def _shop(self, number, stopping):
        with self._connect() as client:
            for round in count():
                if stopping.is_set():
                    return
                if round % 20 == 0:
                    user, blocked, served = f"shopper-{number}-{round}", set(), set()
                item = f"{GENRES[number % 3]}-{round % 20}"
                event = {"id": f"{number}/{round}", "type": "block", "user": user, "item": item}
                if self._ask(client, "event", "POST", "/v1/events", json=event) is not None:
                    self.acknowledged.append(event["id"])
                    blocked.add(item)
                listed = self._ask(client, "list", "POST", "/v1/recommend", json={"user": user, "count": 90}) or set()
                asked = {"user": user, "scenario": "feed", "count": 2}
                fed = self._ask(client, "feed", "POST", "/v1/recommend", json=asked) or set()
                # A search for nobody needs the state store only if an event has just come, which is a race.
                asked = {"q": GENRES[number % 3], "user": user, "count": 30}
                found = self._ask(client, "search", "GET", "/v1/search", params=asked) or set()
                self.broken += [(user, item) for item in (listed | fed | found) & blocked | fed & served]
                served |= fed

    def _ask(self, client, kind, method, path, **sent):
        began, reply = time.monotonic(), client.request(method, path, **sent)
        body = reply.json() if "json" in reply.headers["content-type"] else {}
        names_an_outage = bool(re.search("store is down|index cannot be used", body.get("note") or ""))
        self.replies.append(Reply(began, kind, reply.status_code, bool(body.get("fallback")) and names_an_outage))
        return {item["id"] for item in body.get("items", ())} if reply.status_code == 200 else None
