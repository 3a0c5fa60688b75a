"""Events as rows of numbers: from records, and sorted by whose they are."""

from collections.abc import Iterator

import numpy as np

from nextpick.core.records import Event
from nextpick.expressions.table import Vocabulary
from nextpick.state.arrays import Ints, Longs, kernel
from nextpick.state.dating import event_times
from nextpick.state.interest import EVENT, EventRows


def numbered(vocabulary: Vocabulary, texts: list[str]) -> list[int]:
    """The code of each text. New ones are added in order."""
    codes, add = vocabulary.codes, vocabulary.add
    return [codes[text] if text in codes else add(text) for text in texts]


def event_rows(
    records: list[Event], positions: list[int], items: list[int], types: list[int], newest: float = -np.inf
) -> EventRows:
    """`newest` is the latest time of any earlier event."""
    events = np.empty(len(records), EVENT)
    events["position"], events["item"], events["type"] = positions, items, types
    events["time"] = event_times(records, newest)
    events["value"] = [np.nan if event.value is None else event.value for event in records]
    return events


def runs_by_actor(events: EventRows, actors: Ints, actor_count: int) -> Iterator[tuple[int, int, bytes]]:
    """Each actor who has events, the position of their last, and their rows in order."""
    order, ends = _sorted_by(actors, actor_count)
    ordered = events.take(order)
    rows, positions, start = ordered.tobytes(), ordered["position"].take(ends - 1).tolist(), 0
    for actor, end in enumerate(ends.tolist()):
        if end > start:
            yield actor, positions[actor], rows[start * EVENT.itemsize : end * EVENT.itemsize]
        start = end


@kernel
def _sorted_by(codes: Ints, code_count: int) -> tuple[Longs, Longs]:
    """A stable order, and where each code's rows end in it."""
    order, places = np.empty(len(codes), np.int64), np.zeros(code_count + 1, np.int64)
    for code in codes:
        places[code + 1] += 1
    for code in range(code_count):
        places[code + 1] += places[code]
    for row in range(len(codes)):
        order[places[codes[row]]] = row
        places[codes[row]] += 1
    return order, places[:code_count]
