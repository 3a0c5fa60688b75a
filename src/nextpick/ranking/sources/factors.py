"""ALS, with the user's vector solved from their history on each request."""

import numpy as np
from msgspec import Struct

from nextpick.models import als
from nextpick.models.graphs import best
from nextpick.models.least_squares import products, rows_of
from nextpick.ranking.context import Context
from nextpick.ranking.sources.source import Candidates, Opinion, Source
from nextpick.ranking.wording import because_of
from nextpick.state.arrays import Floats, Ints, Mask
from nextpick.storage.array_folders import Arrays

# Items with few fans have short factors, and almost never lead. They are scored only if another source names them.
SCANNED = 2500
_ROWS = np.arange(SCANNED, dtype=np.int32)
_RECENT_SEEDS = 10


class _Factors(Struct, frozen=True):
    context: Context
    model: Arrays
    vectors: Floats

    def nominees(self, gate: Mask, count: int) -> Ints:
        items = self.model["items"][:SCANNED]
        return best(items, products(self.model["factors"], _ROWS[: len(items)], self.vectors), gate, count)

    def write(self, candidates: Candidates, out: Floats) -> None:
        out[:] = products(self.model["factors"], rows_of(self.model["rows"], candidates.keys), self.vectors).T

    def reason(self, item: int) -> str:
        return because_of(self.context, self.seed_of(item), "Because {because}")

    def seed_of(self, item: int) -> int:
        seeds, factors, rows = self.context.likes, self.model["factors"], self.model["rows"]
        own = factors[rows_of(rows, self.context.state.catalog.leaders[item : item + 1])]
        likeness = products(factors, rows_of(rows, seeds.items), own)[:, 0]
        return int(seeds.items[np.argmax(likeness * seeds.weights[:, 2])])


def _consult(context: Context) -> Opinion | None:
    model, seeds = context.model.parts["als"], context.likes
    if not len(seeds.items):
        return None
    vectors = np.empty((2, als.FACTORS), np.float32)
    vectors[:] = als.user_vector(model, seeds.items, seeds.strengths)
    if len(seeds.items) > _RECENT_SEEDS:
        vectors[1] = als.user_vector(model, seeds.items[:_RECENT_SEEDS], seeds.strengths[:_RECENT_SEEDS])
    return _Factors(context, model, vectors)


ALS = Source("als", ("overall", "lately"), _consult, quota=25, needs_model=True)
