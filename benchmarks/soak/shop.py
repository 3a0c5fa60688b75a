"""A tiny generated shop, and the account of what it was sent, which is kept outside its folder."""

import random
import secrets
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchmarks.soak.victims import Broken
from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.control.keys import Keys
from nextpick.control.project import Project
from nextpick.control.upkeep import Upkeep
from nextpick.core.intake import IncomingEvent, edit_records, event_records
from nextpick.core.records import Event
from nextpick.core.requests import Request
from nextpick.models.model import Model
from nextpick.search.request import Search
from nextpick.storage.log import scan
from nextpick.training.train import train

USERS, ITEMS = 40, 30


@dataclass
class Shop:
    """Events come in lots. The basket of each names its lot, since they have no ids that would hide a double."""

    root: Path
    key: str

    @property
    def account(self) -> Path:
        return self.root.with_suffix(".account")

    def new_lot(self, size: int, promise: str = "whole") -> tuple[str, list[dict[str, str]]]:
        """Until it is acknowledged, it may be missing. It may be stored in part only if the promise is "partial"."""
        lot = secrets.token_hex(8)
        self._enter(lot, size, promise)
        chance = random.Random(size)
        pairs = ((chance.randrange(USERS), chance.randrange(ITEMS)) for _ in range(size))
        return lot, [{"type": "view", "user": f"u{user}", "item": f"i{item}", "basket": lot} for user, item in pairs]

    def acknowledge(self, lot: str, size: int) -> None:
        self._enter(lot, size, "acknowledged")

    def send(self, project: Project, size: int) -> None:
        lot, events = self.new_lot(size)
        project.log.append(event_records(msgspec.convert(events, list[IncomingEvent]), project.settings, time.time()))
        self.acknowledge(lot, size)

    def check(self) -> None:
        """Opens the folder as any command does, and compares it with the account."""
        with project_in(self.root) as project:
            project.follower.catch_up()
            events = [record for batch in scan(project.log) for record in batch.records if type(record) is Event]
            self._check_log(Counter(event.basket for event in events))
            _check_state(project, events)
            _check_answers(project)
            _expect(Keys(project.control).check(self.key), "The key is gone.")

    def _check_log(self, stored: Counter[str | None]) -> None:
        entries = {lot: rest for lot, *rest in map(str.split, self.account.read_text().splitlines())}
        for lot, (size, promise) in entries.items():
            allowed = {"acknowledged": [int(size)], "whole": [0, int(size)], "partial": range(int(size) + 1)}[promise]
            _expect(stored[lot] in allowed, f"The log has {stored[lot]} events of a lot of {size} ({promise}).")
        _expect(stored.keys() <= entries.keys(), "The log has events that were never sent.")

    def _enter(self, lot: str, size: int, promise: str) -> None:
        with self.account.open("a") as account:
            account.write(f"{lot} {size} {promise}\n")


def found_shop(root: Path) -> Shop:
    """With items, events, a model and a key. This also loads the kernels that the forks will use."""
    create_project(root, "shop")
    (root / "nextpick.toml").write_text('preset = "shop"\n[training]\nthreads = 1\n')
    with project_in(root) as project:
        shop = Shop(root, Keys(project.control).create("default", "server", "soak", time.time()))
        items = [{"id": f"i{item}", "title": f"Thing {item}", "category": f"c{item % 3}"} for item in range(ITEMS)]
        project.log.append(edit_records("item", items, {}, time.time()))
        shop.send(project, 300)
        train(project.settings, project.log, project.folder)
        Upkeep(project).warm_up()
        project.recommend(Request(user="u1"), time.time())
        project.follower.checkpoint()
        project.search_index.catch_up()
    return shop


def _check_state(project: Project, events: list[Event]) -> None:
    with project.follower.reading() as engine:
        state = engine.state
        _expect(state.event_counts.sum() == len(events), f"State counts {state.event_counts.sum()} of {len(events)}.")
        for user in (f"u{number}" for number in range(USERS)):
            held = Counter(state.catalog.ids.texts[item] for item in state.profiles.get(user).events["item"])
            _expect(held == Counter(event.item for event in events if event.user == user), f"{user}'s profile differs.")


def _check_answers(project: Project) -> None:
    for model in project.models.list():
        Model.load(project.folder / "models" / model.name)
    live = [model.name for model in project.models.list() if model.live]
    _expect(live == [project.follower.model_name], "The live model does not answer.")
    _expect(project.recommend(Request(user="u1"), time.time()).items, "A list is empty.")
    found = project.search(asked := Search(q="thing"), asked.request(), time.time())
    _expect(found.items, "A search finds nothing.")


def _expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Broken(otherwise)
