"""Items that the caller brings, such as a stored list or the hits of a search, scored by their order."""

import numpy as np

from nextpick.models.graphs import Evidence
from nextpick.ranking.context import Context
from nextpick.ranking.sources.source import Linked, Opinion, Source

WORDING = "Picked for you"


def _consult(context: Context) -> Opinion | None:
    if (items := context.given) is None:
        return None
    order = np.linspace(1, 0, len(items), endpoint=False, dtype=np.float32)
    # Backwards, so that the first of several variants is the one whose score their group gets.
    keys = context.state.catalog.leaders[items[::-1]]
    return Linked(context, Evidence(keys, order[::-1, None].copy(), keys), WORDING)


GIVEN = Source("given", ("order",), _consult)
