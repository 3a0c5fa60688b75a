from random import Random
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from nextpick.core.times import DAY
from nextpick.ranking.context import Context
from nextpick.ranking.rules.rule import Ranked, Rule
from nextpick.state.counters import DISLIKED, LIKED, SHOWN

NEW_FOR = 7 * DAY
TRIED_AFTER_EVENTS = 5
TRIED_AFTER_IMPRESSIONS = 200
SHORTEST_LIST = 5


class Explore(Rule, frozen=True, tag="explore"):
    """In a `share` of lists, give the last place to a new item that nobody has tried. Better ones are likelier."""

    STAGE: ClassVar = 2

    share: Annotated[float, Meta(ge=0, le=1)] = 0.1

    def __call__(self, ranked: Ranked, context: Context) -> Ranked:
        if context.count < SHORTEST_LIST or context.seed >= self.share * 2**32:
            return ranked
        tallies = context.state.counters.tallies[ranked.items]
        untried = np.flatnonzero(
            (context.state.catalog.born(ranked.items, context.now) > context.moment - NEW_FOR)
            & (tallies[:, LIKED] + tallies[:, DISLIKED] < TRIED_AFTER_EVENTS)
            & (tallies[:, SHOWN] < TRIED_AFTER_IMPRESSIONS)
        )
        if not len(untried) or untried[0] < context.count:
            return ranked
        (place,) = Random(context.seed).choices(untried.tolist(), (1 / np.arange(1, len(untried) + 1)).tolist())
        return ranked.moved(place, context.count - 1)

    def reason(self, context: Context, item: int) -> str:
        return "New, and worth a look"
