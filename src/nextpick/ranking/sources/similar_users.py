"""Items liked by the users whose histories are most like this one."""

import numpy as np

from nextpick.models import user_neighbours
from nextpick.ranking.context import Context
from nextpick.ranking.sources.source import Linked, Opinion, Source


def _consult(context: Context) -> Opinion | None:
    model, seeds = context.model.parts["similar-users"], context.likes
    if not len(seeds.items):
        return None
    weights = np.ascontiguousarray(seeds.weights[:, :1] + seeds.weights[:, 2:])
    evidence = user_neighbours.score(model, seeds.items, weights, context.slots)
    return Linked(context, evidence, "People with your taste liked this")


SIMILAR_USERS = Source("similar-users", ("score",), _consult, quota=15, needs_model=True)
