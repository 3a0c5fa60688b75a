"""Items that people go on to next: over the whole history, and in the last few hours."""

import numpy as np

from nextpick.models.graphs import EVERY_LINK, Evidence, follow_links
from nextpick.ranking.context import Context
from nextpick.ranking.seeds import SCALES
from nextpick.ranking.sources.source import Linked, Opinion, Source, along_links
from nextpick.state.arrays import Doubles, Floats, Ints, Longs, kernel
from nextpick.state.prefetch import prefetch
from nextpick.state.sessions import FOLLOWER_HALF_LIFE, FOLLOWERS

_WORDING = "Often chosen after {title}"
_SEEDS = 10


def _consult(context: Context) -> Opinion | None:
    seeds, sessions = context.likes, context.state.sessions
    if not len(seeds.items):
        return None
    links = sessions.followers, sessions.log_counts, context.state.catalog.leaders
    evidence = Evidence(*_followed(*links, seeds.items, seeds.weights, context.moment, context.slots))
    return Linked(context, evidence, _WORDING)


@kernel
def _followed(
    followers: Ints, log_counts: Doubles, leaders: Ints, seeds: Ints, weights: Floats, moment: float, slots: Ints
) -> tuple[Ints, Floats, Ints]:
    rows = np.empty(min(len(seeds), _SEEDS), np.int32)
    for row in range(len(rows)):
        rows[row] = row
        prefetch(followers, seeds[row])
        prefetch(log_counts, seeds[row])
    starts, ends, targets, shares = _shares(followers, log_counts, leaders, seeds[: len(rows)], moment)
    items, scores, because = follow_links(starts, ends, targets, shares, rows, weights, slots, EVERY_LINK)
    for place in range(len(because)):
        because[place] = seeds[because[place]]
    return items, scores, because


@kernel
def _shares(
    followers: Ints, log_counts: Doubles, leaders: Ints, seeds: Ints, moment: float
) -> tuple[Longs, Longs, Ints, Floats]:
    """Each seed's followers, with their share of its traffic. Old or thin traffic counts for less."""
    starts, ends = np.empty(len(seeds), np.int64), np.empty(len(seeds), np.int64)
    targets, shares = np.empty(len(seeds) * FOLLOWERS, np.int32), np.empty(len(seeds) * FOLLOWERS, np.float32)
    link = 0
    for row in range(len(seeds)):
        starts[row], total = link, 1.0
        for place in range(FOLLOWERS):
            if followers[seeds[row], place] >= 0:
                staleness = moment / FOLLOWER_HALF_LIFE - log_counts[seeds[row], place]
                # Past a count of one half the decay slows down, so that a quiet site still learns.
                shares[link] = 2.0 ** min(60.0, -staleness) if staleness < 1 else 0.5 / staleness
                targets[link] = leaders[followers[seeds[row], place]]
                total += shares[link]
                link += 1
        ends[row] = link
        for place in range(starts[row], link):
            shares[place] /= total
    return starts, ends, targets, shares


TRANSITIONS = Source("transitions", SCALES, _consult, quota=12)
SEQUENCES = along_links("sequences", _WORDING)
