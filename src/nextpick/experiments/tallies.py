"""Sums a test's members by variant. Each person gives one value for each metric, however active they are."""

from typing import NamedTuple

from nextpick.core.times import DAY
from nextpick.experiments.definition import METRICS, MOST_VARIANTS, Metric
from nextpick.experiments.ledger import Ledger, larger
from nextpick.experiments.sequences import Sample

# A user has come back if they are seen this long after their first list.
RETURN_AFTER = DAY

_VALUES = {
    "click_rate": "CAST(clicked AS FLOAT) / lists",
    "like_rate": f"CAST(liked AS FLOAT) / {larger('items', '1')}",
    "conversion": "CAST(purchases > 0 AS INTEGER)",
    # PostgreSQL refuses a square that is too small to hold.
    "revenue": "CASE WHEN revenue > 1e-100 THEN revenue ELSE 0 END",
    "retention": f"CASE WHEN entered <= ?2 - {RETURN_AFTER} THEN CAST(seen >= entered + {RETURN_AFTER} AS INTEGER) END",
}
_SUMS = "count({0}), CAST(coalesce(sum({0}), 0) AS FLOAT), CAST(coalesce(sum({0} * {0}), 0) AS FLOAT)"
_ARRIVAL = f"CAST({larger('entered', '0')} * 1000 AS BIGINT) * {MOST_VARIANTS} + arm"
# A guest and their account are one person, who stays in the variant that they met first. Leaving out those who met
# two would take more from a small variant than from a large one, and only the kind of user who logs in.
_QUERY = f"""
    WITH people AS (
        SELECT min({_ARRIVAL}) % {MOST_VARIANTS} AS arm, CAST(min(arm) < max(arm) AS INTEGER) AS crossed,
            min(entered) AS entered, max(seen) AS seen, sum(lists) AS lists,
            sum(items) AS items, sum(clicked) AS clicked, sum(liked) AS liked, sum(purchases) AS purchases,
            sum(revenue) AS revenue
        FROM members WHERE test = ?1 GROUP BY person
    ), valued AS (
        SELECT arm, crossed, lists, {", ".join(f"{_VALUES[name]} AS {name}" for name in METRICS)} FROM people
    )
    SELECT arm, count(*), sum(lists), sum(crossed), {", ".join(map(_SUMS.format, METRICS))}
    FROM valued GROUP BY arm"""


class Tally(NamedTuple):
    """`crossed` is how many met another variant too, by logging in."""

    users: int
    lists: int
    crossed: int
    samples: dict[Metric, Sample]


def tallies(ledger: Ledger, test: int, arms: int, now: float) -> list[Tally]:
    found = [Tally(0, 0, 0, dict.fromkeys(METRICS, Sample(0, 0.0, 0.0)))] * arms
    for arm, users, lists, crossed, *sums in ledger.query(_QUERY, (test, now)):
        samples = {name: Sample(*sums[3 * place : 3 * place + 3]) for place, name in enumerate(METRICS)}
        found[arm] = Tally(users, lists, crossed, samples)
    return found
