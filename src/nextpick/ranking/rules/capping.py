"""Holds a page to all its caps at once. One after another, an item that the second drops would use up the first."""

from collections.abc import Sequence

import numpy as np

from nextpick.ranking.context import Context
from nextpick.ranking.rules.cap import Cap
from nextpick.ranking.rules.rule import Ranked
from nextpick.state.arrays import Ints, Longs, Mask, kernel

# Each code takes a counter. Past this many, it is quicker to number the candidates' own values afresh.
_MOST_CODES = 100_000


def capped(caps: Sequence[Cap], ranked: Ranked, pinned: Ints, on_page: Ints, context: Context) -> list[Ranked]:
    """The list after each cap. `pinned` items stand aside, and only those `on_page` use up its limits."""
    due = np.array([item in on_page for item in pinned.tolist()], np.bool_)
    turns, refusers = _judged(caps, ranked.items, pinned, due, context)
    if not due.all() and (refusers < 0).sum() + due.sum() < context.count:
        # On a short page, a later pin moves up to its end.
        turns, refusers = _judged(caps, ranked.items, pinned, np.ones_like(due), context)
    places, lists = np.arange(len(turns)), []
    for number, cap in enumerate(caps):
        places = places[np.argsort(turns[places], kind="stable")] if cap.fill else places[refusers[places] != number]
        lists.append(ranked.take(places))
    return lists


def _judged(caps: Sequence[Cap], items: Ints, pinned: Ints, due: Mask, context: Context) -> tuple[Longs, Longs]:
    items, starts, values, used, kinds = np.concatenate((pinned, items)), [], [], 0, 0
    # A variant of a later pin would take that pin's place for good.
    counted = np.array([due | (cap.field == "group") for cap in caps])
    for cap in caps:
        offsets, codes = cap.values(context, items)
        if codes.max(initial=0) > _MOST_CODES:
            codes = np.unique(codes, return_inverse=True)[1].astype(np.int32)
        starts.append(offsets + used)
        values.append(codes.astype(np.int64) + kinds)
        used, kinds = used + len(codes), kinds + int(codes.max(initial=-1)) + 1
    limits, fills = np.array([min(cap.limit, len(items)) for cap in caps]), np.array([cap.fill for cap in caps])
    wanted = context.count + 1
    turns, refusers = _take_turns(np.array(starts), np.concatenate(values), kinds, limits, fills, counted, wanted)
    return turns[len(pinned) :], refusers[len(pinned) :]


@kernel
def _take_turns(
    starts: Longs, values: Longs, kinds: int, limits: Longs, fills: Mask, counted: Mask, wanted: int
) -> tuple[Longs, Longs]:
    """For each item, the turn in which it is taken, and the cap that drops it or -1. The pins come first.

    Each turn raises the limits of the caps that fill. Once the page is full, the last turn takes all the rest.
    """
    caps, pins, size = len(limits), counted.shape[1], starts.shape[1] - 1
    turns, refusers, held = np.zeros(size, np.int64), np.full(size, -1, np.int64), np.zeros(kinds, np.int64)
    for cap in range(caps):
        for row in range(pins):
            for place in range(starts[cap, row], starts[cap, row + 1]):
                held[values[place]] += counted[cap, row]
    turn, taken, waiting = 1, 0, np.arange(pins, size)
    while len(waiting):
        left = 0
        for row in waiting:
            waits = False
            for cap in range(caps):
                for place in range(starts[cap, row], starts[cap, row + 1]):
                    if fills[cap]:
                        waits |= held[values[place]] >= limits[cap] * turn
                    elif held[values[place]] >= limits[cap]:
                        refusers[row] = cap
            if refusers[row] < 0 and waits:
                waiting[left], left = row, left + 1
            elif refusers[row] < 0:
                turns[row], taken = turn, taken + 1
                for cap in range(caps):
                    for place in range(starts[cap, row], starts[cap, row + 1]):
                        held[values[place]] += 1
        # Later turns grow, so that a long page of one value takes few passes.
        waiting, turn = waiting[:left], turn + (size + 1 if taken >= wanted else 1 + turn // 16)
    return turns, refusers
