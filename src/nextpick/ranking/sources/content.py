"""Items that are about the same things as the user's, by their words or by their categories."""

from typing import Any

import numpy as np
from msgspec import Struct

from nextpick.models import content
from nextpick.models.content import Query
from nextpick.models.graphs import EVERY_LINK, best, best_rows, distinct, follow_links
from nextpick.ranking.context import Context
from nextpick.ranking.seeds import SCALES
from nextpick.ranking.sources.source import Candidates, Opinion, Source, open_items
from nextpick.ranking.stated import Terms
from nextpick.ranking.wording import because_of
from nextpick.state.arrays import NO_ITEMS, Floats, Graph, Ints, Longs, Mask, joined, kernel
from nextpick.state.terms import ItemTerms, TermTable, term

_QUERY_TERMS: Any = np.int64(8)
_NO_INDEX = Graph(np.zeros(0, np.int64), np.zeros(0, np.int64), NO_ITEMS, np.zeros(0, np.float32))
# Items that arrived since training are in no index, and are read one by one, newest first, up to so many terms.
_NEWEST = 50
_TERMS, _TERMS_IF_MOSTLY_NEW = 1200, 16_000
# With no index at all, a catalog of up to this many terms is read whole.
_SMALL_CATALOG = 250_000
_SEEDS = 60


class _Likeness(Struct, frozen=True):
    context: Context
    part: str
    terms: ItemTerms
    table: TermTable
    query: Query

    def nominees(self, gate: Mask, count: int) -> Ints:
        context, index = self.context, self.context.model.graphs.get(self.part)
        if index is None:
            small = self.terms.used[0] <= _SMALL_CATALOG
            others, other_count = self._unindexed(gate, 0, _SMALL_CATALOG if small else _TERMS_IF_MOSTLY_NEW), count
        elif count > content.ITEMS_PER_TERM:
            others, other_count = open_items(gate), count
        elif context.state.settings.preset == "news":
            others, other_count = self._unindexed(gate, context.model.about.items, _TERMS_IF_MOSTLY_NEW), count
        else:
            others, other_count = self._unindexed(gate, context.model.about.items, _TERMS), count // 3 + 1
        return _nominees(self.table, self.query, *index or _NO_INDEX, count, others, other_count, gate, context.slots)

    def write(self, candidates: Candidates, out: Floats) -> None:
        content.write_cosines(self.table, self.query, candidates.items, self.context.slots, out)

    def reason(self, item: int) -> str:
        if self.part == "categories":
            names = self.context.state.catalog.categories(item)
            if len(names) == 1:
                return f"More in {names[0]}"
            wanted = dict(zip(self.query[0].tolist(), self.query[1][:, 0].tolist(), strict=True))
            return f"More in {max(names, key=lambda name: wanted.get(term(name.casefold()), 0))}"
        seed = self.seed_of(item)
        return "Matches your interests" if seed is None else because_of(self.context, seed, "Because {because}")

    def seed_of(self, item: int) -> int | None:
        seeds, slots = self.context.likes, self.context.slots
        likeness = content.likeness_to(self.table, item, seeds.items[:_SEEDS], slots) * seeds.weights[:_SEEDS, 2]
        return int(seeds.items[likeness.argmax()]) if np.count_nonzero(likeness) else None

    def _unindexed(self, gate: Mask, indexed: int, most_terms: int) -> Ints:
        catalog = self.context.state.catalog
        count = min(len(gate) - indexed, most_terms // 8)
        if count > _NEWEST:
            count = min(count, most_terms * self.terms.documents.item() // max(1, self.terms.used.item()))
        return catalog.newest(max(count, _NEWEST), gate)


@kernel
def _nominees(
    table: TermTable,
    query: Query,
    starts: Longs,
    ends: Longs,
    targets: Ints,
    links: Floats,
    count: int,
    others: Ints,
    other_count: int,
    gate: Mask,
    slots: Ints,
) -> Ints:
    """The best that the index lists under the query's main terms, and then the best of the `others`."""
    terms, weights = query
    rows = distinct(best_rows(np.zeros(len(terms), np.int32), weights, np.ones(1, np.bool_), _QUERY_TERMS), slots)
    main_terms, main_weights = np.empty(len(rows), np.int32), np.empty((len(rows), weights.shape[1]), np.float32)
    for place, row in enumerate(rows):
        main_terms[place] = terms[row]
        for scale in range(weights.shape[1]):
            main_weights[place, scale] = weights[row, scale]
    items, scores, _ = follow_links(starts, ends, targets, links, main_terms, main_weights, slots, EVERY_LINK)
    likeness = content.cosines(table, query, others, slots)
    return joined(best(items, scores, gate, count), best(others, likeness, gate, other_count))


def _likeness(context: Context, part: str, terms: ItemTerms, stated: Terms | None) -> Opinion | None:
    seeds, own = context.likes, content.NOTHING
    if not terms.documents.item():
        return None
    if stated and (weights := stated.weights(terms)).any():
        own = stated.codes, np.outer(weights, context.stated_weights)
    elif not len(seeds.items):
        return None
    items, weights, table = seeds.items[:_SEEDS], seeds.weights[:_SEEDS], terms.table
    if len((dislikes := context.dislikes).items):
        items = np.concatenate((items, dislikes.items[:_SEEDS]))
        weights = np.concatenate((weights, dislikes.weights[:_SEEDS] * -context.dislike_weights))
    return _Likeness(context, part, terms, table, content.query(table, items, weights, *own, context.slots))


def _by_words(context: Context) -> Opinion | None:
    return _likeness(context, "content", context.state.content, context.stated.words if context.stated else None)


def _by_categories(context: Context) -> Opinion | None:
    stated = context.stated.categories if context.stated else None
    return _likeness(context, "categories", context.state.categories, stated)


CONTENT = Source("content", SCALES, _by_words, quota=10)
CATEGORIES = Source("categories", SCALES, _by_categories, quota=12)
