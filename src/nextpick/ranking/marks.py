"""What a user's whole history says against offering each item in it."""

import numpy as np

from nextpick.models.repurchase import BOUGHT_AGAIN, RATE, Outlooks, outlook
from nextpick.state import interest
from nextpick.state.arrays import Floats, Ints, kernel
from nextpick.state.interest import EventRows
from nextpick.state.prefetch import prefetch

BLOCKED, DISLIKED, CONSUMED, PASSED, GLANCED, LASTING, _BOUGHT, _BOUGHT_TWICE, _JUDGED, _REFUNDED = (
    1 << bit for bit in range(10)
)
# Small enough to stay in the processor's cache, as a table of all the items would not.
_SIEVE = 2048


@kernel
def marks_of(
    events: EventRows,
    leaders: Ints,
    grouped: bool,
    consuming: Floats,
    weights: Floats,
    top_rating: float,
    since: float,
    slots: Ints,
) -> tuple[Ints, Ints]:
    """The items or, if any are `grouped`, their leaders, and the marks of each.

    Unless `since` is NaN, a pass or a glance counts only after that time, and does not consume.
    """
    items, marks, count = np.empty(len(events), np.int32), np.zeros(len(events), np.int32), 0
    last_bought, kept = np.empty(len(events)), np.zeros(len(events), np.int32)
    for row in range(len(events)):
        prefetch(leaders if grouped else slots, events[row]["item"])
    for row in range(len(events) - 1, -1, -1):
        named, kind, time = events[row]["item"], events[row]["type"], events[row]["time"]
        if named >= len(leaders):
            continue
        item = np.uint32(leaders[named] if grouped else named)
        items[count], slot = item, slots[item]
        place = np.uint32(count if slot < 0 else slot)
        slots[item], count = place, count + (slot < 0)
        mark, shown = marks[place], interest.interest(kind, events[row]["value"], weights, top_rating)
        if kind & ~interest.RECEIVED == interest.BLOCK:
            mark |= BLOCKED
        if not np.isnan(since) and (kind == interest.PASS) | (kind == interest.VIEW) | (kind == interest.IMPRESSION):
            if time > since:
                mark |= PASSED if kind == interest.PASS else GLANCED
        elif consuming[kind]:
            mark |= CONSUMED
        refund = interest.is_refund(kind, shown)
        if interest.is_verdict(kind, shown):
            verdict = _JUDGED | DISLIKED * (shown < 0 and kind != interest.PASS) | _REFUNDED * refund
            mark |= 0 if mark & _JUDGED else verdict
        kept[place] -= refund
        if kind == interest.PURCHASE and shown > 0:
            kept[place] += 1
            last_bought[place] = last = last_bought[place] if mark & _BOUGHT else time
            mark |= _BOUGHT | _BOUGHT_TWICE * (last - time > interest.SAME_ORDER)
        marks[place] = mark
    for row in range(count):
        slots[np.uint32(items[row])] = -1
        if marks[row] & _REFUNDED and kept[row] > 0:
            marks[row] &= ~DISLIKED
    return items[:count], marks[:count]


@kernel
def events_about(events: EventRows, items: Ints) -> EventRows:
    """Those with the items, and all those with a few others."""
    found, count, wanted = np.empty_like(events), 0, np.zeros(_SIEVE, np.bool_)
    for item in items:
        wanted[item % _SIEVE] = True
    for row in range(len(events)):
        if wanted[np.uint32(events[row]["item"]) % _SIEVE]:
            found[count] = events[row]
            count += 1
    return found[:count]


@kernel
def barred(items: Ints, marks: Ints, barring: int, outlooks: Outlooks) -> Ints:
    """The items that have any of the `barring` marks. `LASTING` is set here, for one bought once and seldom again."""
    found, places, count = np.empty(len(items), np.int32), np.empty(len(items), np.uint32), 0
    for place in range(len(items) if barring & LASTING else 0):
        found[count], places[count] = items[place], place
        count += marks[place] & (_BOUGHT | _BOUGHT_TWICE) == _BOUGHT
    usual = outlook(outlooks, found[:count])
    for row in range(count):
        marks[places[row]] |= LASTING * (usual[row, RATE] < np.float32(BOUGHT_AGAIN))
    count = 0
    for place in range(len(items)):
        found[count] = items[place]
        count += marks[place] & barring != 0
    return found[:count]
