"""How much interest an event shows. Counters, training and ranking all ask here."""

import math
from collections.abc import Mapping

import numpy as np

from nextpick.core import limits
from nextpick.core.event_types import BUILT_IN_TYPES
from nextpick.core.times import HOUR
from nextpick.expressions.table import Vocabulary
from nextpick.state.arrays import Doubles, Floats, kernel

VIEW, FAVORITE, CART, PURCHASE, RATE, LIKE, DISLIKE, PASS, BLOCK, IMPRESSION, TAG, MESSAGE, REFUND, UNFAVORITE = range(
    len(BUILT_IN_TYPES)
)
# Set on the type of an event that someone else did to this user.
RECEIVED = 128

# Below this share of the best rating, a rating counts against the item: 2.5 of 5 does, and 3 does not.
NEUTRAL_RATING = 0.55
# A view of this many seconds counts as one view.
USUAL_READ = 30.0
# Two purchases this close together are one order.
SAME_ORDER = HOUR

EVENT = np.dtype([("time", "<f8"), ("position", "<i8"), ("item", "<i4"), ("value", "<f4"), ("type", "u1")])
EventRows = np.typing.NDArray[np.void]


def by_type_code(values: Mapping[str, float], types: Vocabulary) -> Floats:
    """A table with a row for every possible code. A type that is no longer declared gets 0."""
    table = np.zeros(256, np.float32)
    for name, code in types.codes.items():
        if code < limits.EVENT_TYPES:
            table[code] = values.get(name, 0)
    return table


@kernel
def interest(kind: int, value: float, weights: Floats, top_rating: float) -> float:
    weight = float(weights[kind])
    if math.isnan(value):
        return weight
    if kind == RATE:
        return weight * max(-1.0, min(1.0, (value / top_rating - NEUTRAL_RATING) / (1 - NEUTRAL_RATING)))
    # Many clients send 0 for a value that they do not know.
    if kind == VIEW and value > 0:
        return weight * min(2.0, math.log1p(value) / math.log1p(USUAL_READ))
    if kind == PURCHASE and value < 0:
        return float(weights[REFUND])
    if kind == PURCHASE and value > 1:
        return weight * min(2.0, 1 + 0.25 * math.log2(value))
    return weight


@kernel
def interests(events: EventRows, weights: Floats, top_ratings: Doubles) -> Floats:
    found = np.empty(len(events), np.float32)
    for row in range(len(events)):
        found[row] = interest(events[row]["type"], events[row]["value"], weights, top_ratings[row])
    return found


@kernel
def shows_dislike(events: EventRows, weights: Floats, top_rating: float) -> bool:
    for row in range(len(events)):
        kind, value = events[row]["type"], events[row]["value"]
        # Nothing else can be below zero, and most events are then spared a logarithm.
        if ((weights[kind] < 0) | (kind == RATE) | (value < 0)) and interest(kind, value, weights, top_rating) < 0:
            return True
    return False


@kernel
def is_refund(kind: int, shown: float) -> bool:
    """It counts against an item only if the user has had as many refunds of it as purchases."""
    return (shown < 0) & ((kind == REFUND) | (kind == PURCHASE))


@kernel
def is_verdict(kind: int, shown: float) -> bool:
    """A verdict overrules the negative ones before it. A mere view of a disliked item does not."""
    return (shown < 0) | (kind == RATE) | (kind == LIKE) | (kind == FAVORITE) | (kind == PURCHASE)
