"""A user whose every choice is of one category gets a list of that category.

The ranker learns from people with mixed tastes, and would answer five famous horror films with famous films.
"""

import math

from nextpick.state.arrays import Doubles, Ints, kernel, place_of
from nextpick.state.terms import TermTable

_SHARE = 0.8
_FEWEST = 3
# In nats: how unlikely that many choices of the category would be by chance, when it starts to count and counts fully.
_NOTABLE, _CERTAIN = 4.0, 9.0
_PUSH = 0.8


@kernel
def focus(categories: TermTable, seeds: Ints, items: Ints, scores: Doubles) -> None:
    """Lowers the score of each item outside the user's one category, if they have one."""
    starts, ends, codes, _, log_holders, log_documents = categories
    chosen, most = -1, _NOTABLE
    # A category that nearly all the seeds have is among those of the first few.
    for seed in seeds[: _FEWEST if len(seeds) >= _FEWEST else 0]:
        for code in codes[starts[seed] : ends[seed]]:
            inside = len(seeds)
            for other in seeds:
                inside -= place_of(codes[starts[other] : ends[other]], int(code)) < 0
                if inside < _SHARE * len(seeds):
                    break
            surprise = inside * (log_documents - log_holders[code]) - (len(seeds) - inside) * math.log(len(seeds))
            if inside >= max(_FEWEST, _SHARE * len(seeds)) and surprise > most:
                chosen, most = code, surprise
    for row in range(len(items) if chosen >= 0 else 0):
        if place_of(codes[starts[items[row]] : ends[items[row]]], chosen) < 0:
            scores[row] *= 1 - _PUSH * min(1.0, (most - _NOTABLE) / (_CERTAIN - _NOTABLE))
