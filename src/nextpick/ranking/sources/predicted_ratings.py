"""The rating that this user would give, from their ratings so far."""

import numpy as np
from msgspec import Struct

from nextpick.models import ratings
from nextpick.models.graphs import best
from nextpick.ranking.context import Context
from nextpick.ranking.sources.source import Candidates, Source
from nextpick.state.arrays import Floats, Ints, Mask
from nextpick.state.taste import RATING
from nextpick.storage.array_folders import Arrays

_MOST_RATINGS = 1000


class Predictions(Struct, frozen=True):
    context: Context
    model: Arrays
    vector: Floats

    def of(self, items: Ints) -> Floats:
        return ratings.predict(self.model, self.vector, self.context.state.catalog.leaders[items])

    def nominees(self, gate: Mask, count: int) -> Ints:
        items = self.model["items"]
        return best(items, self.of(items)[:, None], gate, count)

    def write(self, candidates: Candidates, out: Floats) -> None:
        out[0] = self.of(candidates.items)

    def reason(self, item: int) -> str:
        return f"You might rate it {self.of(np.array([item], np.int32))[0]:.1f}"

    def seed_of(self, item: int) -> None:
        return None


def predictions(context: Context) -> Predictions | None:
    model = context.model.parts.get("predicted-ratings")
    if model is None or not context.personal:
        return None
    rated = np.flatnonzero(~np.isnan(context.taste.facts[:, RATING]))[:_MOST_RATINGS]
    vector = ratings.user_vector(model, context.taste.items[rated], context.taste.facts[rated, RATING])
    return Predictions(context, model, vector)


# No quota: the best-predicted items are mostly obscure, so the default list only uses it to judge others' nominees.
PREDICTED_RATINGS = Source("predicted-ratings", ("rating",), predictions, quota=0, personal=False, needs_model=True)
