"""Who may be shown what. Every list is decided here, whatever its source."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from nextpick.core.fields import as_list
from nextpick.expressions.evaluation import Scope
from nextpick.models.graphs import distinct_open
from nextpick.models.repurchase import Outlooks
from nextpick.ranking import marks
from nextpick.ranking.context import Context
from nextpick.ranking.plan import Plan
from nextpick.ranking.sources.source import open_items
from nextpick.state.arrays import NO_ITEMS, Floats, Ints, Mask, kernel
from nextpick.state.columns import TextColumn
from nextpick.state.interest import EventRows

_MARKED = {
    marks.BLOCKED: "It is blocked.",
    marks.DISLIKED: "The user disliked it.",
    marks.CONSUMED: "The user has had it already.",
    marks.PASSED: "The user passed on it lately.",
    marks.LASTING: "The user bought it, and it is seldom bought again.",
}


class Condition(Protocol):
    @property
    def text(self) -> str: ...

    def evaluate(self, scope: Scope) -> Mask: ...


class Eligibility:
    """`gate` has a place for each item. Filters cost more, so they reach it only once it is narrowed."""

    def __init__(self, context: Context, plan: Plan, filters: Sequence[Condition]) -> None:
        self._context, self._plan, self._filters = context, plan, filters
        state, catalog, events = context.state, context.state.catalog, context.profile.events
        self.gate, self.narrowed = context.gates.take(), not filters
        self._marked = NO_ITEMS, NO_ITEMS
        # None once too much is closed to list.
        self._closed: list[Ints] | None = []
        if len(events):
            leaders, grouped = catalog.variants.leaders[: len(self.gate)], bool(catalog.variants)
            meanings = state.consuming, state.weights, state.top_rating, context.now - plan.returns_after
            known, found, barred = _close_marked(
                self.gate, events, leaders, grouped, *meanings, plan.barring, context.outlooks, context.slots
            )
            self._marked, self._closed = (known, found), [barred]
            if grouped:
                self._close(catalog.variants.around(barred))
        self._bars = _other_bars(context, plan, *self._marked)
        for items in self._bars.values():
            self._close(items)
        self._sources = _subscribed_sources(context) if plan.scenario.subscribed else None
        if context.disabled:
            self.gate[:], self._closed = False, None
        elif self._sources is not None:
            _close_others(self.gate, catalog.column("source", TextColumn).codes, self._sources)
            self._closed = None

    def release(self) -> None:
        """Lets the next request have the gate. Call it before the engine applies anything more, or not at all."""
        if self._closed is not None:
            self._context.gates.give_back(self.gate, self._closed)
        del self.gate

    def admit(self, items: Ints) -> Ints:
        """The eligible ones, each once."""
        items = distinct_open(items, self.gate, self._context.slots)
        # What an index let through is checked again here.
        return items if self.narrowed and self._context.state.catalog.stored is None else self._filtered(items)

    def narrow(self) -> None:
        """Run the filters over the whole catalog."""
        if not self.narrowed:
            passed = self._filtered(open_items(self.gate))
            self.gate[:], self.narrowed, self._closed = False, True, None
            self.gate[passed] = True

    def objection(self, item: int) -> str | None:
        """Why an item is not eligible."""
        catalog = self._context.state.catalog
        if not catalog.offered[item]:
            return "It was deleted." if catalog.deleted[item] else "It is not available."
        if self._context.disabled:
            return "The user is disabled."
        if self._sources is not None and not self._sources[catalog.column("source", TextColumn).codes[item] + 1]:
            return "The user does not subscribe to its source."
        known, found = self._marked
        own = int(found[known == catalog.leaders[item]].sum()) & self._plan.barring
        for mark, why in _MARKED.items():
            if own & mark:
                return why
        for why, items in self._bars.items():
            if item in items:
                return why
        scope = self._context.scope(np.array([item], np.int32))
        failed = [condition.text for condition in self._filters if not condition.evaluate(scope)[0]]
        return f"It does not pass the filter: {failed[0]}" if failed else None

    def _close(self, items: Ints) -> None:
        self.gate[items] = False
        if self._closed is not None:
            self._closed.append(items.astype(np.int32, copy=False))

    def _filtered(self, items: Ints) -> Ints:
        for condition in self._filters:
            items = items[condition.evaluate(self._context.scope(items))]
        return items


def eligible_places(context: Context, plan: Plan, filters: Sequence[Condition], items: Ints) -> Ints:
    """The places in `items` of those that `Eligibility` would admit, where none has variants. It needs no gate."""
    if context.disabled:
        return NO_ITEMS
    state, catalog, events = context.state, context.state.catalog, context.profile.events
    meanings = state.consuming, state.weights, state.top_rating, context.now - plan.returns_after
    leaders = catalog.leaders[: len(catalog)]
    places, found = _unmarked_places(
        items, catalog.offered, events, leaders, *meanings, plan.barring, context.outlooks, context.slots
    )
    for barred in _other_bars(context, plan, items, found).values():
        places = places[~np.isin(items[places], barred)]
    if plan.scenario.subscribed and (sources := _subscribed_sources(context)) is not None:
        places = places[sources[catalog.column("source", TextColumn).codes[items[places]] + 1]]
    for condition in filters:
        places = places[condition.evaluate(context.scope(items[places]))]
    return places


@kernel
def _unmarked_places(
    items: Ints,
    offered: Mask,
    events: EventRows,
    leaders: Ints,
    consuming: Floats,
    weights: Floats,
    top_rating: float,
    since: float,
    barring: int,
    outlooks: Outlooks,
    slots: Ints,
) -> tuple[Ints, Ints]:
    """The first place of each item that is on offer and has no barring mark, and the marks at each first place."""
    about = marks.events_about(events, items)
    known, of_known = marks.marks_of(about, leaders, False, consuming, weights, top_rating, since, slots)
    marks.barred(known, of_known, barring, outlooks)
    places, found, count = np.empty(len(items), np.int32), np.zeros(len(items), np.int32), 0
    for place in range(len(items) - 1, -1, -1):
        slots[items[place]] = place
    for row, item in enumerate(known):
        if slots[item] >= 0:
            found[slots[item]] = of_known[row]
    for place, item in enumerate(items):
        places[count] = place
        count += slots[item] == place and offered[item] and not found[place] & barring
        slots[item] = -1
    return places[:count], found


@kernel
def _close_marked(
    gate: Mask,
    events: EventRows,
    leaders: Ints,
    grouped: bool,
    consuming: Floats,
    weights: Floats,
    top_rating: float,
    since: float,
    barring: int,
    outlooks: Outlooks,
    slots: Ints,
) -> tuple[Ints, Ints, Ints]:
    """The items of the history, their marks, and those that it closed."""
    known, found = marks.marks_of(events, leaders, grouped, consuming, weights, top_rating, since, slots)
    barred = marks.barred(known, found, barring, outlooks)
    for item in barred:
        gate[item] = False
    return known, found, barred


def _subscribed_sources(context: Context) -> Mask | None:
    """A place for items with no source, then one for each source. None if the user has no subscriptions."""
    if not (names := as_list((context.profile.fields or {}).get("subscriptions"))):
        return None
    codes = context.state.catalog.column("source", TextColumn).vocabulary.codes
    subscribed = np.zeros(len(codes) + 1, np.bool_)
    subscribed[[codes[name] + 1 for name in names if name in codes]] = True
    return subscribed


@kernel
def _close_others(gate: Mask, sources: Ints, subscribed: Mask) -> None:
    for item in range(len(gate)):
        gate[item] &= subscribed[np.uint32(sources[item] + 1)]


def _other_bars(context: Context, plan: Plan, known: Ints, found: Ints) -> dict[str, Ints]:
    """The items that this request may not have, by the reason, where a mark alone does not say so."""
    catalog, bars = context.state.catalog, {}
    if context.state.settings.preset == "people" and context.user:
        bars["It is the user."] = catalog.find([context.user])
    if plan.barring & marks.PASSED and plan.scenario.returns_after:
        bars["The user saw it lately."] = np.setdiff1d(known[found & marks.GLANCED > 0], context.admirers)
    if plan.scenario.serve_once:
        bars["It was served to the user before."] = context.served.barred(len(catalog))
    if len(context.items) or len(context.excluded) or len(context.earlier):
        bars["It was given in the request."] = context.items
        bars["The request excludes it."] = context.excluded
        bars["It was on an earlier page."] = context.earlier
    if bars:
        bars = {why: catalog.variants.around(barred) for why, barred in bars.items() if len(barred)}
    if plan.exclusions:
        bars["It is on an exclusion list."] = np.concatenate([rule.excluded(context) for rule in plan.exclusions])
    return bars
