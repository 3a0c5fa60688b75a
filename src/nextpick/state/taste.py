"""What a user's events say about each item that they touched."""

import math

import numpy as np
from msgspec import Struct

from nextpick.core.times import DAY, MINUTE
from nextpick.state.arrays import NO_ITEMS, Floats, Ints, kernel, place_of
from nextpick.state.interest import (
    CART,
    FAVORITE,
    IMPRESSION,
    PURCHASE,
    RATE,
    RECEIVED,
    SAME_ORDER,
    UNFAVORITE,
    EventRows,
    interest,
    is_refund,
    is_verdict,
)
from nextpick.state.profile import RECENT_EVENTS

# The columns of `Taste.facts`. A moment is a distinct time, so a basket is one moment. Ages are in seconds.
(
    LIKING,
    VISITS,
    LAST_AGE,
    FIRST_AGE,
    LAST_MOMENT,
    LAST_TYPE,
    PURCHASES,
    LAST_PURCHASE_AGE,
    FIRST_PURCHASE_AGE,
    SAVES,
    RATING,
    _VERDICT,
    _UNSAVED,
    _REFUND,
    _KEPT,
    _SEEN_MOMENT,
    DECAYED,
) = range(17)
MOMENT_HALF_LIVES = np.array([2.0, 10.0, 60.0])
TIME_HALF_LIVES = np.array([10 * MINUTE, DAY, 14 * DAY, 90 * DAY])
FACTS = DECAYED + len(MOMENT_HALF_LIVES) + len(TIME_HALF_LIVES)


class Taste(Struct, frozen=True):
    """Items, most recently touched first, with a row of facts each. `LIKING` is below zero for a disliked one."""

    items: Ints
    facts: Floats
    moments: int
    disliked: int

    def about(self, item: int) -> list[float]:
        facts: list[float] = self.facts[max(0, place_of(self.items, item))].tolist()
        return facts


NO_TASTE = Taste(NO_ITEMS, np.zeros((0, FACTS), np.float32), 0, 0)


def taste_of(
    events: EventRows, keys: Ints, weights: Floats, top_rating: float, now: float, slots: Ints, grouped: bool = True
) -> Taste:
    """`keys` maps each item to the one that stands for it, which is itself unless some are `grouped`.

    `slots` is scratch space, all -1 before and after.
    """
    return Taste(*_summarise(events, keys, grouped, weights, top_rating, now, slots))


@kernel
def _summarise(
    events: EventRows, leaders: Ints, grouped: bool, weights: Floats, top_rating: float, now: float, slots: Ints
) -> tuple[Ints, Floats, int, int]:
    items = np.empty(min(len(events), RECENT_EVENTS), np.int32)
    facts = np.empty((len(items), FACTS), np.float32)
    fading = np.zeros(FACTS - DECAYED, np.float32)
    count, read, moment, moment_time, disliked = 0, 0, -1, np.inf, 0
    for row in range(len(events) - 1, -1, -1):
        event = events[row]
        kind = event["type"]
        if kind == IMPRESSION or kind >= RECEIVED or event["item"] >= len(leaders):
            continue
        if read == RECENT_EVENTS:
            break
        read += 1
        age = max(0.0, now - event["time"])
        if event["time"] != moment_time:
            moment, moment_time = moment + 1, event["time"]
            for scale in range(len(MOMENT_HALF_LIVES)):
                fading[scale] = 2.0 ** -min(60.0, moment / MOMENT_HALF_LIVES[scale])
            for scale in range(len(TIME_HALF_LIVES)):
                fading[len(MOMENT_HALF_LIVES) + scale] = 2.0 ** -min(60.0, age / TIME_HALF_LIVES[scale])
        item = np.uint32(leaders[event["item"]] if grouped else event["item"])
        if slots[item] < 0:
            slots[item], items[count] = count, item
            for column in range(FACTS):
                facts[count, column] = 0
            facts[count, LAST_AGE], facts[count, LAST_MOMENT], facts[count, LAST_TYPE] = age, moment, kind
            facts[count, RATING], facts[count, _SEEN_MOMENT] = np.nan, -1
            count += 1
        own = np.uint32(slots[item])
        if kind == RATE:
            if not math.isnan(facts[own, RATING]):
                continue
            facts[own, RATING] = event["value"]

        if kind == UNFAVORITE:
            facts[own, _UNSAVED] = 1
        if kind == FAVORITE and facts[own, _UNSAVED]:
            continue

        shown = interest(kind, event["value"], weights, top_rating)
        if facts[own, _VERDICT] == 0 and is_verdict(kind, shown):
            facts[own, _VERDICT], facts[own, _REFUND] = shown, is_refund(kind, shown)
        facts[own, _KEPT] += int(kind == PURCHASE and shown > 0) - int(is_refund(kind, shown))
        if shown > 0:
            facts[own, LIKING] += shown
            facts[own, FIRST_AGE] = age
            facts[own, SAVES] += (kind == CART) | (kind == FAVORITE)
            if kind == PURCHASE and (facts[own, PURCHASES] == 0 or age > facts[own, FIRST_PURCHASE_AGE] + SAME_ORDER):
                if facts[own, PURCHASES] == 0:
                    facts[own, LAST_PURCHASE_AGE] = age
                facts[own, PURCHASES] += 1
                facts[own, FIRST_PURCHASE_AGE] = age
            if facts[own, _SEEN_MOMENT] != moment:
                facts[own, _SEEN_MOMENT] = moment
                facts[own, VISITS] += 1
                for scale in range(FACTS - DECAYED):
                    facts[own, DECAYED + scale] += fading[scale]
    for place in range(count):
        slots[np.uint32(items[place])] = -1
        if facts[place, _VERDICT] < 0 and not (facts[place, _REFUND] and facts[place, _KEPT] > 0):
            facts[place, LIKING] = facts[place, _VERDICT]
            disliked += 1
    return items[:count], facts[:count], moment + 1, disliked
