"""How each scenario is doing, over time. It reads hourly totals, so its cost does not grow with the number of lists."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from nextpick.core.errors import InvalidInput, TooLarge
from nextpick.core.times import DURATION, HOUR, format_time, parse_duration, parse_time
from nextpick.experiments.ledger import AMOUNTS, COUNTS, Ledger, hour_of

MOST_PERIODS = 10_000
Grouping: TypeAlias = Literal["scenario", "version", "model", "variant", "via"]
Step: TypeAlias = Literal["hour", "day", "week"]

_HOURS = {"hour": 1, "day": 24, "week": 7 * 24}
# Weeks start on Monday, and the first one of 1970 was its fifth day.
_MONDAY = 4 * 24
# As Unix seconds, 30 or 20260131 would be a time in 1970.
_SHORT_NUMBER = re.compile(r"[1-9][0-9]{0,7}")
_SPAN_CURE = "Give a time (2026-01-31), or a duration back from now (7d)."
_GROUPS = {
    "scenario": "NULL",
    "version": "version",
    "model": "nullif(model, '')",
    "variant": "CASE WHEN test <> 0 THEN experiment || '/' || variant END",
    "via": "via",
}
_SUMS = ", ".join(f"sum({name})" for name in COUNTS + AMOUNTS)
_WITHIN = """
    FROM totals CROSS JOIN series
    WHERE series = number AND hour >= ?1 AND hour < ?2 AND scenario = coalesce(?3, scenario)"""


class ReportQuery(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    since: Annotated[str, Meta(description="A time, or a duration back from now")] = "7d"
    until: Annotated[str | None, Meta(description="A time, or a duration back from now. Unset, now")] = None
    scenario: str | None = None
    by: Annotated[Grouping, Meta(description="scenario, version, model, variant or via")] = "scenario"
    step: Annotated[Step, Meta(description="hour, day or week, in UTC")] = "day"


class Figures(Struct, frozen=True):
    """`clicked` and `converted` count lists, and `liked` items. `revenue` is sales less `refunds`."""

    lists: int
    items: int
    empty: int
    fallbacks: int
    clicked: int
    liked: int
    converted: int
    click_rate: float | None
    like_rate: float | None
    conversion: float | None
    revenue: float
    refunds: float


class Row(Struct, frozen=True):
    """`group` is the version, model, variant or route, as the query asked."""

    scenario: str
    group: str | None
    figures: Figures


class Period(Struct, frozen=True):
    """`events` counts all of the project's, whether or not a list led to them."""

    start: str
    events: int
    figures: Figures


class Report(Struct, frozen=True):
    """What an event adds is counted at the time of the list that led to it."""

    since: str
    until: str
    total: Figures
    rows: list[Row]
    timeline: list[Period]
    notes: list[str]


def performance(ledger: Ledger, query: ReportQuery, now: float) -> Report:
    first, end = _hours(query, now)
    within, width = (first, end, query.scenario or None), _HOURS[query.step]
    origin = first - (first - _MONDAY) % width
    if (end - origin) / width > MOST_PERIODS:
        raise TooLarge(f"That is over {MOST_PERIODS:,} {query.step}s. Choose a longer step, or a shorter time.")
    grouped = f"SELECT scenario, {_GROUPS[query.by]}, {_SUMS} {_WITHIN} GROUP BY 1, 2 ORDER BY 1, 2 NULLS FIRST"
    rows = ledger.query(grouped, within)
    start = f"hour - (hour - {origin}) % {width}"
    periods = {hour: sums for hour, *sums in ledger.query(f"SELECT {start}, {_SUMS} {_WITHIN} GROUP BY 1", within)}
    activity = ledger.query(
        f"SELECT {start}, sum(events), sum(lost) FROM activity WHERE hour >= ? AND hour < ? GROUP BY 1", (first, end)
    )
    events, nothing = {hour: count for hour, count, _ in activity}, [0] * len(COUNTS + AMOUNTS)
    total = [sum(column) for column in zip(nothing, *periods.values(), strict=True)]
    notes = []
    if unpriced := total[COUNTS.index("unpriced")]:
        notes.append(f'Purchases that add no revenue, since neither event nor item has a "price": {unpriced:,}.')
    if lost := sum(row[2] for row in activity):
        notes.append(f"Lists that were served but not logged, since the disk failed or stalled: {lost:,}.")
    unclicked = f"SELECT scenario {_WITHIN} AND via = 'gorse' GROUP BY 1 HAVING sum(clicked) = 0 ORDER BY 1"
    if names := [name for (name,) in ledger.query(unclicked, within)]:
        notes.append(
            f"No click is credited to lists of {', '.join(names)} under /api. Feedback there cannot name its list, "
            'so only a call that names the user, in its path or as "user-id", can get one.'
        )
    return Report(
        format_time(first * HOUR),
        format_time(end * HOUR),
        _figures(total),
        [Row(name, None if group is None else str(group), _figures(sums)) for name, group, *sums in rows],
        [
            Period(format_time(max(hour, first) * HOUR), events.get(hour, 0), _figures(periods.get(hour, nothing)))
            for hour in range(origin, end, width)
        ],
        notes,
    )


def _hours(query: ReportQuery, now: float) -> tuple[int, int]:
    """The span, widened to whole hours."""
    since, until = _time("since", query.since, now), now if query.until is None else _time("until", query.until, now)
    if since >= until:
        raise InvalidInput('"since" must be earlier than "until", which is now unless it is given.')
    return hour_of(since), hour_of(now) + 1 if query.until is None else -hour_of(-until)


def _time(name: str, text: str, now: float) -> float:
    if _SHORT_NUMBER.fullmatch(text.strip()):
        raise InvalidInput(f'"{name}" cannot be the bare number {text.strip()}. {_SPAN_CURE}')
    try:
        time = now - parse_duration(text) if re.match(DURATION, text.strip()) else parse_time(text.strip())
    except InvalidInput:
        raise InvalidInput(f'"{name}" cannot be {text[:60]!r}. {_SPAN_CURE}') from None
    return min(max(time, 0), now + 366 * 24 * HOUR)


def _figures(sums: Sequence[float]) -> Figures:
    lists, items, empty, fallbacks, clicked, liked, converted, _ = map(int, sums[: len(COUNTS)])
    sales, refunds = map(float, sums[len(COUNTS) :])
    rates = [
        count / among if among else None for count, among in ((clicked, lists), (liked, items), (converted, lists))
    ]
    counts = (lists, items, empty, fallbacks, clicked, liked, converted)
    return Figures(*counts, rates[0], rates[1], rates[2], round(sales - refunds, 6), round(refunds, 6))
