"""Items popular among users with the same traits, which helps before a user has any history."""

import numpy as np

from nextpick.models import segments
from nextpick.models.graphs import spread
from nextpick.models.model import Model, once_per_model
from nextpick.ranking.context import Context
from nextpick.ranking.sources.source import Linked, Opinion, Source
from nextpick.storage.array_folders import unpack

_PART = "similar-profiles"


@once_per_model
def _segments(model: Model) -> tuple[dict[str, int], dict[str, list[float]]]:
    rows, edges = unpack(model.parts[_PART]["plain"])
    return rows, edges


def _consult(context: Context) -> Opinion | None:
    if not context.profile.fields or not context.personal:
        return None
    rows, edges = _segments(context.model)
    own = sorted(rows[trait] for trait in segments.traits(context.profile.fields, edges) if trait in rows)
    if not own:
        return None
    weights = np.full((len(own), 1), 1 / len(own), np.float32)
    evidence = spread(context.model.graphs[_PART], np.array(own, np.int32), weights, context.slots)
    return Linked(context, evidence, "Popular with people like you")


SIMILAR_PROFILES = Source(_PART, ("score",), _consult, needs_model=True)
