"""A dislike or a low rating pushes down the items that resemble it."""

import numpy as np

from nextpick.models import content
from nextpick.models.graphs import LINK_BUDGET, look_up, spread
from nextpick.ranking.context import Context
from nextpick.ranking.seeds import Seeds
from nextpick.ranking.sources.source import Candidates
from nextpick.state.arrays import Floats

# An item that resembles only dislikes keeps no less than 1 - PUSH of its score.
PUSH = 0.9
# Resemblance below this is noise.
_FAINT = 0.1
_CLEAR_LIKENESS = 0.2


def aversion(context: Context, candidates: Candidates) -> Floats | None:
    """From 0 to 1: how much of an item's resemblance to the user's history is to their dislikes."""
    if not len(context.dislikes.items):
        return None
    sides = context.dislikes, context.likes
    by_words = np.array([_by_words(context, seeds, candidates) for seeds in sides])
    # Long texts on one subject have far lower cosines than labels do, so each is measured against the highest.
    by_words /= max(_CLEAR_LIKENESS, by_words.max(initial=0))
    against, towards = (
        (_by_people(context, seeds, candidates) + words**2) * seeds.totals[2]
        for seeds, words in zip(sides, by_words, strict=True)
    )
    return np.asarray((against / (against + towards + _FAINT)) ** 2, np.float32)


def _by_people(context: Context, seeds: Seeds, candidates: Candidates) -> Floats:
    found = np.zeros((1, len(candidates.items)), np.float32)
    if neighbours := context.model.graphs.get("neighbours"):
        evidence = spread(neighbours, seeds.items, seeds.weights[:, 2:].copy(), context.slots, LINK_BUDGET)
        look_up(evidence.items, evidence.scores, candidates.keys, context.slots, found)
    return found.ravel()


def _by_words(context: Context, seeds: Seeds, candidates: Candidates) -> Floats:
    table, slots = context.state.content.table, context.slots
    wanted = content.query(table, seeds.items, seeds.weights[:, 2:].copy(), *content.NOTHING, slots)
    return content.cosines(table, wanted, candidates.items, slots).ravel()
