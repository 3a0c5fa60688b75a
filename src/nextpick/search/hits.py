"""The items that match a query and may be shown, best first."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from msgspec.structs import replace

from nextpick.core.requests import Request
from nextpick.engine.engine import Engine
from nextpick.ranking.pipeline import Ranking
from nextpick.ranking.rules.pin import Pin
from nextpick.ranking.scenario import Scenario
from nextpick.ranking.sources.source import open_items
from nextpick.search.interface import View
from nextpick.state.arrays import Doubles, Ints, Mask
from nextpick.state.counters import EVER

_FIRST_HITS = 500
_WIDENING = 8
# Where a filter leaves no more items than this, the index is asked about those alone.
_FEW_ITEMS = 20_000
# Among equal matches, the more popular comes first, and then the one with the shorter title.
_PER_DOUBLING, _PER_CHARACTER = 0.02, 0.002


class EngineReader(Protocol):
    def reading(self) -> AbstractContextManager[Engine]: ...


class Hits(NamedTuple):
    items: Ints
    scores: Doubles

    def take(self, places: Ints | Mask) -> "Hits":
        return Hits(self.items[places], self.scores[places])

    def best_first(self) -> "Hits":
        order = np.lexsort((self.items, -self.scores))
        return Hits(self.items[order], self.scores[order])


@dataclass(frozen=True)
class Finder:
    """One search. The engine alone says what is eligible, as it does for every list."""

    follower: EngineReader
    view: View
    request: Request
    scenario: Scenario
    now: float

    def eligible(self, query: Any) -> tuple[Hits, Ranking]:
        """More than a page of them, if so many match anywhere in the catalog."""
        limit, gate = _FIRST_HITS + 2 * self.request.count, None
        while True:
            hits = self._matching(query, limit)
            all_seen = len(hits.items) < limit
            if gate is not None:
                # An item that arrived since the gate was made is not in it.
                hits = hits.take(hits.items < len(gate))
                hits = hits.take(gate[hits.items])
            ranking = self.rank(hits, self.request, self.scenario)
            if all_seen or np.isin(ranking.ranked.items, hits.items).sum() > self.request.count:
                return hits.take(np.isin(hits.items, ranking.scored.items)), ranking
            limit *= _WIDENING
            if gate is None:
                with self.follower.reading():
                    ranking.eligibility.narrow()
                gate = ranking.eligibility.gate
                if gate.sum() <= _FEW_ITEMS:
                    clauses = self.view.clauses
                    query = clauses.every([query, clauses.among(open_items(gate).tolist(), 0)], [])

    def rank(self, hits: Hits, request: Request, scenario: Scenario) -> Ranking:
        with self.follower.reading() as engine:
            ids = engine.state.catalog.ids.texts
            given = [ids[item] for item in hits.items.tolist()]
            if pinned := frozenset(str(rule.item) for rule in scenario.rules if isinstance(rule, Pin)):
                scenario = _with_pins(scenario, pinned.intersection(given))
            return engine.recommend(request, self.now, scenario, given)

    def _matching(self, query: Any, limit: int) -> Hits:
        found = self.view.matching(query, limit)
        items, lengths = np.array(found.items, np.int32), np.array(found.title_lengths, np.int32)
        with self.follower.reading() as engine:
            doublings = np.logaddexp2(engine.state.counters.log_counts[items, EVER], 0)
        scores = np.array(found.scores, np.float64)
        return Hits(items, scores * (1 + _PER_DOUBLING * doublings) / (1 + _PER_CHARACTER * lengths)).best_first()


@lru_cache(64)
def _with_pins(scenario: Scenario, matching: frozenset[str]) -> Scenario:
    """A pinned item that does not match must not take a position, a share of a cap or the place of its variants."""
    rules = (rule for rule in scenario.rules if not isinstance(rule, Pin) or str(rule.item) in matching)
    return replace(scenario, rules=tuple(rules))
