"""Chooses the one reason that each item on a page is given."""

from functools import lru_cache

import numpy as np

from nextpick.ranking.panel import Seat
from nextpick.ranking.pipeline import Ranking
from nextpick.ranking.rules.pin import Pin
from nextpick.ranking.sources.source import Source
from nextpick.state.arrays import Doubles, Floats, Longs, kernel

# A personal reason is the more useful one, unless its source barely supports the item.
_GENERAL_DISCOUNT = 0.2
_OWN_ITEMS = ("history", "repurchase")


def reasons(ranking: Ranking) -> list[str]:
    page, panel, imposed = ranking.page, ranking.panel, _imposed(ranking)
    tellers = _most_telling(ranking.judged.support, page.rows, _tellingness(panel.seats, ranking.context.blurs))
    return [
        imposed.get(item) or (panel.members[teller][1].reason(item) if teller >= 0 else "From the catalog")
        for item, teller in zip(page.items.tolist(), tellers.tolist(), strict=True)
    ]


@lru_cache(1024)
def _tellingness(seats: tuple[Seat, ...], blurs: bool) -> Doubles:
    def of(source: Source) -> float:
        # Another source's reason may name a person, even one who has blocked the user, so a public key gets none.
        if blurs and source.personal and source.name != "people":
            return 0.0
        return 1e6 if source.name in _OWN_ITEMS else 1.0 if source.personal else _GENERAL_DISCOUNT

    return np.array([of(seat.source) for seat in seats], np.float64)


@kernel
def _most_telling(support: Floats, columns: Longs, tellingness: Doubles) -> Longs:
    """The member whose reason each candidate is given, or -1 if none supports it."""
    found = np.empty(len(columns), np.int64)
    for place, column in enumerate(columns):
        found[place], most = -1, 0.0
        for member in range(len(support)):
            if support[member, column] * tellingness[member] > most:
                found[place], most = member, support[member, column] * tellingness[member]
    return found


def _imposed(ranking: Ranking) -> dict[int, str]:
    """The reasons of the rules that put an item on the page."""
    found, count, before = {}, ranking.context.count, ranking.scored
    for rule, after in ranking.steps:
        if after is not before or isinstance(rule, Pin):
            had = set() if isinstance(rule, Pin) else set(before.items[:count].tolist())
            for item in after.items[:count].tolist():
                if item not in had and (reason := rule.reason(ranking.context, item)):
                    found[item] = reason
        before = after
    return found
