"""The engine. Serving, training and evaluation all go through its two operations."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from nextpick.core.errors import InvalidInput, NotFound, did_you_mean
from nextpick.core.fields import FieldType
from nextpick.core.records import Batch
from nextpick.core.requests import Answer, Request
from nextpick.core.settings import Settings
from nextpick.core.times import DAY, parse_time
from nextpick.expressions.schema import Schema
from nextpick.models.model import Abilities, Model
from nextpick.ranking.answer import cursor_owner
from nextpick.ranking.barring import BarringRequest
from nextpick.ranking.built_in import DEFAULT_SCENARIO, built_in_scenarios
from nextpick.ranking.context import Context
from nextpick.ranking.gates import Gates
from nextpick.ranking.matching import Matching
from nextpick.ranking.paging import earlier_items
from nextpick.ranking.pipeline import Ranking, rank
from nextpick.ranking.plan import Plan, plan_for
from nextpick.ranking.public import PublicRequest, check_public_use
from nextpick.ranking.scenario import Scenario
from nextpick.ranking.settled import settled_answer
from nextpick.ranking.shaping import checked_params, shaping
from nextpick.state.arrays import NO_ITEMS, Floats, Ints, grown
from nextpick.state.interest import by_type_code
from nextpick.state.profile import NOBODY
from nextpick.state.served import NOTHING_SERVED
from nextpick.state.state import State
from nextpick.state.terms import TERMS
from nextpick.storage.state import StateStore

# After this long with no event, the data is taken for an old import, and recency is measured from its end.
DORMANT_AFTER = 3 * DAY
_USUAL_MATCHING = Matching()


class Engine:
    """It reads no clock and draws no random numbers of its own. One thread at a time may use it."""

    def __init__(self, settings: Settings, store: StateStore) -> None:
        self.settings = settings
        self.state = State(settings, store)
        self.model = Model()
        self.built_in = built_in_scenarios(settings.preset)
        self._slots: Ints = np.full(TERMS, -1, np.int32)
        self._gates = Gates(self.state)
        self._schema = lru_cache(256)(self._make_schema)
        self._weights = lru_cache(2)(self._make_weights)
        self._plan = lru_cache(256)(self._make_plan)

    def apply(self, batch: Batch) -> None:
        self.state.apply(batch)

    def recommend(
        self, request: Request, now: float, scenario: Scenario | None = None, given: Sequence[str] | None = None
    ) -> Ranking:
        """Changes nothing. `scenario` is the document that the request names, where that is not a built-in one.

        `given` ids, best first, take the place of the sources' candidates.
        """
        context, plan = self._prepare(request, now, scenario, given)
        try:
            return rank(context, plan, shaping(plan.scenario, request, plan.schema))
        except BaseException:
            self._slots[:] = -1
            raise

    def settled(
        self, request: Request, now: float, scenario: Scenario, given: Sequence[str], answer_id: str
    ) -> Answer | None:
        """The answer that `recommend` would lead to for ids in a settled order, or None if there is no short way."""
        context, plan = self._prepare(request, now, scenario, None)
        return settled_answer(context, plan, shaping(scenario, request, plan.schema), request, given, answer_id)

    def scenario(self, name: str) -> Scenario:
        if name not in self.built_in:
            raise NotFound(f'There is no scenario "{name[:60]}".{did_you_mean(name, self.built_in)}')
        return self.built_in[name]

    def schema(self, scenario: Scenario) -> Schema:
        """The names that the scenario's expressions may use."""
        return self._schema(tuple(scenario.params.items()), len(self.state.catalog.types), len(self.state.user_types))

    def _prepare(
        self, request: Request, now: float, scenario: Scenario | None, given: Sequence[str] | None
    ) -> tuple[Context, Plan]:
        state, catalog, name = self.state, self.state.catalog, request.scenario or DEFAULT_SCENARIO
        scenario = scenario or self.scenario(name)
        plan = self._plan(scenario, self.model.abilities, len(catalog.types), len(state.user_types))
        if public := isinstance(request, PublicRequest):
            check_public_use(request, scenario, plan.schema, self.settings)
        if scenario.basis == "items" and not request.items:
            raise InvalidInput(f'The scenario "{name}" needs "items": the item, or the cart, to start from.')
        if request.now is not None:
            now = moment = parse_time(request.now)
        else:
            now = float(now)
            moment = float(state.newest_time) if now - DORMANT_AFTER > state.newest_time > -np.inf else now
        user = None if request.user is None else str(request.user)
        if len(self._slots) < len(catalog.leaders):
            self._slots = grown(self._slots, len(catalog.leaders), -1)
        context = Context(
            state=state,
            model=self.model,
            weights=self._weights(self.model.event_weights, len(state.event_types.texts)),
            schema=plan.schema,
            slots=self._slots,
            gates=self._gates,
            user=user,
            profile=NOBODY if user is None else state.profiles.get(user),
            served=state.served.get(user, name) if user and plan.remembers_served else NOTHING_SERVED,
            personal=scenario.basis == "user",
            matching=scenario.matching or _USUAL_MATCHING,
            items=catalog.find([str(item) for item in request.items]) if request.items else NO_ITEMS,
            excluded=self._excluded(request),
            earlier=earlier_items(request.cursor, cursor_owner(request), len(catalog)) if request.cursor else NO_ITEMS,
            given=None if given is None else catalog.find(given),
            params=checked_params(scenario, request.params) if request.params else {},
            count=request.count,
            blurs=public and self.settings.preset == "people",
            now=now,
            moment=moment,
        )
        return context, plan

    def _excluded(self, request: Request) -> Ints:
        catalog = self.state.catalog
        named = catalog.find(list(map(str, request.exclude))) if request.exclude else NO_ITEMS
        if isinstance(request, BarringRequest) and len(request.barred):
            # An engine that is being rebuilt may not have numbered them all yet.
            return np.concatenate((named, request.barred[request.barred < len(catalog)]))
        return named

    def _make_plan(self, scenario: Scenario, abilities: Abilities, *field_counts: int) -> Plan:
        return plan_for(scenario, abilities, self.schema(scenario), self.settings.preset)

    def _make_schema(self, params: tuple[tuple[str, FieldType], ...], *field_counts: int) -> Schema:
        # Fields are only ever added, so their counts tell the cache when it is out of date.
        return Schema(self.state.catalog.types, self.state.user_types, dict(params), self.settings.event_types())

    def _make_weights(self, learned: frozenset[tuple[str, float]], type_count: int) -> Floats:
        declared = {name: kind.weight for name, kind in self.settings.event_types().items()}
        return by_type_code(declared | dict(learned), self.state.event_types)
