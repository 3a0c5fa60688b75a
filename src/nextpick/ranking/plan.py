"""What can be settled about a scenario before any request for it."""

import math
from dataclasses import dataclass

from nextpick.core.settings import Preset
from nextpick.core.times import parse_duration
from nextpick.expressions.schema import Schema
from nextpick.models.model import Abilities
from nextpick.ranking import marks
from nextpick.ranking.panel import Seating, seating
from nextpick.ranking.rules.cap import Cap
from nextpick.ranking.rules.exclude import Exclude
from nextpick.ranking.rules.rule import Rule
from nextpick.ranking.scenario import Scenario
from nextpick.ranking.sources.given import GIVEN

ONE_VARIANT = Cap(field="group", limit=1)


@dataclass(frozen=True, slots=True)
class Plan:
    """It holds for one model and one set of fields, and depends on no event, item or user.

    `barring` are the marks that keep an item off the list. `returns_after` is NaN where nothing returns.
    One that `keeps_order` only takes items out of those that it is given.
    """

    scenario: Scenario
    schema: Schema
    seating: Seating
    barring: int
    returns_after: float
    remembers_served: bool
    exclusions: list[Exclude]
    rules: list[Rule]
    timed: bool
    keeps_order: bool

    def rules_at(self, now: float, grouped: bool) -> list[Rule]:
        """In the order that they run. Where items are `grouped`, a page shows one of each group."""
        rules = [rule for rule in self.rules if rule.holds_at(now)] if self.timed else self.rules
        return _staged([*rules, ONE_VARIANT]) if grouped else rules


def plan_for(scenario: Scenario, model: Abilities, schema: Schema, preset: Preset) -> Plan:
    barring = marks.BLOCKED | (marks.DISLIKED if scenario.basis == "user" else 0)
    barring |= {"never": marks.CONSUMED | marks.PASSED, "if-bought-again": marks.LASTING, "allow": 0}[
        scenario.repeats_under(preset)
    ]
    exclusions = [rule for rule in scenario.rules if isinstance(rule, Exclude)]
    only_given = scenario.sources == (GIVEN.name,) and not scenario.learned
    return Plan(
        scenario=scenario,
        schema=schema,
        seating=seating(scenario, model),
        barring=barring,
        returns_after=parse_duration(scenario.returns_after) if scenario.returns_after else math.nan,
        remembers_served=scenario.remembers_served,
        exclusions=exclusions,
        rules=_staged(list(scenario.rules)),
        timed=any(rule.start or rule.end for rule in scenario.rules),
        keeps_order=only_given and len(exclusions) == len(scenario.rules) and not scenario.remembers_served,
    )


def _staged(rules: list[Rule]) -> list[Rule]:
    return sorted(rules, key=lambda rule: rule.STAGE)
