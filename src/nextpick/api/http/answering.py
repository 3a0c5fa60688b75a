"""Answers a request that is already authorised, logs the list, and keeps anything slow off the event loop."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from nextpick.api.http.writing import in_writer_thread
from nextpick.connectors.lookup import ItemLookup
from nextpick.control.experiments import Serving
from nextpick.control.list_answers import LATE, stand_in, stored_answer
from nextpick.control.project import Project
from nextpick.core.requests import Answer, Request
from nextpick.core.times import parse_duration, parse_time
from nextpick.experiments.ledger import Series
from nextpick.experiments.recorder import ServedList
from nextpick.ranking.scenario import Scenario

if TYPE_CHECKING:
    from nextpick.engine.follower import Follower


@dataclass
class _Desk:
    """What this worker keeps between a project's requests. Only the event loop touches it."""

    deadline: float
    lookup: ItemLookup | None
    catching_up: asyncio.Future[None] | None = None
    # By scenario: until when its requests are taken to have queued behind a slow one.
    queued_until: dict[str, float] = field(default_factory=dict)


_desks: WeakKeyDictionary["Follower", _Desk] = WeakKeyDictionary()


async def answered(project: Project, asked: Request, via: str = "http") -> Answer:
    """`via` names the protocol, for the log of served lists."""
    desk, serving = _desk_of(project), project.experiments.scenario_for(asked.scenario, asked.user)
    reply = await _live(project, desk.lookup.without_its_fields(asked) if desk.lookup else asked, desk, serving)
    log_served(project, asked, reply, serving, via, time.time(), stored=reply.note == LATE)
    if serving.test:
        reply.experiment, reply.variant = serving.experiment, serving.variant
    return await desk.lookup.complete(reply, asked.fields) if desk.lookup else reply


async def answered_offline(project: Project, asked: Request) -> Answer:
    """A stored list was ranked by no variant, so it is in no test."""
    desk, serving = _desk_of(project), project.experiments.scenario_for(asked.scenario, None)
    reply = await _offline(project, desk.lookup.without_its_fields(asked) if desk.lookup else asked, desk)
    log_served(project, asked, reply, serving, "offline", time.time(), stored=not reply.fallback)
    return await desk.lookup.complete(reply, asked.fields) if desk.lookup else reply


def log_served(
    project: Project, asked: Request, reply: Answer, serving: Serving, via: str, now: float, *, stored: bool = False
) -> None:
    """A `stored` list is not the live model's work."""
    name, version, _, test, experiment, arm, variant = serving
    model = "" if stored else project.follower.model_name or ""
    series = Series(name, version, model, via, test, experiment, arm, variant)
    user, clock = None if asked.user is None else str(asked.user), now if asked.now is None else parse_time(asked.now)
    items = [item.id for item in reply.items]
    project.attribution.recorder.add(ServedList(reply.id, user, items, reply.fallback, series, min(clock, now), now))


def _desk_of(project: Project) -> _Desk:
    if (desk := _desks.get(project.follower)) is None:
        settings = project.settings
        lookup = ItemLookup(settings.lookup, project.name) if settings.lookup.url else None
        desk = _desks[project.follower] = _Desk(parse_duration(settings.lists.deadline), lookup)
    return desk


async def _live(project: Project, asked: Request, desk: _Desk, serving: Serving) -> Answer:
    name, scenario = serving.name, serving.scenario
    if not project.follower.is_ready():
        return await _late(project, asked, desk, scenario)
    if time.monotonic() < desk.queued_until.get(name, 0) and (reply := await _stand_in(project, asked)):
        return reply
    if scenario.remembers_served:
        return await in_writer_thread(lambda: project.answer(asked, time.time(), scenario))
    # On the event loop: handing so short a job to a thread would cost more than it frees.
    start = time.monotonic()
    reply = project.answer(asked, time.time(), scenario)
    if (took := time.monotonic() - start) > desk.deadline:
        # It could not be interrupted. Those who waited behind it are late, and get as long again to drain.
        desk.queued_until[name] = start + 2 * took
    return reply


async def _late(project: Project, asked: Request, desk: _Desk, scenario: Scenario) -> Answer:
    """Only the wait is ever given up. A live answer is never made and dropped, which would use up its items."""
    level = _catching_up(project, desk)
    await asyncio.wait([level], timeout=desk.deadline)
    if not level.done() and (reply := await _stand_in(project, asked)):
        return reply
    await asyncio.shield(level)
    # This applies whatever the shared catch-up began too early to see.
    return await in_writer_thread(lambda: project.answer(asked, time.time(), scenario))


async def _offline(project: Project, asked: Request, desk: _Desk) -> Answer:
    if not project.follower.is_ready():
        level = _catching_up(project, desk)
        if reply := await in_writer_thread(lambda: stand_in(project, asked, time.time(), late=False)):
            return reply
        await asyncio.shield(level)
    elif not project.scenarios.live(asked.scenario).scenario.remembers_served:
        return stored_answer(project, asked, time.time())
    return await in_writer_thread(lambda: stored_answer(project, asked, time.time()))


async def _stand_in(project: Project, asked: Request) -> Answer | None:
    return await in_writer_thread(lambda: stand_in(project, asked, time.time(), late=True))


def _catching_up(project: Project, desk: _Desk) -> asyncio.Future[None]:
    """One thread waits for all, so that a long catch-up leaves the others free for writes."""
    if desk.catching_up is None or desk.catching_up.done():
        desk.catching_up = asyncio.ensure_future(in_writer_thread(project.follower.catch_up))
    return desk.catching_up
