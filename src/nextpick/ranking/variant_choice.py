"""Which variant of a product is shown: the one that the user last had, or else the most liked."""

import numpy as np

from nextpick.ranking.context import Context
from nextpick.state.arrays import Doubles, Ints, kernel
from nextpick.state.counters import LIKED
from nextpick.state.interest import IMPRESSION, PURCHASE, RECEIVED, EventRows

_NOT_THEIRS = 0.3
_TIE = 1e-6


def variant_factors(context: Context, items: Ints) -> Doubles:
    """A factor for each item's score, which is 1 for an item with no variants."""
    state = context.state
    variants, events = (
        state.catalog.variants,
        context.profile.events if context.personal else context.profile.events[:0],
    )
    return _factors(events, variants.leaders, variants.following, state.counters.tallies, items, context.slots)


def touched(context: Context, leader: int) -> int:
    """The member of a group that the request names, or that the user last acted on."""
    if not (variants := context.state.catalog.variants) or variants.following[leader] == leader:
        return leader
    events = context.profile.events
    own = events["item"][(events["type"] != IMPRESSION) & (events["type"] < RECEIVED)] if context.personal else []
    items = np.concatenate((own, context.items)).astype(np.int32)
    items = items[items < len(context.state.catalog)]
    members = items[variants.leaders[items] == leader]
    return int(members[-1]) if len(members) else leader


@kernel
def _factors(events: EventRows, leaders: Ints, following: Ints, tallies: Doubles, items: Ints, slots: Ints) -> Doubles:
    # A purchase says more of which size is theirs than a later look at another.
    for bought in (False, True):
        for event in events:
            acted = event["type"] == PURCHASE if bought else event["type"] != IMPRESSION and event["type"] < RECEIVED
            if acted and event["item"] < len(leaders):
                slots[leaders[event["item"]]] = event["item"]
    factors = np.ones(len(items))
    for row, item in enumerate(items):
        if following[item] != item and slots[leaders[item]] != item:
            factors[row] = (_NOT_THEIRS if slots[leaders[item]] >= 0 else 1) - _TIE / (1 + tallies[item, LIKED])
    for event in events:
        if event["item"] < len(leaders):
            slots[leaders[event["item"]]] = -1
    return factors
