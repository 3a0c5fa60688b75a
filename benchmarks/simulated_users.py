"""Generated users for an A/B test. Most come rarely and a few all the time, and they differ widely in what they click.

`summed` adds their days up in memory, which is quick enough for thousands of tests. `served` sends the same days
through a real project: its assignment, log of lists, event log, join and report.
"""

from typing import NamedTuple

import numpy as np

from nextpick.core.records import Event
from nextpick.core.times import DAY
from nextpick.experiments.definition import Experiment, Variant, arm_of, read_definition
from nextpick.experiments.findings import judge
from nextpick.experiments.ledger import Series
from nextpick.experiments.sequences import Sample
from nextpick.experiments.served_lists import ServedList
from nextpick.experiments.tallies import Tally

START = 1_700_006_400.0
ITEMS = [f"item{number}" for number in range(10)]


class Plan(NamedTuple):
    """`lift` multiplies the chance of a click in the last variant, and `loss` is the share of its users lost."""

    users: int = 4000
    days: int = 28
    shares: tuple[float, ...] = (0.5, 0.5)
    lift: float = 1.0
    loss: float = 0.0
    lists_a_day: float = 0.15


class Day(NamedTuple):
    """Counts for each user. A list has one click, like and purchase at most."""

    lists: np.ndarray
    clicks: np.ndarray
    likes: np.ndarray
    purchases: np.ndarray
    prices: np.ndarray


def days_of(plan, arms, seed):
    chance = np.random.default_rng(seed)
    # The busiest tenth of the users get about 60% of the lists.
    activity, appetite = plan.lists_a_day * chance.lognormal(0, 1.5, plan.users), chance.beta(1, 7, plan.users)
    prices, last = chance.lognormal(3, 1.2, plan.users).round(2), arms == len(plan.shares) - 1
    appetite[last] = np.minimum(1, appetite[last] * plan.lift)
    activity[last & (chance.random(plan.users) < plan.loss)] = 0
    for _ in range(plan.days):
        lists = chance.poisson(activity)
        clicks = chance.binomial(lists, appetite)
        yield Day(lists, clicks, chance.binomial(clicks, 0.3), chance.binomial(clicks, 0.1), prices)


def summed(plan, seed):
    """For each day, the findings, the tallies, and each variant's clicks."""
    arms = np.array([arm_of(f"user{user}", str(seed), plan.shares) for user in range(plan.users)])
    variants = [Variant(f"v{arm}", share, {}) for arm, share in enumerate(plan.shares)]
    test = Experiment(name="t", scenario="for-you", version=0, goal="click_rate", variants=variants, started="")
    sums, returned = np.zeros((4, plan.users)), np.zeros(plan.users, bool)
    for day in days_of(plan, arms, seed):
        earlier = sums[0] > 0
        returned |= earlier & (day.lists > 0)
        sums += day[:4]
        tallies = []
        for arm in range(len(variants)):
            own = (arms == arm) & (sums[0] > 0)
            lists, clicks, likes, purchases = sums[:, own]
            values = {
                "click_rate": clicks / lists,
                "like_rate": likes / lists / len(ITEMS),
                "conversion": 1.0 * (purchases > 0),
                "revenue": purchases * day.prices[own],
                "retention": 1.0 * returned[own & earlier],
            }
            samples = {name: Sample(len(v), float(v.sum()), float((v * v).sum())) for name, v in values.items()}
            tallies.append(Tally(len(lists), int(lists.sum()), 0, samples))
        yield judge(test, tallies), tallies, np.bincount(arms, sums[1], len(variants))


def served(project, plan, seed):
    """The findings for each day. The lists are made up: no ranking takes place."""
    variants = [{"name": f"v{arm}", "share": share} for arm, share in enumerate(plan.shares)]
    project.experiments.start(read_definition({"name": "t", "variants": variants}), START, salt=str(seed))
    servings = [project.experiments.scenario_for(None, f"user{user}") for user in range(plan.users)]
    for number, day in enumerate(days_of(plan, np.array([serving.arm for serving in servings]), seed)):
        noon, events = START + (number + 0.5) * DAY, []
        for user in np.flatnonzero(day.lists).tolist():
            name, series = f"user{user}", Series("for-you", 0, "", "http", *servings[user][3:])
            for place in range(day.lists[user]):
                id = f"r-{number}-{user}-{place}"
                project.attribution.recorder.add(ServedList(id, name, ITEMS, False, series, noon, noon))
                for kind, count in (("view", day.clicks), ("like", day.likes), ("purchase", day.purchases)):
                    if place < count[user]:
                        price = float(day.prices[user])
                        events.append(Event(id + kind, kind, name, ITEMS[0], noon, noon, None, price, None, id))
        project.log.append(events)
        project.attribution.catch_up(evening := noon + DAY / 4)
        yield project.experiments.report("t", evening)


def alarms(plan, seed):
    """For each way of judging, the first day on which it saw a difference from the control, if it did."""
    first = {}
    for number, (findings, tallies, clicks) in enumerate(summed(plan, seed), 1):
        rivals, others = findings.variants[1:], range(1, len(tallies))
        by_list = any(
            abs(_z_by_list(tallies[0].lists, clicks[0], tallies[arm].lists, clicks[arm])) > 1.96 for arm in others
        )
        seen = {
            "goal": any(arm.metrics["click_rate"].finding in ("better", "worse") for arm in rivals),
            "winner": findings.best == rivals[-1].name,
            "any metric": any(m.finding in ("better", "worse") for arm in rivals for m in arm.metrics.values()),
            "mismatch": findings.sample_ratio_mismatch,
            "naive by list": by_list,
            "naive by user": any(abs(_z_by_user(tallies[0], tallies[arm])) > 1.96 for arm in others),
        }
        first = {name: number for name, raised in seen.items() if raised} | first
    return first


def _z_by_list(lists, clicks, other_lists, other_clicks):
    rate = (clicks + other_clicks) / (lists + other_lists)
    return (other_clicks / other_lists - clicks / lists) / np.sqrt(rate * (1 - rate) * (1 / lists + 1 / other_lists))


def _z_by_user(*tallies):
    one, other = (tally.samples["click_rate"] for tally in tallies)
    return (other.mean - one.mean) / np.sqrt(one.variance / one.users + other.variance / other.users)
