"""Chooses the moments at which a replay asks for a list."""

import numpy as np

from nextpick.core.settings import Settings
from nextpick.evaluation.history import History
from nextpick.evaluation.replay import Moment
from nextpick.ranking.rules.cap import occurrence
from nextpick.state.arrays import Longs
from nextpick.state.interest import PURCHASE, RATE, by_type_code, interests
from nextpick.state.ratings import top_rating, top_ratings

# A choice shows at least this share of its type's usual interest: 4 of 5 stars does, and a glance at a page does not.
CLEAR_INTEREST = 0.5
_LARGE_BASKET = 100


def choices(settings: Settings, history: History) -> Longs:
    """The rows of the events that a good list would have foreseen."""
    events, votes = history.events, np.zeros(4)
    rated = np.flatnonzero(events["type"] == RATE)
    rated = rated[np.unique(history.actors[rated].astype(np.int64) << 32 | events["item"][rated], return_index=True)[1]]
    top_ratings(events["value"][rated], np.ones(len(rated), np.bool_), votes)
    weights = by_type_code({name: kind.weight for name, kind in settings.event_types().items()}, history.types)
    shown = interests(events, weights, np.full(len(events), settings.top_rating or top_rating(votes)))
    chosen = (shown > 0) & (shown >= CLEAR_INTEREST * weights[events["type"]])
    if settings.preset != "shop":
        consuming = by_type_code({name: kind.consumes for name, kind in settings.event_types().items()}, history.types)
        had = np.flatnonzero(consuming[events["type"]])
        pairs = history.actors[had].astype(np.int64) << 32 | events["item"][had]
        _, firsts, places = np.unique(pairs, return_index=True, return_inverse=True)
        chosen[had] &= events["time"][had] == events["time"][had[firsts]][places]
    return np.flatnonzero(chosen)


def sample_moments(
    history: History, rows: Longs, most: int, per_user: int, seed: int, worth: float = np.inf
) -> list[Moment]:
    """In time order. The cap per user keeps a few very active ones from deciding everything.

    A moment is worth the root of its number of choices, and together they are worth no more than `worth`.
    """
    if not len(rows):
        return []
    rows = rows[np.lexsort((history.actors[rows], history.events["time"][rows]))]
    events, actors = history.events[rows], history.actors[rows]
    edges = np.flatnonzero(np.concatenate(([True], (np.diff(actors) != 0) | (np.diff(events["time"]) != 0), [True])))
    shuffled = np.random.default_rng(seed).permutation(len(edges) - 1)
    picked = shuffled[occurrence(actors[edges[shuffled]].astype(np.float64)) < per_user][:most]
    picked = picked[np.cumsum(np.sqrt(np.minimum(np.diff(edges)[picked], _LARGE_BASKET))) <= worth]
    items, grades = events["item"].copy(), (1 + (events["type"] == PURCHASE)).astype(np.int32)
    return [
        Moment(history.users.texts[actors[start]], float(events[start]["time"]), items[start:end], grades[start:end])
        for start, end in zip(edges[np.sort(picked)], edges[np.sort(picked) + 1], strict=True)
    ]
