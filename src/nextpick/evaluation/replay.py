"""Takes a fresh engine through a history, so that it knows at each moment only what was known then."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nextpick.core.records import Batch, Edit, Mention, Record
from nextpick.core.requests import Request
from nextpick.core.settings import Settings
from nextpick.core.times import parse_time
from nextpick.engine.engine import Engine
from nextpick.evaluation.history import History
from nextpick.expressions.table import Vocabulary
from nextpick.ranking.pipeline import Ranking
from nextpick.ranking.scenario import Scenario
from nextpick.state.arrays import Doubles, Ints
from nextpick.state.event_rows import numbered, runs_by_actor
from nextpick.storage.array_folders import Arrays
from nextpick.storage.memory import MemoryStateStore

_BATCH = 50_000


class Moment(NamedTuple):
    """A user at a time, and what they chose then: one item, or a basket. A grade is 2 for a purchase, else 1."""

    user: str
    time: float
    chosen: Ints
    grades: Ints


class Replay:
    """An item appears at its `published` date or just with its first event.

    A catalog given in advance would tell the ranker which untouched items are about to be chosen.
    """

    def __init__(self, settings: Settings, history: History, appearing: Doubles | None = None) -> None:
        """`appearing` is when each item appears, where the history is too partial to tell."""
        self.history = history
        self.engine = Engine(settings, MemoryStateStore())
        self.told = 0
        self._times = history.events["time"].copy()
        times = (appearances(history, settings.preset == "people") if appearing is None else appearing).tolist()
        self._hidden = sorted(((times[item], item) for item in history.item_fields), reverse=True)
        opening: list[Record] = [*map(Mention, history.items.texts), *history.declarations]
        if history.items.texts:
            opening += [Mention(history.items.texts[0], kind) for kind in history.types.texts]
        if settings.preset != "people":
            opening += [Edit("user", user, fields, 0.0) for user, fields in history.user_fields.items()]
        self._apply(opening)

    def advance(self, time: float) -> None:
        """Tell the engine all that happened before this time."""
        self._apply([*self._revealed(time)])
        end = int(np.searchsorted(self._times, time))
        for start in range(self.told, end, _BATCH):
            self._tell(start, min(end, start + _BATCH))
        if end - self.told >= _BATCH:
            self.engine.state.profiles.flush(self.engine.state.position)
        self.told = max(self.told, end)

    def resume(self, time: float, items: Arrays) -> None:
        """In place of a first `advance`, where `items` is the state of the items at that time, as it was saved."""
        state, position = self.engine.state, self.engine.state.position + 1
        state.load({name: array.copy() for name, array in items.items()})
        state.position, self.told = position, int(np.searchsorted(self._times, time))
        for edit in self._revealed(time):
            state.documents.note(edit.id, position, edit)
            if state.settings.preset == "people":
                state.profiles.note(edit.id, position, edit)
        events, users = self.history.events[: self.told].copy(), self.history.users.texts
        events["position"] = position
        for actor, _, rows in runs_by_actor(events, self.history.actors[: self.told], len(users)):
            state.profiles.note(users[actor], position, rows)
        state.profiles.flush(position)

    def finish(self) -> None:
        """Tell the engine everything, and then what is out of stock today."""
        self.advance(np.inf)
        ids, fields = self.history.items.texts, self.history.item_fields
        sold_out = [item for item in fields if fields[item].get("available") is False]
        self._apply([Edit("item", ids[item], {"available": False}, 0.0, partial=True) for item in sold_out])

    def ask(self, moment: Moment, scenario: Scenario | None = None, count: int = 10) -> Ranking:
        """What the user would have been offered. Moments must be asked in time order."""
        self.advance(moment.time)
        return self.engine.recommend(Request(user=moment.user, count=count, now=moment.time), moment.time, scenario)

    def _revealed(self, time: float) -> Iterator[Edit]:
        while self._hidden and (self._hidden[-1][0] < time or time == np.inf):
            appeared, item = self._hidden.pop()
            if "available" in (fields := self.history.item_fields[item]):
                # Whether it is in stock today says nothing of whether it was then.
                fields = {name: value for name, value in fields.items() if name != "available"}
            yield Edit("item", self.history.items.texts[item], fields, appeared if appeared < np.inf else 0.0)

    def _tell(self, start: int, end: int) -> None:
        history, state, users = self.history, self.engine.state, Vocabulary()
        events = history.events[start:end].copy()
        positions = events["position"].tolist() if history.texts else []
        texts = {row: history.texts[position] for row, position in enumerate(positions) if position in history.texts}
        events["position"] = np.arange(state.position + 1, state.position + 1 + len(events))
        actors = numbered(users, [history.users.texts[actor] for actor in history.actors[start:end].tolist()])
        state.apply_rows(events, np.array(actors, np.int32), users, texts)

    def _apply(self, records: list[Record]) -> None:
        if records:
            first = self.engine.state.position + 1
            self.engine.apply(Batch(list(range(first, first + len(records))), records))


def appearances(history: History, people: bool) -> Doubles:
    times = np.full(len(history.items.texts), np.inf)
    np.minimum.at(times, history.events["item"], history.events["time"])
    for item, fields in history.item_fields.items():
        if "published" in fields:
            times[item] = min(times[item], parse_time(fields["published"]))
    if people:
        # People are there to be chosen from when they first act, too.
        numbers = np.array([history.items.codes.get(user, -1) for user in history.users.texts], np.int64)
        described = numbers[history.actors] >= 0
        np.minimum.at(times, numbers[history.actors][described], history.events["time"][described] - 1e-3)
    return times
