"""What the ranker sees: the learned sources' signals, then facts about the item and about the user."""

import numpy as np

from nextpick.models.repurchase import LOG_GAP, RATE, Outlooks, outlook
from nextpick.ranking.context import Context
from nextpick.ranking.sources.roster import LEARNED
from nextpick.ranking.sources.source import Candidates
from nextpick.ranking.sources.whole_catalog import damped_ratings
from nextpick.state import taste
from nextpick.state.arrays import Doubles, Floats, Ints, kernel
from nextpick.state.columns import NumberColumn
from nextpick.state.counters import BOUGHT, DISLIKED, LIKED, SHOWN
from nextpick.state.prefetch import prefetch

NUMBER_FIELDS = 2
_NEVER = 1e10

_ITEM = (
    "quiet for",
    "age",
    "dislike share",
    "purchase share",
    "taken when shown",
    "rating",
    "bought again",
    "usual gap",
)
_NUMBERS = tuple(f"number {index} {what}" for index in range(NUMBER_FIELDS) for what in ("value", "distance"))
_USER = ("idle for", "moments", "items", "repeat share", "last type", "last liking", "pace", "items per moment")
FACTS = (*(f"item: {name}" for name in _ITEM + _NUMBERS), *(f"user: {name}" for name in _USER))
SIGNALS = tuple(f"{source.name}: {signal}" for source in LEARNED for signal in source.signals)
FEATURES = (*SIGNALS, *FACTS, "aversion: score", "blend: score")
AVERSION, BLEND = len(FEATURES) - 2, len(FEATURES) - 1


def write_facts(context: Context, candidates: Candidates, blend: Doubles, features: Floats) -> None:
    """Every row after the sources' signals, but for aversion."""
    state, items, counts, own = context.state, candidates.items, context.state.counters, context.taste
    out = features[len(SIGNALS) : len(FEATURES)]
    about_items = counts.tallies, counts.last_times, candidates.born, items, context.moment, state.top_rating
    _facts(about_items, context.outlooks, candidates.keys, own.facts, own.moments, blend, out)
    for index, name in enumerate(context.model.about.number_fields):
        if isinstance(column := state.catalog.columns.get(name), NumberColumn):
            _closeness(column.values, items, context.likes.items, context.likes.weights, out[len(_ITEM) + 2 * index :])


@kernel
def _facts(
    about_items: tuple[Doubles, Doubles, Doubles, Ints, float, float],
    outlooks: Outlooks,
    keys: Ints,
    facts: Floats,
    moments: int,
    blend: Doubles,
    out: Floats,
) -> None:
    _item_facts(*about_items, out)
    # A model that knows of no purchase leaves these at 0.
    usual = outlook(outlooks, keys[: len(keys) if len(outlooks[0]) else 0])
    for column in range(len(usual)):
        out[6, column], out[7, column] = usual[column, RATE], usual[column, LOG_GAP]
    if len(facts):
        _user_facts(facts, moments, out[len(FACTS) - len(_USER) :])
    for column in range(len(blend)):
        out[-1, column] = blend[column]


@kernel
def _item_facts(
    tallies: Doubles, last_times: Doubles, born: Doubles, items: Ints, moment: float, top_rating: float, out: Floats
) -> None:
    for item in items:
        prefetch(tallies, item)
        prefetch(last_times, item)
    ratings = damped_ratings(tallies, items, top_rating)
    for column, item in enumerate(items):
        liked, disliked, shown = tallies[item, LIKED], tallies[item, DISLIKED], tallies[item, SHOWN]
        out[0, column] = min(_NEVER, moment - last_times[item])
        out[1, column] = max(0.0, min(_NEVER, moment - born[column]))
        out[2, column] = disliked / (disliked + liked + 5)
        out[3, column] = tallies[item, BOUGHT] / (liked + 5)
        out[4, column] = (liked + 1) / (shown + 10) if shown else -1
        out[5, column] = ratings[column]


@kernel
def _closeness(values: Doubles, items: Ints, seeds: Ints, weights: Floats, out: Floats) -> None:
    """A number field, such as a price or a year, and how far it is from those of the user's recent items."""
    for column in range(len(items)):
        value, distance, total = values[items[column]], 0.0, 0.0
        for row in range(min(len(seeds), 12)):
            gap = abs(value - values[seeds[row]])
            if not np.isnan(gap):
                distance += weights[row, 0] * gap
                total += weights[row, 0]
        out[0, column] = -1e30 if np.isnan(value) else max(-1e30, min(1e30, value))
        out[1, column] = min(1e30, distance / total) if total > 0 else -1


@kernel
def _user_facts(facts: Floats, moments: int, out: Floats) -> None:
    visits, pace = 0.0, 0.0
    for row in range(len(facts)):
        visits += facts[row, taste.VISITS]
        pace += facts[row, taste.DECAYED + 3]
    for column in range(out.shape[1]):
        out[0, column], out[1, column], out[2, column] = facts[0, taste.LAST_AGE], moments, len(facts)
        out[3, column], out[4, column] = visits / len(facts), facts[0, taste.LAST_TYPE]
        out[5, column], out[6, column], out[7, column] = facts[0, taste.LIKING], pace, visits / moments
