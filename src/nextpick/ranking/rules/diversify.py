from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from nextpick.models import content
from nextpick.ranking.context import Context
from nextpick.ranking.rules.rule import Ranked, Rule

_MOST_PICKS = 100


class Diversify(Rule, frozen=True, tag="diversify"):
    """Trade score for variety of content, from 0 (none) to 1 (Carbonell and Goldstein's maximal marginal relevance)."""

    STAGE: ClassVar = 2

    strength: Annotated[float, Meta(ge=0, le=1)] = 0.3

    def __call__(self, ranked: Ranked, context: Context) -> Ranked:
        picks = min(context.count, _MOST_PICKS, len(ranked.items))
        items, scores = ranked.items[: 30 * picks], ranked.scores[: 30 * picks]
        if not picks:
            return ranked
        relevance = (1 - self.strength) * (scores - scores.min()) / max(np.ptp(scores), 1e-300)
        overlap, order = np.zeros(len(items)), []
        for _ in range(picks):
            order.append(place := int(np.argmax(relevance - self.strength * overlap)))
            relevance[place] = -np.inf
            likeness = np.zeros(len(items))
            for terms in (context.state.content, context.state.categories):
                likeness += content.likeness_to(terms.table, items.item(place), items, context.slots) / 2
            overlap = np.maximum(overlap, likeness)
        return ranked.take(np.concatenate((order, np.delete(np.arange(len(ranked.items)), order))))
