"""Plans for the models that are made from sums over users, or from a bounded number of them."""

from collections import Counter
from collections.abc import Iterator
from zlib import crc32

import numpy as np
import scipy.sparse as sp

from nextpick.models import ease, repurchase, segments, user_neighbours
from nextpick.models.dataset import first_in_rows
from nextpick.storage.array_folders import Arrays
from nextpick.training.spark.rounds import Plan, Rows, Scope, Shard, Step, added, gathered, lowest_lots, summed

# Beyond these, users are sampled.
_MOST_LIKINGS_FOR_EASE = 100_000_000
_MOST_USERS_FOR_BANDS = 1_000_000


def plan_repurchase(scope: Scope) -> Plan[Arrays | None]:
    (tallies,) = yield from summed(lambda shard: (repurchase.tallies_of(shard.data),))
    return repurchase.from_tallies(tallies, scope.state.categories)


def plan_ease(scope: Scope) -> Plan[Arrays | None]:
    items, item_count = ease.most_liked(scope.fans), len(scope.fans)
    if len(items) < 2:
        return None
    share = _MOST_LIKINGS_FOR_EASE / scope.fans[items].sum()

    def likings(shard: Shard) -> sp.csr_array:
        return shard.data.likings[np.flatnonzero(shard.data.draws <= share)][:, items]

    return (yield from gathered(likings, lambda parts: ease.from_likings(parts, items, item_count)))


def plan_similar_users(scope: Scope) -> Plan[Arrays | None]:
    fans = scope.fans

    def latest(shard: Shard) -> Rows:
        users, times = user_neighbours.last_active(shard.data)
        return Rows(
            first_in_rows(shard.data.likings[users], user_neighbours.ITEMS_PER_USER), shard.ranks[users], -times
        )

    def fit(pieces: Iterator[Rows]) -> Arrays | None:
        liked = lowest_lots(pieces, user_neighbours.MOST_USERS).matrix
        return user_neighbours.from_likings(liked, fans) if liked.shape[0] else None

    return (yield from gathered(latest, fit))


def plan_similar_profiles(scope: Scope) -> Plan[Arrays | None]:
    fans, active, blocks = scope.fans, scope.active, scope.blocks_for(scope.active)

    def numbers(shard: Shard) -> dict[str, list[float]]:
        data = shard.data
        users = segments.described_users(data).items()
        sampled = [fields for user, fields in users if data.draws[user] * active <= _MOST_USERS_FOR_BANDS]
        return segments.numbers_of(sampled, data.state.user_types)

    def bands(pieces: Iterator[dict[str, list[float]]]) -> dict[str, list[float]]:
        whole = next(pieces)
        for piece in pieces:
            for name, values in piece.items():
                whole[name] += values
        return segments.band_edges(whole)

    edges = yield from gathered(numbers, bands)

    def count(shard: Shard) -> list[Counter[str]]:
        parts: list[Counter[str]] = [Counter() for _ in range(blocks)]
        for trait, size in segments.trait_sizes(segments.described_users(shard.data), edges).items():
            parts[crc32(trait.encode()) % blocks][trait] = size
        return parts

    def largest(_: int, pieces: Iterator[Counter[str]]) -> dict[str, int]:
        whole: Counter[str] = Counter()
        for piece in pieces:
            whole.update(piece)
        return segments.largest(whole)

    found = yield Step(count, largest, blocks)
    if not (sizes := segments.largest({trait: size for block in found for trait, size in block.items()})):
        return None
    return (
        yield from gathered(
            lambda shard: (segments.fans_by_segment(shard.data, list(sizes), edges),),
            lambda pieces: segments.stored(added(pieces)[0], sizes, edges, fans, active),
        )
    )
