"""The bounded part of the log that the ranker learns from, replayed on one executor.

It has every event after a cutoff, so that live counts move as they really did, and the earlier events of the users
who are asked for lists. The replay starts from the items' state at the cutoff.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from nextpick.evaluation.history import History
from nextpick.evaluation.moments import choices
from nextpick.evaluation.replay import Replay
from nextpick.expressions.table import Vocabulary
from nextpick.models.dataset import draws_of
from nextpick.ranking.rules.cap import occurrence
from nextpick.state.arrays import Longs, Mask
from nextpick.state.profile import RECENT_EVENTS
from nextpick.training.spark.buckets import Buckets, Survey, first_positions, with_catalog
from nextpick.training.spark.cluster import on_one_executor
from nextpick.training.spark.item_states import ItemStates

_Result = TypeVar("_Result")

# The last tenth of a log is narrowed to about this many events.
LATER_EVENTS = 1_500_000
MOST_EARLIER_EVENTS = 3_000_000
# Where a great many events have one time, no cutoff can narrow them, and their users are sampled.
_MOST_LATER_EVENTS = 3 * LATER_EVENTS


def cutoff_at(survey: Survey, share: float) -> float:
    """The time that this share of the events come before, or a later one in a very long log."""
    times = survey.times
    narrowing = LATER_EVENTS / (0.1 * len(times) * survey.stride)
    return float(times[int((share if narrowing >= 1 else 1 - (1 - share) * narrowing) * len(times))])


def replay_sample(
    buckets: Buckets, states: ItemStates, cutoff: float, work: Callable[[Replay, Longs], _Result]
) -> _Result:
    """`work` gets a replay that stands at the cutoff, and the rows of the choices that it may ask about."""
    settings, catalog, state, appearing = buckets.settings, buckets.catalog, states.at[cutoff], states.appearing
    sizes = buckets.histories.map(lambda bucket: np.array([part.sum() for part in _parts(bucket, cutoff)]))
    earlier_count, later_count = sizes.sum()
    told_share = _MOST_LATER_EVENTS / max(1, later_count)
    asked_share = min(told_share, MOST_EARLIER_EVENTS / max(1, earlier_count))

    def some(bucket: History) -> History:
        (earlier, later), draws = _parts(bucket, cutoff), draws_of(bucket.users.texts)[bucket.actors]
        return _subset(bucket, earlier & (draws <= asked_share) | later & (draws <= told_share))

    def replayed(pieces: Iterator[History]) -> _Result:
        history = with_catalog(_joined(list(pieces)), catalog.value)
        asked = draws_of(history.users.texts) <= asked_share
        chosen, replay = choices(settings, history), Replay(settings, history, appearing)
        replay.resume(cutoff, state)
        return work(replay, chosen[asked[history.actors[chosen]]])

    return on_one_executor(buckets.histories.map(some), replayed)


def _parts(bucket: History, cutoff: float) -> tuple[Mask, Mask]:
    """The last earlier events of the users who have later ones, and the later events."""
    later = bucket.events["time"] >= cutoff
    earlier = ~later & np.isin(bucket.actors, bucket.actors[later])
    rows = np.flatnonzero(earlier)[::-1]
    # Ranking reads so many, and as many again may be impressions.
    earlier[rows] = occurrence(bucket.actors[rows].astype(np.float64)) < 2 * RECENT_EVENTS
    return earlier, later


def _subset(bucket: History, kept: Mask) -> History:
    present, actors = np.unique(bucket.actors[kept], return_inverse=True)
    users, events = [bucket.users.texts[actor] for actor in present.tolist()], bucket.events[kept]
    worded = events["position"][np.isin(events["position"], list(bucket.texts))].tolist()
    return History(
        users=Vocabulary.of(users),
        user_fields={user: bucket.user_fields[user] for user in users if user in bucket.user_fields},
        events=events,
        actors=actors.astype(np.int32),
        texts={position: bucket.texts[position] for position in worded},
    )


def _joined(pieces: list[History]) -> History:
    """The same whatever order the pieces come in. A replay reads no baskets."""
    users = [user for piece in pieces for user in piece.users.texts]
    starts = np.cumsum([0, *(len(piece.users.texts) for piece in pieces)])
    ranking = np.argsort(np.concatenate(list(map(first_positions, pieces))))
    actors = np.concatenate([piece.actors + start for piece, start in zip(pieces, starts, strict=False)])
    events = np.concatenate([piece.events for piece in pieces])
    order = np.lexsort((events["position"], events["time"]))
    return History(
        users=Vocabulary.of([users[user] for user in ranking.tolist()]),
        user_fields={user: fields for piece in pieces for user, fields in piece.user_fields.items()},
        events=events.take(order),
        actors=np.argsort(ranking).astype(np.int32)[actors[order]],
        texts={position: text for piece in pieces for position, text in piece.texts.items()},
    )
