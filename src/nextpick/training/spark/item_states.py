"""The state of the items at some cutoffs, as a replay of the whole log would leave it, without such a replay.

One executor takes the catalog through the cutoffs. Each bucket counts its own users' events, and the counts are added.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nextpick.core.settings import Settings
from nextpick.engine.engine import Engine
from nextpick.evaluation.history import History
from nextpick.evaluation.replay import Replay, appearances
from nextpick.expressions.table import Vocabulary
from nextpick.ranking.rules.cap import occurrence
from nextpick.state.arrays import Doubles
from nextpick.state.interest import TAG
from nextpick.state.state import State
from nextpick.storage.array_folders import Arrays
from nextpick.storage.memory import MemoryStateStore
from nextpick.training.spark.buckets import Buckets, with_catalog
from nextpick.training.spark.cluster import on_one_executor
from nextpick.training.spark.counting import Standing, count

TAGS_PER_ITEM = 200


class ItemStates(NamedTuple):
    """Saved states by cutoff, and when each item appears. The cutoff of infinity is the end of the log."""

    at: dict[float, Arrays]
    appearing: Doubles


def item_states(buckets: Buckets, cutoffs: list[float]) -> ItemStates:
    settings, catalog = buckets.settings, buckets.catalog

    def outline(bucket: History) -> tuple[History, Doubles]:
        return _outline([bucket]), appearances(with_catalog(bucket, catalog.value), settings.preset == "people")

    def describe(outlines: Iterator[tuple[History, Doubles]]) -> ItemStates:
        history, appearing = next(outlines)
        for other, times in outlines:
            history, appearing = _outline([history, other]), np.minimum(appearing, times)
        replay, states = Replay(settings, with_catalog(history, catalog.value), appearing), {}
        for cutoff in cutoffs:
            if cutoff < np.inf:
                replay.advance(cutoff)
            else:
                replay.finish()
            states[cutoff] = replay.engine.state.save()
        return ItemStates(states, appearing)

    found = on_one_executor(buckets.histories.map(outline), describe)
    standings = {cutoff: Standing.of(state_of(settings, arrays)) for cutoff, arrays in found.at.items()}
    for cutoff, counts in count(buckets, standings).items():
        counts.put_in(state := state_of(settings, found.at[cutoff]))
        found.at[cutoff] = state.save()
    return found


def state_of(settings: Settings, arrays: Arrays) -> State:
    """It shares the arrays."""
    state = Engine(settings, MemoryStateStore()).state
    state.load(arrays)
    return state


def _outline(histories: list[History]) -> History:
    """The events that change the catalog, with no word of whose they are: each item's first, and its first tags."""
    events = np.concatenate([history.events for history in histories])
    events = events.take(np.lexsort((events["position"], events["time"])))
    kept, tags = np.zeros(len(events), np.bool_), np.flatnonzero(events["type"] == TAG)
    kept[tags] = occurrence(events["item"][tags].astype(np.float64)) < TAGS_PER_ITEM
    kept[np.unique(events["item"], return_index=True)[1]] = True
    positions = set(events["position"][tags[kept[tags]]].tolist())
    texts = {position: text for each in histories for position, text in each.texts.items() if position in positions}
    nobody = np.zeros(kept.sum(), np.int32)
    return History(users=Vocabulary.of([""]), events=events[kept], actors=nobody, baskets=nobody - 1, texts=texts)
