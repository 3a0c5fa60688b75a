"""The score called `model`, from 0 to 1: the learned ranker's where there is one, or else the blend's."""

import math

import numpy as np
from msgspec import Struct

from nextpick.models import trees
from nextpick.models.model import Model, once_per_model
from nextpick.ranking.aversion import PUSH, aversion
from nextpick.ranking.context import Context
from nextpick.ranking.features import AVERSION, BLEND, FEATURES, write_facts
from nextpick.ranking.focus import focus
from nextpick.ranking.panel import Panel
from nextpick.ranking.sources.source import Candidates
from nextpick.ranking.variant_choice import variant_factors
from nextpick.state.arrays import Doubles, Floats, Ints, kernel
from nextpick.state.interest import SAME_ORDER
from nextpick.storage.array_folders import unpack

_LIKENESS = [FEATURES.index(f"{source}: lately") for source in ("content", "vectors", "categories")]
_LEAST_FIT = 0.02
_NO_ODDS = np.zeros(0, np.float32)
_PURCHASES, _PURCHASE_AGE = FEATURES.index("history: purchases"), FEATURES.index("history: last purchase age")


class Judged(Struct, frozen=True):
    """Each array has a column for each candidate. `by_trees` says whether the ranker gave the scores."""

    candidates: Candidates
    features: Floats
    support: Floats
    aversion: Floats | None
    scores: Doubles
    by_trees: bool


def judge(context: Context, panel: Panel, items: Ints, learned: bool) -> Judged:
    state = context.state
    grouped = bool(state.catalog.variants)
    candidates = Candidates(context, items, state.catalog.leaders.take(items) if grouped else items)
    features = panel.signals(candidates)
    support, scores = panel.blend(features)
    averse = aversion(context, candidates) if state.settings.preset != "people" else None
    by_trees = learned and split_rows(context.model) is not None
    if learned:
        write_facts(context, candidates, scores, features)
        if averse is not None:
            features[AVERSION] = averse
        scores = scores_of(context.model, features)
        if by_trees:
            focus(state.categories.table, context.likes.items, items, scores)
            if context.stated:
                scores = _leaning_to_stated(context, features, scores)
        _rest_purchases(features[_PURCHASES], features[_PURCHASE_AGE], scores)
    elif averse is not None:
        _push_down(scores, averse)
    if grouped:
        scores *= variant_factors(context, items)
    return Judged(candidates, features, support, averse, scores, by_trees)


def scores_of(model: Model, features: Floats) -> Doubles:
    rows = split_rows(model)
    log_odds = _NO_ODDS if rows is None else trees.score(model.parts["ranker"], rows, features)
    return _scores(features, BLEND, AVERSION, log_odds)


def _leaning_to_stated(context: Context, features: Floats, scores: Doubles) -> Doubles:
    """The ranker may have seen nobody who stated an interest. Their words count all the same, less as they act."""
    likeness = np.maximum(features[_LIKENESS], 0)
    fit = (likeness / likeness.max(axis=1, initial=1e-30)[:, None]).sum(axis=0)
    if not fit.any():
        return scores
    share = float(context.stated_weights[0] / (1 + context.stated_weights[0]))
    return np.asarray(scores ** (1 - share) * (_LEAST_FIT + (1 - _LEAST_FIT) * fit / fit.max()) ** share)


@kernel
def _scores(features: Floats, blend: int, averse: int, log_odds: Floats) -> Doubles:
    """Without `log_odds`, the blend's. Rows are arguments: numba's cache would keep them when the roster changes."""
    scores = np.empty(features.shape[1])
    for column in range(len(scores)):
        scores[column] = 1 / (1 + math.exp(-np.float64(log_odds[column]))) if len(log_odds) else features[blend, column]
    _push_down(scores, features[averse])
    return scores


@kernel
def _push_down(scores: Doubles, averse: Floats) -> None:
    """The ranker may learn that dislikes foretell little. The user is promised that they count all the same."""
    for column in range(len(scores)):
        scores[column] *= 1 - PUSH * averse[column]


@kernel
def _rest_purchases(purchases: Floats, ages: Floats, scores: Doubles) -> None:
    """A replay holds too few moments just after an order for the ranker to learn that it is not wanted again."""
    for column in range(len(scores)):
        if purchases[column] > 0 and ages[column] < SAME_ORDER:
            scores[column] *= 1 - PUSH


@once_per_model
def split_rows(model: Model) -> Ints | None:
    """The row of the features that each split reads. None if there is no ranker, or it needs a feature that is gone."""
    if "ranker" not in model.parts:
        return None
    names = unpack(model.parts["ranker"]["names"])
    rows = np.array([FEATURES.index(name) if name in FEATURES else -1 for name in names], np.int32)
    rows = rows[model.parts["ranker"]["features"]]
    return rows if (rows >= 0).all() else None
