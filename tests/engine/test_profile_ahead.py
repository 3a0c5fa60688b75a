"""Another worker may store a profile that names items which this one has yet to number."""

import numpy as np

from nextpick.core.records import Batch, Event
from nextpick.core.requests import Request
from nextpick.core.settings import Settings
from nextpick.engine.engine import Engine
from nextpick.models import als
from nextpick.models.model import Model
from nextpick.ranking.answer import answer
from nextpick.ranking.barring import BarringRequest
from nextpick.ranking.scenario import Scenario
from nextpick.storage.memory import MemoryStateStore


def test_an_item_that_is_still_to_come_is_given_as_no_reason():
    views = [("ann", "a"), ("bob", "b"), ("bob", "c"), ("ann", "new")]
    events = [Event("", "view", user, item, 1.0, 1.0) for user, item in views]
    store = MemoryStateStore()
    ahead, behind = Engine(Settings(), store), Engine(Settings(), store)
    behind.apply(Batch([1, 2, 3], events[:3]))
    ahead.apply(Batch([1, 2, 3, 4], events))
    ahead.state.profiles.flush(4)
    # "b" suits whoever likes "a", yet resembles "a" less than it does an item with no factors.
    factors = np.zeros((3, als.FACTORS), np.float32)
    factors[:, :2] = (1, 0), (-0.1, 1), (5, -5)
    behind.model = Model(parts={"als": als.stored(np.arange(3, dtype=np.int32), factors, 1.0, 3)})

    request = Request(user="ann", count=1, exclude=("a",))
    (item,) = answer(behind.recommend(request, 2.0, Scenario(sources=("als",))), request, "").items
    assert (item.id, item.reason) == ("b", "Because you viewed a")


def test_an_event_of_a_type_that_is_still_to_come_is_left_out_of_an_explanation():
    events = [Event("", type, "ann", "a", 1.0, 1.0) for type in ("view", "share")]
    store = MemoryStateStore()
    ahead, behind = Engine(Settings(), store), Engine(Settings(), store)
    behind.apply(Batch([1], events[:1]))
    ahead.apply(Batch([1, 2], events))
    ahead.state.profiles.flush(2)

    request = Request(user="ann", explain=True)
    (item,) = answer(behind.recommend(request, 2.0, Scenario(sources=("history",))), request, "").items
    assert [event["type"] for event in item.explanation["events"]] == ["view"]


def test_a_request_may_bar_an_item_that_is_still_to_come():
    engine = Engine(Settings(), MemoryStateStore())
    engine.apply(Batch([1, 2], [Event("", "view", "bob", item, 1.0, 1.0) for item in "ab"]))
    request = BarringRequest(barred=np.array([0, 7], np.int32))
    assert [item.id for item in answer(engine.recommend(request, 2.0), request, "").items] == ["b"]
