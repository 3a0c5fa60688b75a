"""Items that the same people liked, among the cluster of users that this one's history falls in now."""

from nextpick.models import clusters
from nextpick.ranking.context import Context
from nextpick.ranking.seeds import SCALES
from nextpick.ranking.sources.source import Linked, Opinion, Source


def _consult(context: Context) -> Opinion | None:
    model, seeds = context.model.parts["clusters"], context.likes
    if not len(seeds.items):
        return None
    cluster = clusters.cluster_of(model, seeds.items, seeds.strengths)
    evidence = clusters.score(model, cluster, seeds.items, seeds.weights, context.slots)
    return Linked(context, evidence, "Because {because}")


CLUSTERS = Source("clusters", SCALES, _consult, needs_model=True)
