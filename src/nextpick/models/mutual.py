"""The chance that one person says yes to another.

Most of it is how readily the first says yes and how often the second is told so, which live state counts.
The model adds who suits whom: factors fitted to what those two rates leave unexplained.
"""

import math

import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import Dataset
from nextpick.models.least_squares import solve_each
from nextpick.state.arrays import Doubles, Floats, Ints, kernel
from nextpick.state.interest import LIKE
from nextpick.state.people import DECISIONS, GOT, GOT_YES, SAID, SAID_YES
from nextpick.storage.array_folders import Arrays

FACTORS = 8
ROUNDS = 8
# Everyone starts with this many decisions at the overall rate.
PRIOR_DECISIONS = 4.0
# A factor must explain more than chance would in a person's decisions, so the penalty grows with their root.
PENALTY = 1.0
NO_FACTORS: Floats = np.zeros((0, 2, FACTORS), np.float32)


def fit(data: Dataset) -> Arrays | None:
    """For each person, a row of factors for their taste and one for their appeal."""
    if data.state.settings.preset != "people" or not (given := surprises_of(data)).nnz:
        return None
    got, penalty = given.T.tocsr(), penalty_for(given.nnz, int(np.count_nonzero(np.diff(given.indptr))))
    appeals = first_guess(data.item_count, data.seed)
    for _ in range(ROUNDS):
        tastes = step(given, appeals, penalty)
        appeals = step(got, tastes, penalty)
    return stored(tastes, appeals)


def surprises_of(data: Dataset) -> sp.csr_array:
    """People by people: each last decision, less its chance by the two rates alone."""
    numbers = np.array([data.state.catalog.ids.codes.get(user, -1) for user in data.user_ids], np.int32)
    rows = np.flatnonzero(np.isin(data.events["type"], DECISIONS) & (numbers[data.users] >= 0))[::-1]
    choosers, chosen = numbers[data.users[rows]], data.events["item"][rows]
    _, last = np.unique(choosers.astype(np.int64) << 32 | chosen, return_index=True)
    choosers, chosen, said_yes = choosers[last], chosen[last], data.events["type"][rows[last]] == LIKE
    people = data.state.people
    surprises = said_yes - chances(people.tallies, people.yes_rate, NO_FACTORS, choosers, chosen)
    return sp.csr_array((surprises.astype(np.float32), (choosers, chosen)), (data.item_count, data.item_count))


def penalty_for(decisions: int, choosers: int) -> Floats:
    return np.eye(FACTORS, dtype=np.float32) * np.float32(PENALTY * math.sqrt(decisions / choosers))


def first_guess(people: int, seed: int) -> Floats:
    return np.random.default_rng(seed).normal(0, 0.3, (people, FACTORS)).astype(np.float32)


def step(surprises: sp.csr_array, others: Floats, penalty: Floats) -> Floats:
    offsets, rows = surprises.indptr.astype(np.int64), surprises.indices.astype(np.int32)
    return solve_each(others, offsets, rows, surprises.data, penalty)


def stored(tastes: Floats, appeals: Floats) -> Arrays:
    return {"factors": np.stack((tastes, appeals), axis=1)}


@kernel
def chances(tallies: Doubles, yes_rate: float, factors: Floats, choosers: Ints, chosen: Ints) -> Doubles:
    """For each pair. A person of -1 is unknown, and taken to be average."""
    usual = yes_rate / (1 - yes_rate)
    odds = np.full(len(chosen), usual)
    for people, yes, count in ((choosers, SAID_YES, SAID), (chosen, GOT_YES, GOT)):
        for row, person in enumerate(people):
            if person >= 0:
                yeses = tallies[person, yes] + PRIOR_DECISIONS * yes_rate
                odds[row] *= yeses / ((tallies[person, count] + PRIOR_DECISIONS - yeses) * usual)
    for row in range(len(chosen)):
        if 0 <= choosers[row] < len(factors) and 0 <= chosen[row] < len(factors):
            fit = 0.0
            for k in range(FACTORS):
                fit += factors[choosers[row], 0, k] * factors[chosen[row], 1, k]
            # The factors predict a change in probability. Near the middle, log odds move four times as far.
            odds[row] *= math.exp(4 * fit)
        odds[row] /= 1 + odds[row]
    return odds
