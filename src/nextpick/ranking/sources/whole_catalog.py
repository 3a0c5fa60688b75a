"""Sources that can score any item, the same for everyone: by rating, by age, or simply all of them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import Struct

from nextpick.core.times import DAY
from nextpick.models.graphs import best
from nextpick.ranking.context import Context
from nextpick.ranking.sources.source import Candidates, Source, open_items
from nextpick.state.arrays import Doubles, Floats, Ints, Mask, kernel
from nextpick.state.counters import EVER, RATING_SUM, RATINGS

# Each item starts with this many middling ratings, so that a few perfect ones cannot put it on top.
PRIOR_RATINGS = 10
PRIOR_RATING = 0.6
_ARRIVALS = 100


class _Scan(Struct, frozen=True):
    scores: Callable[[Ints], Doubles]
    wording: Callable[[int], str]

    def nominees(self, gate: Mask, count: int) -> Ints:
        items = open_items(gate)
        return best(items, self.scores(items).astype(np.float32)[:, None], gate, count)

    def write(self, candidates: Candidates, out: Floats) -> None:
        out[0] = self.scores(candidates.items)

    def reason(self, item: int) -> str:
        return self.wording(item)

    def seed_of(self, item: int) -> None:
        return None


class _Newness(Struct, frozen=True):
    context: Context
    among: Callable[[Mask], Ints]

    def nominees(self, gate: Mask, count: int) -> Ints:
        items = self.among(gate)
        return newest_of(items, self.context.state.catalog.born(items, self.context.now), DAY, gate, count)

    def write(self, candidates: Candidates, out: Floats) -> None:
        _write_newness(candidates.born, out)

    def reason(self, item: int) -> str:
        return "New"

    def seed_of(self, item: int) -> None:
        return None


@kernel
def damped_ratings(tallies: Doubles, items: Ints, top_rating: float) -> Doubles:
    """The mean rating, pulled towards the prior, as a share of the best rating."""
    found = np.empty(len(items))
    for row, item in enumerate(items):
        total = min(tallies[item, RATING_SUM] / top_rating, tallies[item, RATINGS])
        found[row] = (total + PRIOR_RATINGS * PRIOR_RATING) / (tallies[item, RATINGS] + PRIOR_RATINGS)
    return found


@kernel
def newness(born: Doubles, half_life: float) -> Doubles:
    """1 for the newest, and a half for one that is `half_life` older. It goes on falling, but slowly."""
    newest, found = -np.inf, np.empty(len(born))
    for time in born:
        newest = max(newest, time)
    for row, time in enumerate(born):
        found[row] = 1 / (1 + (newest - time) / half_life)
    return found


@kernel
def newest_of(items: Ints, born: Doubles, half_life: float, gate: Mask, count: int) -> Ints:
    scores = np.empty((len(items), 1), np.float32)
    for row, score in enumerate(newness(born, half_life)):
        scores[row, 0] = score
    return best(items, scores, gate, count)


@kernel
def _write_newness(born: Doubles, out: Floats) -> None:
    for column, score in enumerate(newness(born, DAY)):
        out[0, column] = score


def _top_rated(context: Context) -> _Scan:
    tallies, top = context.state.counters.tallies, context.state.top_rating

    def wording(item: int) -> str:
        count = round(tallies[item, RATINGS])
        return f"Rated {tallies[item, RATING_SUM] / count:.1f} by {count:,} {'person' if count == 1 else 'people'}"

    return _Scan(lambda items: damped_ratings(tallies, items, top) * (tallies[items, RATINGS] > 0), wording)


def _newly_described(context: Context) -> _Newness:
    """Where there is a catalog, an id that only events name is more likely a mistake than a new item."""
    described = context.state.catalog.described
    return _Newness(context, lambda gate: open_items(gate & described[: len(gate)] if described.any() else gate))


def _arrivals(context: Context) -> _Newness:
    return _Newness(context, partial(context.state.catalog.newest, _ARRIVALS))


def _catalog(context: Context) -> _Scan:
    log_counts = context.state.counters.log_counts
    return _Scan(
        lambda items: np.logaddexp2(log_counts[items, EVER], 0.1),
        lambda item: "Popular with everyone" if log_counts[item, EVER] > 2 else "From the catalog",
    )


TOP_RATED = Source("top-rated", ("rating",), _top_rated, personal=False)
NEW = Source("new", ("newness",), _newly_described, personal=False)
ARRIVALS = Source("arrivals", ("newness",), _arrivals, quota=10, personal=False)
CATALOG = Source("catalog", ("popularity",), _catalog, personal=False)
