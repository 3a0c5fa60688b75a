"""Items near the user by dense vectors: those supplied with the items, or else Word2Vec's.

The user's vector is summed from their events on each request, so no change of model can strand it.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from nextpick.models import vector_index, word2vec
from nextpick.models.graphs import best, distinct
from nextpick.models.least_squares import products
from nextpick.ranking.context import Context
from nextpick.ranking.seeds import SCALES
from nextpick.ranking.sources.source import Candidates, Opinion, Source
from nextpick.ranking.wording import because_of
from nextpick.state.arrays import Floats, Ints, Mask
from nextpick.state.vector_column import VectorColumn
from nextpick.storage.array_folders import Arrays

_SEEDS = 40
# How many items a request reads from the index, and of those that arrived since it was made.
_INDEXED, _UNINDEXED, _WITH_NO_INDEX = 600, 500, 20_000


class _Supplied(NamedTuple):
    column: VectorColumn
    length: int
    cells: Arrays | None

    def of(self, items: Ints) -> Floats:
        return self.column.of(items, self.length)

    def cosines(self, items: Ints, wanted: Floats) -> Floats:
        return products(*self.column.locate(items, self.length), np.ascontiguousarray(wanted, np.float32))


class _Worded(NamedTuple):
    context: Context
    cells: Arrays

    def of(self, items: Ints) -> Floats:
        return word2vec.item_vectors(self.cells, self.context.state.content, items)

    def cosines(self, items: Ints, wanted: Floats) -> Floats:
        new = items >= len(self.cells["vectors"])
        found = products(self.cells["vectors"], np.where(new, -1, items), wanted)
        found[new] = self.of(items[new]) @ wanted.T
        return found


class _Nearness(Struct, frozen=True):
    context: Context
    space: _Supplied | _Worded
    wanted: Floats

    def nominees(self, gate: Mask, count: int) -> Ints:
        catalog, cells = self.context.state.catalog, self.space.cells
        if cells is None:
            items = catalog.newest(max(_WITH_NO_INDEX, count), gate)
        else:
            newest = catalog.newest(min(_UNINDEXED, max(100, len(catalog) - self.context.model.about.items)), gate)
            items = np.concatenate((newest, vector_index.near(cells, self.wanted, gate, max(_INDEXED, 10 * count))))
            items = distinct(items, self.context.slots)
        return best(items, self.space.cosines(items, self.wanted), gate, count)

    def write(self, candidates: Candidates, out: Floats) -> None:
        # Unrelated texts are often at 0.3 or so. The cube leaves them little say in a blend.
        out[:] = self.space.cosines(candidates.items, self.wanted).T ** 3

    def reason(self, item: int) -> str:
        seed = self.seed_of(item)
        return "Matches your interests" if seed is None else because_of(self.context, seed, "Because {because}")

    def seed_of(self, item: int) -> int | None:
        seeds = self.context.likes.items[:_SEEDS]
        likeness = self.space.cosines(seeds, self.space.of(np.array([item], np.int32)))[:, 0]
        return int(seeds[likeness.argmax()]) if (likeness > 0).any() else None


def _consult(context: Context) -> Opinion | None:
    column, parts = context.state.catalog.column("vector", VectorColumn), context.model.parts
    if not column.tables and "word2vec" not in parts:
        return None
    likes, stated, own = context.likes, context.stated, None
    lengths = column.lengths[likes.items[:_SEEDS]]
    own_length = len(stated.vector or ()) if stated else 0
    space: _Supplied | _Worded
    if (length := int(lengths[lengths > 0][0]) if lengths.any() else own_length) in column.tables:
        index = parts.get("vectors")
        space = _Supplied(column, length, index if index and index["centres"].shape[1] == length else None)
        own = np.array(stated.vector) if stated and own_length == length else None
    elif "word2vec" in parts:
        space = _Worded(context, parts["word2vec"])
        if stated:
            own = word2vec.text_vector(space.cells, stated.words.codes, stated.words.weights(context.state.content))
    else:
        return None
    wanted = _unit(likes.weights[:_SEEDS].T @ space.of(likes.items[:_SEEDS]))
    if own is not None:
        wanted = _unit(wanted + np.outer(context.stated_weights, _unit(own[None])))
    if not wanted.any():
        return None
    if len((dislikes := context.dislikes).items):
        say = context.dislike_weights
        wanted = _unit(wanted - say[:, None] * _unit(dislikes.weights[:_SEEDS].T @ space.of(dislikes.items[:_SEEDS])))
    return _Nearness(context, space, wanted)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.hypot.reduce(vectors, axis=1, keepdims=True) + 1e-30), np.float32)


VECTORS = Source("vectors", SCALES, _consult, quota=10)
