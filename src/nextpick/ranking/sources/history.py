"""The user's own items: those that they keep returning to, and purchases that are due again."""

from functools import lru_cache

import numpy as np
from msgspec import Struct

from nextpick.core.times import DAY, format_time
from nextpick.models.graphs import best, look_up
from nextpick.models.repurchase import LOG_GAP, RATE, Outlooks, outlook
from nextpick.ranking.context import Context
from nextpick.ranking.sources.source import Candidates, Opinion, Source
from nextpick.ranking.wording import deed
from nextpick.state import taste
from nextpick.state.arrays import Floats, Ints, Mask, kernel, place_of

_FACTS = {
    "visits lately": taste.DECAYED + 1,
    "visits overall": taste.DECAYED + 2,
    "visits just now": taste.DECAYED,
    "visits in 10m": taste.DECAYED + 3,
    "visits in 1d": taste.DECAYED + 4,
    "visits in 14d": taste.DECAYED + 5,
    "visits in 90d": taste.DECAYED + 6,
    "visits": taste.VISITS,
    "liking": taste.LIKING,
    "last age": taste.LAST_AGE,
    "first age": taste.FIRST_AGE,
    "moments ago": taste.LAST_MOMENT,
    "last type": taste.LAST_TYPE,
    "purchases": taste.PURCHASES,
    "last purchase age": taste.LAST_PURCHASE_AGE,
    "saves": taste.SAVES,
}
# A shop that has been quiet for longer than this is an old import, whose purchases are due as they were at its end.
_LONG_AGO = 90 * DAY
_COLUMNS = np.array(list(_FACTS.values()), np.uint64)
# So many of the first signals nominate, and are 0 for a disliked item.
_NOMINATING = 2


class _Own(Struct, frozen=True):
    context: Context

    def reason(self, item: int) -> str:
        context, own = self.context, self.context.taste
        times, age = _purchases(own.items, own.facts, context.state.catalog.leaders, item)
        if not times:
            return f"You {deed(context, self.seed_of(item))} this before"
        days = round((age + context.now - context.moment) / DAY)
        return _bought(times, days, (context.moment - age) // DAY if days > _LONG_AGO / DAY else None)

    def seed_of(self, item: int) -> int:
        return self.context.state.catalog.leaders.item(item)


class _Visited(_Own, frozen=True):
    def nominees(self, gate: Mask, count: int) -> Ints:
        return _most_visited(self.context.taste.items, self.context.taste.facts, gate, count)

    def write(self, candidates: Candidates, out: Floats) -> None:
        _write_visits(self.context.taste.items, self.context.taste.facts, candidates.keys, self.context.slots, out)


class _Due(_Own, frozen=True):
    items: Ints
    signals: Floats

    def nominees(self, gate: Mask, count: int) -> Ints:
        return _most_due(self.items, self.signals, gate, count)

    def write(self, candidates: Candidates, out: Floats) -> None:
        look_up(self.items, self.signals, candidates.keys, self.context.slots, out)


def _history(context: Context) -> Opinion | None:
    return _Visited(context) if len(context.likes.items) else None


@kernel
def _most_visited(items: Ints, facts: Floats, gate: Mask, count: int) -> Ints:
    visits = np.empty((len(facts), _NOMINATING), np.float32)
    for row in range(len(facts)):
        for signal in range(_NOMINATING):
            visits[row, signal] = facts[row, _COLUMNS[signal]] * (facts[row, taste.LIKING] > 0)
    return best(items, visits, gate, count)


@kernel
def _write_visits(items: Ints, facts: Floats, keys: Ints, slots: Ints, out: Floats) -> None:
    for row in range(len(items)):
        slots[np.uint32(items[row])] = row
    for column in range(len(keys)):
        own = slots[keys[column]]
        if own >= 0:
            for signal in range(0 if facts[own, taste.LIKING] > 0 else _NOMINATING, len(_COLUMNS)):
                out[signal, column] = facts[own, _COLUMNS[signal]]
    for item in items:
        slots[np.uint32(item)] = -1


def _repurchase(context: Context) -> Opinion | None:
    quiet = context.now - context.moment
    items, signals = _due(context.taste.items, context.taste.facts, context.outlooks, quiet * (quiet < _LONG_AGO))
    return _Due(context, items, signals) if len(items) else None


@kernel
def _purchases(items: Ints, facts: Floats, leaders: Ints, item: int) -> tuple[int, float]:
    row = max(0, place_of(items, leaders[item]))
    return int(facts[row, taste.PURCHASES]), facts[row, taste.LAST_PURCHASE_AGE]


@lru_cache(4096)
def _bought(times: int, days_ago: int, day: float | None) -> str:
    """The `day` is given where it was long ago."""
    if day is None:
        when = {0: "today", 1: "yesterday"}.get(days_ago, f"{days_ago} days ago")
    else:
        when = f"on {format_time(day * DAY)[:10]}"
    return f"You bought this {when}" if times == 1 else f"You bought this {times} times, last {when}"


@kernel
def _due(known: Ints, facts: Floats, outlooks: Outlooks, quiet: float) -> tuple[Ints, Floats]:
    """The items that were bought and not disliked, and their signals."""
    items, rows, count = np.empty(len(known), np.int32), np.empty(len(known), np.uint32), 0
    for row in range(len(known)):
        items[count], rows[count] = known[row], row
        count += (facts[row, taste.PURCHASES] > 0) & (facts[row, taste.LIKING] > 0)
    usual, signals = outlook(outlooks, items[:count]), np.empty((count, 3), np.float32)
    for place in range(count):
        repeats, waited = facts[rows[place], taste.PURCHASES] - 1, facts[rows[place], taste.LAST_PURCHASE_AGE]
        # The item's usual gap counts as half of one of the user's own.
        gaps = facts[rows[place], taste.FIRST_PURCHASE_AGE] - waited + 0.5 * np.exp(usual[place, LOG_GAP])
        gap = gaps / (repeats + 0.5)
        due = (waited + quiet) / gap
        habit = (repeats + usual[place, RATE]) / (repeats + 2)
        # It rises until the item is due, and falls once the user seems to have given it up.
        readiness = (0.02 + min(due, 1.0) ** 2) / (1 + max(0.0, due - 2) ** 2)
        signals[place, 0], signals[place, 1], signals[place, 2] = habit * readiness / np.sqrt(1 + gap / DAY), due, gap
    return items[:count], signals


@kernel
def _most_due(items: Ints, signals: Floats, gate: Mask, count: int) -> Ints:
    scores = np.empty((len(items), 1), np.float32)
    for row in range(len(items)):
        scores[row, 0] = signals[row, 0]
    return best(items, scores, gate, count)


HISTORY = Source("history", tuple(_FACTS), _history, quota=70)
REPURCHASE = Source("repurchase", ("score", "due", "gap"), _repurchase, quota=30)
