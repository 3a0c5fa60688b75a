"""Entropy weights: a signal is worth more the less evenly users give it. That rewards rarity, not intent."""

import numpy as np
from scipy.special import entr

from nextpick.state.arrays import Doubles


def entropy_weights(counts: Doubles, users: Doubles | None = None) -> Doubles:
    """From users by signals, weights that sum to 1. A constant column gets 0, and so all may be 0.

    `users` says how many users each count stands for, where that is not one.
    """
    users = np.ones(counts.shape) if users is None else users
    weights = np.zeros(counts.shape[1])
    for signal, (values, repeats) in enumerate(zip(counts.T, users.T, strict=True)):
        values, repeats = values[repeats > 0], repeats[repeats > 0]
        if len(values) and np.ptp(values) > 0:
            above = values - values.min()
            weights[signal] = 1 - repeats @ entr(above / (repeats @ above)) / np.log(repeats.sum())
    return weights / weights.sum() if weights.any() else weights
