from typing import Annotated

import numpy as np
from msgspec import Meta

from nextpick.core.times import DURATION, parse_duration
from nextpick.ranking.context import Context
from nextpick.ranking.rules.rule import Ranked, Rule
from nextpick.ranking.sources.whole_catalog import newest_of, newness
from nextpick.state.arrays import Doubles, Ints, Mask, kernel
from nextpick.state.columns import NumberColumn, TextColumn

_PER_SOURCE = 3
# A post that repeats a story on the page is dropped, and its source needs another in its place.
_MOST_SPARE = 30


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
        dates, stories = (published, catalog.arrived, context.now), (catalog.leaders, catalog.variants.following)
        depth = _PER_SOURCE + (min(context.count, _MOST_SPARE) if catalog.variants else 0)
        overall, by_source, spare = _newest(
            gate, dates, stories, sources.codes, len(sources.vocabulary.texts), count, depth
        )
        half_life = parse_duration(self.half_life)
        chosen = newest_of(by_source, catalog.born(by_source, context.now), half_life, gate, 3 * count)
        # The last place is for posts with no source.
        has_chosen = np.zeros(len(sources.vocabulary.texts) + 1, np.bool_)
        has_chosen[sources.codes[chosen]] = True
        return np.concatenate((overall, chosen, spare[has_chosen[sources.codes[spare]]]))

    def __call__(self, ranked: Ranked, context: Context) -> Ranked:
        born = context.state.catalog.born(ranked.items, context.now)
        return ranked.scaled(newness(born, parse_duration(self.half_life)))


@kernel
def _newest(
    gate: Mask,
    dating: tuple[Doubles, Doubles, float],
    stories: tuple[Ints, Ints],
    sources: Ints,
    source_count: int,
    count: int,
    depth: int,
) -> tuple[Ints, Ints, Ints]:
    """The newest overall, the newest few of each source, and its spare ones for those that others have too."""
    (published, arrived, now), (leaders, following) = dating, stories
    # Each source has a short list, oldest first, and the overall list follows them.
    overall = (source_count + 1) * depth
    items, dates = np.full(overall + count, -1, np.int32), np.full(overall + count, -np.inf)
    # Backwards, since later items are mostly newer, and so most are turned away by one comparison.
    for item in range(len(gate) - 1, -1, -1):
        if gate[item]:
            born, own = published[item] if published[item] <= now else arrived[item], (sources[item] + 1) * depth
            if born > dates[own]:
                # A source's list holds each story once.
                start = own
                for place in range(own, own + depth if following[item] != item else 0):
                    if items[place] >= 0 and leaders[items[place]] == leaders[item]:
                        start = place
                if born > dates[start]:
                    _insert(items, dates, start, own + depth, item, born)
            if born > dates[overall]:
                _insert(items, dates, overall, len(items), item, born)
    first, spare = np.full(overall, -1, np.int32), np.full(overall, -1, np.int32)
    for start in range(0, overall, depth):
        alone = 0
        for rank in range(depth):
            place = start + depth - 1 - rank
            if items[place] >= 0 and alone < _PER_SOURCE:
                (first if rank < _PER_SOURCE else spare)[place] = items[place]
                alone += following[items[place]] == items[place]
    return items[overall:][items[overall:] >= 0], first[first >= 0], spare[spare >= 0]


@kernel
def _insert(items: Ints, dates: Doubles, place: int, end: int, item: int, born: float) -> None:
    while place + 1 < end and dates[place + 1] < born:
        items[place], dates[place] = items[place + 1], dates[place + 1]
        place += 1
    items[place], dates[place] = item, born
