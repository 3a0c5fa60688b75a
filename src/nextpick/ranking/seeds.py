"""The items of a user's history that sources start from, and how each fades."""

import numpy as np
from msgspec import Struct

from nextpick.core.times import DAY, YEAR
from nextpick.models.dataset import strength
from nextpick.state.arrays import NO_ITEMS, Floats, Ints, kernel
from nextpick.state.taste import LAST_AGE, LAST_MOMENT, LIKING, Taste

# An item fades both with each later moment of the user's history, and with the time that passed until the last one.
# The first scale is the one that a source uses when it stands alone.
HALF_LIVES = {"lately": (8.0, 30 * DAY), "just now": (0.8, 3 * DAY), "overall": (80.0, 2 * YEAR)}
SCALES = tuple(HALF_LIVES)
MOST_SEEDS = 120
_strength = kernel(strength)
_RATES = 1 / np.array(list(HALF_LIVES.values()))


class Seeds(Struct, frozen=True):
    """Most recent first. Each column of `weights` is a time scale, and sums to 1. `totals` are the sums before that."""

    items: Ints
    strengths: Floats
    weights: Floats
    totals: Floats


_NO_SEEDS = Seeds(
    NO_ITEMS, np.zeros(0, np.float32), np.zeros((0, len(SCALES)), np.float32), np.zeros(len(SCALES), np.float32)
)


def seeds_of(taste: Taste, sign: int) -> Seeds:
    """The items liked or, with a sign of -1, disliked."""
    some = len(taste.items) if sign > 0 else taste.disliked
    return Seeds(*_seeds(taste.items, taste.facts, sign)) if some else _NO_SEEDS


@kernel
def _seeds(known: Ints, facts: Floats, sign: int) -> tuple[Ints, Floats, Floats, Floats]:
    items, strengths, count = np.empty(MOST_SEEDS, np.int32), np.empty(MOST_SEEDS, np.float32), 0
    weights, totals = np.empty((MOST_SEEDS, len(_RATES)), np.float32), np.zeros(len(_RATES), np.float32)
    for row in range(len(known)):
        if count == MOST_SEEDS:
            break
        if sign * facts[row, LIKING] > 0:
            items[count], strengths[count] = known[row], _strength(facts[row, LIKING])
            moments, seconds = facts[row, LAST_MOMENT], facts[row, LAST_AGE] - facts[0, LAST_AGE]
            for scale in range(len(_RATES)):
                halvings = moments * _RATES[scale, 0] + seconds * _RATES[scale, 1]
                weights[count, scale] = strengths[count] * 2.0 ** -min(40.0, halvings)
                totals[scale] += weights[count, scale]
            count += 1
    for row in range(count):
        for scale in range(len(_RATES)):
            weights[row, scale] /= totals[scale]
    return items[:count], strengths[:count], weights[:count], totals
