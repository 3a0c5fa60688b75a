"""The first page: what the project holds, what is wrong with it, and how it has been used."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nextpick.console import charts
from nextpick.console.charts import RANGES, Chart, Series, Span
from nextpick.console.routes import Routes
from nextpick.console.visit import Page, Visit, show
from nextpick.control.activity import Activity
from nextpick.control.project import Project
from nextpick.core.errors import NextpickError
from nextpick.core.times import DAY, HOUR, format_time, parse_time
from nextpick.engine.follower import Follower
from nextpick.engine.status_report import Status
from nextpick.experiments.performance import ReportQuery, performance

_MOST_STEPS = 60
_TONES = ("a", "b", "c")
# The status reads whole indexes. It is kept for this many times as long as it took, so a small project's is exact.
_STATUS_KEPT = 50

routes = Routes()
_statuses: WeakKeyDictionary[Follower, tuple[object, float, Status]] = WeakKeyDictionary()


class Panel(NamedTuple):
    """`figure` sums the chart up, and `hint` says how to fill it while it is empty."""

    name: str
    title: str
    figure: str | None
    caption: str
    hint: str
    chart: Chart


@routes.page("")
def overview(visit: Visit) -> Page:
    project = visit.project
    activity = Activity(project.control, project.name)
    chosen = visit.text("range") if visit.text("range") in (*RANGES, "all") else _fitting_range(activity, visit.now)
    # Imported events may reach back years before the first request.
    past, span = (_span(chosen, activity, group, visit.now) for group in ("events", "requests"))
    counts = activity.series(*span)
    panels = [_events(visit, past, counts if past == span else activity.series(*past))]
    panels += [panel(visit, span, counts) for panel in (_requests, _latency, _fallbacks)]
    applications = visit.exchange.service.gate.apps.list(project.name)
    return show(
        "overview",
        status=status_of(project),
        ranges=[*RANGES, "all"],
        chosen=chosen,
        panels=[*panels, _clicks(visit, span)],
        has_key=any(key.revoked is None for key in visit.exchange.service.gate.keys.list(project.name)),
        applications=sum(app.state == "applied" for app in applications),
        is_training=any(job.work.kind == "train" and not job.is_over for job in visit.jobs.list(project.name)),
    )


def status_of(project: Project) -> Status:
    state, kept = (project.log.last_position(), project.follower.model_name), _statuses.get(project.follower)
    if kept and (kept[0] == state or time.monotonic() < kept[1]):
        return kept[2]
    start, status = time.thread_time(), project.follower.status()
    _statuses[project.follower] = state, time.monotonic() + _STATUS_KEPT * (time.thread_time() - start), status
    return status


def _fitting_range(activity: Activity, now: float) -> str:
    """The last day, unless all of that happened in the last hour or nothing did."""
    hourly = activity.series(*Span.ending(now, HOUR, 24))
    if not hourly and activity.first_day("") is not None:
        return "all"
    recent = activity.series(*Span.ending(now, *RANGES["1h"]))
    return "1h" if sum(map(sum, recent.values())) >= sum(map(sum, hourly.values())) else "24h"


def _span(chosen: str, activity: Activity, group: str, now: float) -> Span:
    if chosen != "all":
        return Span.ending(now, *RANGES[chosen])
    days = max(now // DAY - (activity.first_day(group) or now) // DAY + 1, 14)
    step = math.ceil(days / _MOST_STEPS)
    steps = math.ceil(days / step)
    return Span(int((now // DAY + 1 - step * steps) * DAY), int(step * DAY), steps)


def _events(visit: Visit, span: Span, counts: dict[str, list[int]]) -> Panel:
    _, kinds = visit.say, _part(counts, "events")
    ranked = sorted(kinds, key=lambda kind: -sum(kinds[kind]))
    series = [Series(_.name(kind), tone, kinds[kind]) for kind, tone in zip(ranked, _TONES, strict=False)]
    series.append(Series(_("other"), "quiet", _summed(span, (kinds[kind] for kind in ranked[len(_TONES) :]))))
    total, hint = sum(map(sum, kinds.values())), _("No events in this period.")
    chart = Chart(span, series, charts.compact, bars=True)
    return Panel("events", _("Events"), f"{total:,}", _("in this period"), hint, chart)


def _requests(visit: Visit, span: Span, counts: dict[str, list[int]]) -> Panel:
    _, outcomes = visit.say, _part(counts, "requests")
    kinds = (("ok", _("answered"), "a"), ("refused", _("refused"), "warn"), ("failed", _("failed"), "bad"))
    series = [Series(label, tone, outcomes[name]) for name, label, tone in kinds if name in outcomes]
    total, hint = sum(map(sum, outcomes.values())), _("Calls to the HTTP API will show here.")
    chart = Chart(span, series, charts.compact, bars=True)
    return Panel("requests", _("Requests"), f"{total:,}", _("to the HTTP API"), hint, chart)


def _latency(visit: Visit, span: Span, counts: dict[str, list[int]]) -> Panel:
    _, within = visit.say, {float(bound): amounts for bound, amounts in _part(counts, "within").items()}
    steps = [{bound: amounts[index] for bound, amounts in within.items()} for index in range(span.steps)]
    series = [
        Series(label, tone, [charts.quantile(step, share) for step in steps])
        for label, tone, share in ((_("median"), "a", 0.5), (_("95th percentile"), "b", 0.95))
    ]
    median = charts.quantile({bound: sum(amounts) for bound, amounts in within.items()}, 0.5)
    figure, hint = median and charts.duration(median), _("Ask POST /v1/recommend for a list to see how long it takes.")
    chart = Chart(span, series, charts.duration, bars=False)
    return Panel("latency", _("Latency"), figure or None, _("for a typical list"), hint, chart)


def _fallbacks(visit: Visit, span: Span, counts: dict[str, list[int]]) -> Panel:
    _, outcomes = visit.say, _part(counts, "answers")
    lists, none = _summed(span, outcomes.values()), [0] * span.steps
    kinds = [("fallback", _("fell back"), "warn")] + [("empty", _("empty"), "bad")] * ("empty" in outcomes)
    series = [Series(label, tone, _shares(outcomes.get(name, none), lists)) for name, label, tone in kinds]
    figure = charts.percent(1 - sum(outcomes.get("full", none)) / sum(lists)) if any(lists) else None
    hint = _("A list falls back when it cannot be made in its usual way, as for a new user.")
    return Panel(
        "fallbacks", _("Fallbacks"), figure, _("of lists"), hint, Chart(span, series, charts.percent, bars=False)
    )


def _clicks(visit: Visit, span: Span) -> Panel:
    _, caption = visit.say, visit.say("of lists")
    if span.step < HOUR:
        # Clicks are counted by the hour.
        span, caption = Span.ending(visit.now, *RANGES["24h"]), _("of lists, in the last day")
    query = ReportQuery(since=format_time(span.start), step="hour" if span.step < DAY else "day")
    try:
        # As it stands. The workers join events to lists each second, and a page should not do their work.
        report = performance(visit.project.attribution.ledger, query, visit.now)
    except NextpickError as error:
        # The rest of the page matters most when something is broken.
        return Panel("clicks", _("Click rate"), None, "", _.message(str(error)), Chart(span, [], str, bars=False))
    lists, clicked = [0] * span.steps, [0] * span.steps
    for period in report.timeline:
        index = int((parse_time(period.start) - span.start) // span.step)
        lists[index] += period.figures.lists
        clicked[index] += period.figures.clicked
    chart = Chart(span, [Series(_("lists with a click"), "good", _shares(clicked, lists))], charts.percent, bars=False)
    hint = _("Serve lists, and send the events that follow them, to see how many are clicked.")
    return Panel("clicks", _("Click rate"), charts.percent(report.total.click_rate or 0), caption, hint, chart)


def _part(counts: dict[str, list[int]], group: str) -> dict[str, list[int]]:
    return {name.partition(":")[2]: amounts for name, amounts in counts.items() if name.startswith(f"{group}:")}


def _summed(span: Span, rows: Iterable[Sequence[int]]) -> list[int]:
    return [sum(column) for column in zip([0] * span.steps, *rows, strict=True)]


def _shares(parts: Sequence[int], wholes: Sequence[int]) -> list[float | None]:
    return [part / whole if whole else None for part, whole in zip(parts, wholes, strict=True)]
