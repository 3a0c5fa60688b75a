"""The kinds of work that are interrupted. Each returns where its kill landed, or None if the work ended first."""

import math
import random
import re
import shutil
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path
from threading import Semaphore
from typing import Any
from unittest.mock import patch

import msgspec

from benchmarks.soak.shop import ITEMS, Shop
from benchmarks.soak.victims import Broken, Victim
from nextpick.backends.sql import log, state
from nextpick.cli import migration, transfer, wiring
from nextpick.cli.main import app
from nextpick.connectors.files import events as event_files
from nextpick.control.erasure import erase_user, purge
from nextpick.control.upkeep import Upkeep
from nextpick.core.intake import edit_records
from nextpick.core.records import Edit
from nextpick.core.requests import Request
from nextpick.models.model import Model
from nextpick.models.registry import ModelRegistry
from nextpick.training import train

Begin = Callable[[], None]

# The CPU time within which work that has no end is killed. It covers several of its rounds.
_ENDLESS = 0.25
_SENDERS = 4


class Phases:
    def __init__(self, chance: random.Random, scratch: Path) -> None:
        self._chance, self._scratch = chance, scratch
        # The CPU time of the last run to its end. The first is not killed, in order to learn it.
        self._durations = {"checkpoint": _ENDLESS, "swap": _ENDLESS}

    def ingest(self, shop: Shop) -> str | None:
        """A real server, with several senders that never pause."""
        acknowledged = Semaphore(0)

        def send(port: int) -> None:
            with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as server, suppress(OSError, HTTPException):
                for size in count(5):
                    lot, events = shop.new_lot(size)
                    server.request("POST", "/v1/events", msgspec.json.encode(events), _headers(shop))
                    if (reply := server.getresponse()).status != 200:
                        raise Broken(reply.read().decode())
                    shop.acknowledge(lot, size)
                    reply.read()
                    acknowledged.release()

        serve = _command(shop, "serve", "--port", "0", "--no-train")
        with ThreadPoolExecutor(_SENDERS) as pool, Victim(lambda _: serve(), self._scratch) as victim:
            while not (ready := re.search(r"Serving on http://127.0.0.1:(\d+) ", victim.output.read_text())):
                if not victim.is_alive():
                    raise Broken(victim.output.read_text())
                time.sleep(0.05)
            senders = [pool.submit(send, int(ready[1])) for _ in range(_SENDERS)]
            answered = all(acknowledged.acquire(timeout=300) for _ in range(self._chance.randint(1, 40)))
            time.sleep(self._chance.uniform(0, 0.005))
        for sender in senders:
            sender.result()
        if not answered:
            raise Broken("The server stopped answering.")
        return "requests in flight"

    def importing(self, shop: Shop) -> str | None:
        """The same command is then run again, and must finish the file."""
        lot, events = shop.new_lot(600, "partial")
        (file := self._scratch / "events.csv").write_text(
            "\n".join(map(",".join, [events[0], *(event.values() for event in events)]))
        )
        command = _command(shop, "import", "events", str(file))

        def work(begin: Begin) -> None:
            with patch.object(event_files, "CHUNK_RECORDS", 10), _beginning_at(transfer, "describe_file", begin):
                command()

        place = self._interrupt("import", work)
        self.check(shop)
        self._complete(work)
        shop.acknowledge(lot, len(events))
        return place

    def training(self, shop: Shop) -> str | None:
        def work(begin: Begin) -> None:
            with _beginning_at(train, "train", begin):
                _command(shop, "train")()

        return self._interrupt("training", work)

    def checkpoint(self, shop: Shop) -> str | None:
        """Checkpoints in a row. Between them the search index is updated, and a user is erased."""

        def work(begin: Begin) -> None:
            with wiring.project_in(shop.root) as project:
                Upkeep(project).maintain()
                begin()
                for turn in count():
                    shop.send(project, 20)
                    project.follower.checkpoint()
                    if turn % 2:
                        item = {"id": f"i{turn % ITEMS}", "title": f"Thing {turn}"}
                        project.log.append(edit_records("item", [item], {"title": "text"}, time.time()))
                        project.search_index.maintain()
                    else:
                        project.log.append([Edit("user", "leaver", {}, time.time())])
                        erase_user(project, "leaver", time.time())
                        purge(project)

        return self._interrupt("checkpoint", work)

    def swap(self, shop: Shop) -> str | None:
        """Models are stored, published, swapped in, pruned and rolled back."""

        def work(begin: Begin) -> None:
            with wiring.project_in(shop.root) as project:
                Upkeep(project).maintain()
                registry = ModelRegistry(project.folder)
                model = Model.load(registry.folder / str(registry.live_name()))
                begin()
                while True:
                    with project.models.training():
                        model.save(registry.folder / (name := registry.next_name()))
                        registry.publish(name)
                        registry.prune(3)
                    Upkeep(project).maintain()
                    project.recommend(Request(user="u1"), time.time())
                    project.models.roll_back()
                    Upkeep(project).maintain()
                    project.models.roll_back(name)

        return self._interrupt("swap", work)

    def migration(self, shop: Shop, database: str, store: str) -> str | None:
        """The same command is then run again, and must finish the move."""
        with (shop.root / "nextpick.toml").open("a") as settings:
            settings.write(f'[backends]\ndatabase = "{database}"\nstate = "{store}"\n')

        def work(begin: Begin) -> None:
            with _beginning_at(migration, "migrate", begin):
                _command(shop, "migrate")()

        place = self._interrupt("migration", work)
        self._complete(work)
        return place

    def upgrade(self, original: Shop) -> str | None:
        """On a copy, with a made-up further step for the log and the state store, which copies their rows."""
        shop = Shop(self._scratch / "upgraded", original.key)
        shutil.copytree(original.root, shop.root)
        shutil.copy(original.account, shop.account)

        def work(begin: Begin) -> None:
            with _beginning_at(wiring, "opened_project", begin), wiring.project_in(shop.root):
                pass

        with (
            patch.object(log, "STEPS", [*log.STEPS, _copying("log")]),
            patch.object(state, "STEPS", [*state.STEPS, _copying("state")]),
        ):
            place = self._interrupt("upgrade", work)
            self.check(shop)
        for table in ("log", "state"):
            with closing(sqlite3.connect(shop.root / "projects" / "default" / f"{table}.db")) as database:
                ((copies, rows),) = database.execute(f"SELECT count(*), (SELECT count(*) FROM {table}) FROM copies")
            if copies != _COPIES * rows:
                raise Broken(f"The upgrade made {copies} copies of {rows} rows.")
        shutil.rmtree(shop.root)
        return place

    def check(self, shop: Shop) -> None:
        """A warning would mean that the kill had left something damaged."""
        if said := self._complete(lambda _: shop.check()):
            raise Broken(said)

    def _complete(self, work: Callable[[Begin], None]) -> str:
        with Victim(work, self._scratch) as victim:
            victim.finish()
            return victim.output.read_text()

    def _interrupt(self, name: str, work: Callable[[Begin], None]) -> str | None:
        delay = self._chance.uniform(0, self._durations[name]) if name in self._durations else math.inf
        with Victim(work, self._scratch) as victim:
            if (duration := victim.run_for(delay)) is None:
                return victim.freeze()
        self._durations[name] = duration
        return None


_COPIES = 100


def _copying(table: str) -> list[str]:
    return [
        f"CREATE TABLE copies AS SELECT * FROM {table}",
        *[f"INSERT INTO copies SELECT * FROM {table}"] * (_COPIES - 1),
    ]


def _command(shop: Shop, *arguments: str) -> Callable[[], object]:
    return lambda: app([*arguments, "--dir", str(shop.root)], standalone_mode=False)


def _beginning_at(module: Any, name: str, begin: Begin) -> Any:
    """Gives the sign when that function is called."""
    function = getattr(module, name)
    return patch.object(module, name, lambda *arguments: begin() or function(*arguments))


def _headers(shop: Shop) -> dict[str, str]:
    return {"Authorization": f"Bearer {shop.key}", "Content-Type": "application/json"}
