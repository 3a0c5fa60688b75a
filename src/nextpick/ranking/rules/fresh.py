from typing import Annotated

import numpy as np
from msgspec import Meta

from nextpick.core.times import DURATION, parse_duration
from nextpick.models.graphs import best
from nextpick.ranking.context import Context
from nextpick.ranking.rules.rule import Ranked, Rule
from nextpick.ranking.sources.whole_catalog import newness
from nextpick.state.arrays import Doubles, Ints, Mask, kernel
from nextpick.state.columns import NumberColumn, TextColumn

_PER_SOURCE = 3


class Fresh(Rule, frozen=True, tag="fresh"):
    """Bring in the newest items, overall and of each source, and halve the score of one that is `half_life` older.

    The score goes on falling with age, but slowly, so that old items keep their order.
    """

    half_life: Annotated[str, Meta(pattern=DURATION)] = "2d"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not parse_duration(self.half_life):
            raise ValueError('"half_life" must be more than zero')

    def wanted(self, context: Context, gate: Mask, short: bool) -> Ints:
        catalog, count = context.state.catalog, context.count + 10
        sources, published = catalog.column("source", TextColumn), catalog.column("published", NumberColumn).values
        dates = published, catalog.arrived, context.now
        overall, by_source = _newest(gate, *dates, sources.codes, len(sources.vocabulary.texts), count)
        scores = self._newness(by_source, context).astype(np.float32)
        return np.concatenate((overall, best(by_source, scores[:, None], gate, 3 * count)))

    def __call__(self, ranked: Ranked, context: Context) -> Ranked:
        return ranked.scaled(self._newness(ranked.items, context))

    def _newness(self, items: Ints, context: Context) -> Doubles:
        return newness(context.state.catalog.born(items, context.now), parse_duration(self.half_life))


@kernel
def _newest(
    gate: Mask, published: Doubles, arrived: Doubles, now: float, sources: Ints, source_count: int, count: int
) -> tuple[Ints, Ints]:
    """Each source has a short list, oldest first, and the overall list follows them."""
    overall = (source_count + 1) * _PER_SOURCE
    items, dates = np.full(overall + count, -1, np.int32), np.full(overall + count, -np.inf)
    # Backwards, since later items are mostly newer, and so most are turned away by one comparison.
    for item in range(len(gate) - 1, -1, -1):
        if gate[item]:
            born, own = published[item] if published[item] <= now else arrived[item], (sources[item] + 1) * _PER_SOURCE
            if born > dates[own]:
                _insert(items, dates, own, own + _PER_SOURCE, item, born)
            if born > dates[overall]:
                _insert(items, dates, overall, len(items), item, born)
    return items[overall:][items[overall:] >= 0], items[:overall][items[:overall] >= 0]


@kernel
def _insert(items: Ints, dates: Doubles, place: int, end: int, item: int, born: float) -> None:
    while place + 1 < end and dates[place + 1] < born:
        items[place], dates[place] = items[place + 1], dates[place + 1]
        place += 1
    items[place], dates[place] = item, born
