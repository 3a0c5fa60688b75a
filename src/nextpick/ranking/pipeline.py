"""One request, from sources through eligibility, the ranker and the rules to a page."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextpick.expressions.language import FunctionScore
from nextpick.models.graphs import distinct
from nextpick.ranking.context import Context
from nextpick.ranking.eligibility import Eligibility
from nextpick.ranking.lazy import lazy
from nextpick.ranking.panel import Panel
from nextpick.ranking.plan import Plan
from nextpick.ranking.ranker import Judged, judge
from nextpick.ranking.rules.cap import Cap
from nextpick.ranking.rules.capping import capped
from nextpick.ranking.rules.pin import Pin, place_pins
from nextpick.ranking.rules.rule import Ranked, Rule
from nextpick.ranking.scenario import Scenario
from nextpick.ranking.shaping import Shaping
from nextpick.ranking.sources.source import open_items
from nextpick.state.arrays import NO_ITEMS, Doubles, Ints, Longs, kernel

_ENOUGH_SHARE = 0.6
_MOST_NOMINATED_SHARE = 0.05
_QUICK_TO_FILTER = 20_000
_FEW, _ORDERED = 500, 2000
_NOTHING = Ranked(NO_ITEMS, np.zeros(0), np.zeros(0, np.int64))


class Step(NamedTuple):
    """The list as a rule left it."""

    rule: Rule
    ranked: Ranked


@dataclass
class Ranking:
    """The page, and everything that led to it. Answers, explanations and training examples are read from this."""

    context: Context
    scenario: Scenario
    shaping: Shaping
    eligibility: Eligibility
    panel: Panel
    judged: Judged
    scored: Ranked
    steps: list[Step]

    @property
    def ranked(self) -> Ranked:
        return self.steps[-1].ranked if self.steps else self.scored

    @lazy
    def page(self) -> Ranked:
        return self.ranked.take(slice(self.context.count))


def rank(context: Context, plan: Plan, shaping: Shaping) -> Ranking:
    eligibility, panel = Eligibility(context, plan, shaping.filters), Panel(context, plan.seating)
    scenario, rules = plan.scenario, plan.rules_at(context.now, bool(context.state.catalog.variants))

    def attempt(short: bool) -> Ranking:
        items = _candidates(context, scenario, eligibility, panel, rules, short)
        judged = judge(context, panel, items, scenario.learned)
        scored = _scored(context, shaping, judged, whole=bool(rules))
        return Ranking(context, scenario, shaping, eligibility, panel, judged, scored, _apply(rules, scored, context))

    ranking = attempt(short=False)
    if len(ranking.ranked.items) <= context.count and not scenario.scan and context.given is None:
        panel.call_reserves()
        ranking = attempt(short=True)
    return ranking


def _candidates(
    context: Context, scenario: Scenario, eligibility: Eligibility, panel: Panel, rules: list[Rule], short: bool
) -> Ints:
    if context.given is not None:
        items = eligibility.admit(context.given)
    elif scenario.scan:
        eligibility.narrow()
        return open_items(eligibility.gate)
    else:
        if short:
            eligibility.narrow()
        items = _nominate(context, eligibility, panel)
    may_pad = short and bool(scenario.fallback)
    wanted = [found for rule in rules if len(found := rule.wanted(context, eligibility.gate, may_pad))]
    if wanted:
        items = distinct(np.concatenate((items, eligibility.admit(np.concatenate(wanted)))), context.slots)
    return items


def _nominate(context: Context, eligibility: Eligibility, panel: Panel) -> Ints:
    """Where a filter takes much of what the sources offer, they offer more, or choose among the items that pass it."""
    if eligibility.narrowed:
        return eligibility.admit(panel.nominate(eligibility.gate, 1))

    def admitted(breadth: float) -> tuple[Ints, Ints]:
        nominees = distinct(panel.nominate(eligibility.gate, breadth), context.slots)
        return nominees, eligibility.admit(nominees)

    nominees, items = admitted(1)
    enough = _ENOUGH_SHARE * eligibility.gate[nominees].sum()
    breadth, usual, size = 1.0, len(nominees), len(eligibility.gate)
    while len(items) < enough and size > _QUICK_TO_FILTER:
        breadth *= 2 * enough / max(len(items), 1)
        if breadth * usual > _MOST_NOMINATED_SHARE * size:
            break
        items, enough = admitted(breadth)[1], min(enough, 2 * context.count + 1)
    if len(items) < enough:
        eligibility.narrow()
        items = admitted(1)[1]
    return items


def _scored(context: Context, shaping: Shaping, judged: Judged, whole: bool) -> Ranked:
    """Best first. An item whose score is null comes last, with 0. Unless `whole`, only the top is put in order."""
    items, scores = judged.candidates.items, judged.scores
    if not shaping.late_filters and not shaping.score and len(items) <= _FEW:
        return Ranked(*_best_first(items, scores))
    ranked = Ranked(items, scores, np.arange(len(scores)))
    for condition in shaping.late_filters:
        ranked = ranked.take(condition.evaluate(context.scope(ranked.items, ranked.scores)))
    if isinstance(shaping.score, FunctionScore):
        scores, dropped = shaping.score.evaluate(context.scope(ranked.items, ranked.scores))
        ranked = ranked._replace(scores=scores).take(~dropped)
    elif shaping.score:
        ranked = ranked._replace(scores=shaping.score.evaluate(context.scope(ranked.items, ranked.scores)))
    missing = np.isnan(ranked.scores)
    keys, places = np.where(missing, np.inf, -ranked.scores), np.arange(len(missing))
    if not whole and len(keys) > (top := _ORDERED + context.count):
        places = np.flatnonzero(keys <= np.partition(keys, top)[top])
    order = places[np.lexsort((ranked.items[places], keys[places]))]
    return ranked._replace(scores=np.where(missing, 0.0, ranked.scores)).take(order)


@kernel
def _best_first(items: Ints, scores: Doubles) -> tuple[Ints, Doubles, Longs]:
    """Each item's place is the number that beat it. For a few hundred, counting on vectors is quicker than sorting."""
    ordered, kept, rows = np.empty_like(items), np.empty_like(scores), np.empty(len(items), np.int64)
    keys = np.empty_like(scores)
    for row in range(len(items)):
        keys[row] = -np.inf if np.isnan(scores[row]) else scores[row]
    for row in range(len(items)):
        item, key, place = items[row], keys[row], 0
        for other in range(len(items)):
            place += (keys[other] > key) | ((keys[other] == key) & (items[other] < item))
        ordered[place], kept[place], rows[place] = item, 0 if np.isnan(scores[row]) else key, row
    return ordered, kept, rows


def _apply(rules: list[Rule], ranked: Ranked, context: Context) -> list[Step]:
    """Pinned items stand aside until the end. No rule moves them, and they count towards the caps of their page."""
    pins: list[Pin] = []
    caps: list[Cap] = []
    others: list[Rule] = []
    for rule in rules:
        (pins if isinstance(rule, Pin) else caps if isinstance(rule, Cap) else others).append(rule)  # type: ignore[arg-type]
    pinned, steps = _NOTHING, []
    if pins:
        is_pinned = np.isin(ranked.items, context.state.catalog.find([str(pin.item) for pin in pins]))
        pinned, ranked = ranked.take(is_pinned), ranked.take(~is_pinned)
    for rule in others:
        steps.append(Step(rule, ranked := rule(ranked, context)))
    if caps:
        due = context.state.catalog.find([str(pin.item) for pin in pins if pin.is_due(context)])
        steps += map(Step, caps, capped(caps, ranked, pinned.items, due, context))
        ranked = steps[-1].ranked
    if pins:
        ranked = place_pins(pins, ranked, pinned, context)
        steps += [Step(pin, ranked) for pin in pins]
    return steps
