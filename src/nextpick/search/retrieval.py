"""Finds candidates in the index, where a worker does not hold the fields that a filter or a score reads.

The index only chooses which items are looked at. The engine checks and scores each of them, as it does any other.
"""

from dataclasses import replace
from operator import methodcaller

import numpy as np
from msgspec.structs import replace as replace_fields

from nextpick.core.errors import NextpickError, TooLarge, Unavailable
from nextpick.core.requests import Answer, Request
from nextpick.core.settings import Settings
from nextpick.engine.engine import Engine
from nextpick.engine.follower import Follower
from nextpick.expressions.binding import bound
from nextpick.expressions.evaluation import Evaluation, Scope
from nextpick.expressions.language import FunctionScore, Score
from nextpick.expressions.operators import all_of, case, is_null
from nextpick.expressions.tree import MODEL, NULL, Field, Node, number, operands, walk
from nextpick.ranking.pipeline import Ranking
from nextpick.ranking.scenario import Scenario
from nextpick.ranking.sources.source import open_items
from nextpick.ranking.table import ItemTable
from nextpick.search.interface import IndexServer, Untranslatable
from nextpick.search.shared.consulting import Consultant
from nextpick.search.shared.stand_in import most_popular
from nextpick.search.shortfalls import fall_short, shortfalls
from nextpick.state.arrays import NO_ITEMS, Ints, Mask
from nextpick.state.catalog import Catalog
from nextpick.storage.log import EventLog

# A post joins a story with no edit of its own, so the index cannot know its group.
_WITHHELD = ("group",)
_SPARE, _WIDENING = 100, 8
_ABOVE_ALL = number(1e308)
_DOWN = "The search index cannot be used just now, so only the most popular items were considered."
_UNDECIDED = "The search index cannot decide this filter, so only the most popular items were checked against it."
_TOO_DEEP = "Too few of the best-scoring items are eligible, so the list may be short."


class Retrieval:
    def __init__(self, settings: Settings, log: EventLog, follower: Follower, server: IndexServer) -> None:
        self._follower, self._limits = follower, settings.retrieval
        self._consultant = Consultant(settings, log, server)

    def recommend(self, request: Request, now: float, scenario: Scenario) -> Answer:
        with shortfalls() as notes:
            given = None
            if scenario.scan:
                with self._follower.reading() as engine:
                    given = self._best_scoring(engine, request, now, scenario)
            reply = self._follower.recommend(request, now, scenario, given)
        if notes:
            return replace_fields(reply, fallback=True, note=" ".join(filter(None, (*notes, reply.note))))
        return reply

    def sieve(self, condition: Node, scope: Scope) -> Mask:
        """Which rows of a scope pass. The engine calls this, under its lock, when they are too many to read."""
        assert isinstance(scope.table, ItemTable)
        state, items = scope.table.state, scope.table.items
        at_hand: list[Node] = []
        others: list[Node] = []
        for part in operands(bound(condition, scope), "and"):
            (at_hand if _is_at_hand(part, state.catalog) else others).append(part)
        if any(MODEL in walk(part) for part in others):
            return Evaluation(scope).holds(condition)
        passed = Evaluation(scope).holds(all_of(at_hand))
        if not others:
            return passed
        rest, size = all_of(others), len(state.catalog)
        sure, unsure = np.zeros(size, np.bool_), items[passed]
        try:
            if len(unsure) > self._limits.reads:
                sifted, unknown = self._consultant.ask(state, lambda copy: copy.sifted(bound(rest, scope, _WITHHELD)))
                sure = _mask(sifted.passing, size) & ~unknown
                unsure = unsure[(_mask(sifted.undecided, size) | unknown)[unsure]]
        except Unavailable as failure:
            unsure = self._fewer(scope.table, unsure, _DOWN, failure)
        if (count := state.catalog.described[unsure].sum()) > self._limits.most_reads:
            refusal = TooLarge(
                f"The search index cannot decide this filter for {count:,} items, which are too many to read. "
                'Narrow it with a plainer condition, or add its fields to "keep" under [retrieval].'
            )
            unsure = self._fewer(scope.table, unsure, _UNDECIDED, refusal)
        sure[unsure] = Evaluation(replace(scope, table=ItemTable(state, unsure))).holds(rest)
        return passed & sure[items]

    def _fewer(self, table: ItemTable, items: Ints, note: str, failure: NextpickError) -> Ints:
        fall_short(note, failure)
        return most_popular(table.state, items, self._limits.reads)

    def _best_scoring(self, engine: Engine, request: Request, now: float, scenario: Scenario) -> list[str] | None:
        """The candidates of a scan. None if the engine must look at every eligible item itself."""
        catalog = engine.state.catalog
        # With no candidates, this checks the request and tells who is asking and what is barred.
        empty = engine.recommend(request, now, scenario, [])
        score, gate = empty.shaping.score, empty.eligibility.gate
        if score is None or all(map(catalog.holds, score.item_fields)) or gate.sum() <= self._limits.reads:
            return None
        # The model's score of an item depends on the other candidates, and the index knows only exact places.
        if score.uses_model or empty.shaping.late_filters or empty.context.blurs:
            return None
        try:
            return _ids(catalog, self._deepened(engine, request, now, empty, score))
        except Untranslatable:
            return None
        except Unavailable as failure:
            return _ids(catalog, self._fewer(ItemTable(engine.state, NO_ITEMS), open_items(gate), _DOWN, failure))

    def _deepened(
        self, engine: Engine, request: Request, now: float, empty: Ranking, score: Score | FunctionScore
    ) -> Ints:
        """Takes more of the index's best until they fill the page, with one to spare."""
        state, scope, gate = engine.state, empty.context.scope(NO_ITEMS), empty.eligibility.gate
        condition = bound(all_of([found.tree for found in empty.shaping.filters]), scope, _WITHHELD)
        order, least = bound(_order(score), scope, _WITHHELD), _least(score)
        # A rule may bring an item up from far down the list.
        depth = request.count + len(empty.context.earlier) + (self._limits.reads if empty.scenario.rules else _SPARE)
        depth = min(depth, deepest := max(self._limits.most_reads // 2, 1))
        while True:
            hits, unknown = self._consultant.ask(state, methodcaller("best", condition, order, depth))
            found = np.array([item for item, _ in hits if item < len(gate)], np.int32)
            found = found[gate[found] & ~unknown[found]]
            items = np.concatenate((found, open_items(gate & unknown)))
            if len(hits) < depth or (least is not None and (hits[-1][1] is None or hits[-1][1] < least)):
                return items
            ranked = engine.recommend(request, now, empty.scenario, _ids(state.catalog, items)).ranked
            if np.isin(ranked.items, found).sum() > request.count:
                return items
            if depth == deepest:
                fall_short(_TOO_DEEP, TooLarge(_TOO_DEEP))
                return items
            depth = min(depth * _WIDENING, deepest)


def _order(score: Score | FunctionScore) -> Node:
    """An item with no valid score comes first, so that the request is refused as it would be with all in view."""
    if isinstance(score, FunctionScore) and score.document.fault != NULL:
        return case([(is_null(score.document.fault), score.tree)], _ABOVE_ALL)
    return score.tree


def _least(score: Score | FunctionScore) -> float | None:
    """No lower score passes min_score, whatever the rounding."""
    least = score.document.min_score if isinstance(score, FunctionScore) else None
    return None if least is None else least - abs(least) * 1e-6


def _is_at_hand(condition: Node, catalog: Catalog) -> bool:
    return all(catalog.holds(node.name) for node in walk(condition) if isinstance(node, Field))


def _mask(bits: bytes, size: int) -> Mask:
    return np.unpackbits(np.frombuffer(bits or b"\0", np.uint8), count=size, bitorder="little").view(np.bool_)


def _ids(catalog: Catalog, items: Ints) -> list[str]:
    return [catalog.ids.texts[item] for item in items.tolist()]
