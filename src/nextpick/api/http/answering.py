"""Answers a request that is already authorised, logs the list, and keeps anything slow off the event loop."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from nextpick.api.http.overload import MOST_QUEUED, Overloaded, Threads, in_step, take_turn
from nextpick.api.http.reading import from_control, is_remote
from nextpick.api.http.writing import in_writer_thread
from nextpick.connectors.lookup import ItemLookup
from nextpick.control.experiments import Serving
from nextpick.control.list_answers import LATE, stand_in, stored_answer
from nextpick.control.project import Project
from nextpick.core.errors import Unavailable
from nextpick.core.requests import Answer, Request
from nextpick.core.times import parse_duration, parse_time
from nextpick.experiments.ledger import Series
from nextpick.experiments.served_lists import ServedList
from nextpick.ranking.scenario import Scenario

if TYPE_CHECKING:
    from nextpick.engine.follower import Follower


@dataclass
class _Desk:
    """What this worker keeps between a project's requests. Only the event loop touches it."""

    deadline: float
    lookup: ItemLookup | None
    is_remote: bool
    catching_up: asyncio.Future[None] | None = None
    waiting: int = 0
    # By scenario: until when its requests are taken to have queued behind a slow one.
    queued_until: dict[str, float] = field(default_factory=dict)


_desks: WeakKeyDictionary["Follower", _Desk] = WeakKeyDictionary()
# A project's engine takes one thread at a time. There are more so that a project that waits leaves some to the others.
_answerers, _stand_ins, _catchers = Threads("answer", 16), Threads("stand-in", 16), Threads("catch-up", 16)


async def answered(project: Project, asked: Request, via: str = "http") -> Answer:
    """`via` names the protocol, for the log of served lists."""
    desk = _desk_of(project)
    serving = await from_control(project.control, project.experiments.scenario_for, asked.scenario, asked.user)
    reply = await _live(project, desk.lookup.without_its_fields(asked) if desk.lookup else asked, desk, serving)
    log_served(project, asked, reply, serving, via, time.time(), stored=reply.note == LATE)
    if serving.test:
        reply.experiment, reply.variant = serving.experiment, serving.variant
    return await desk.lookup.complete(reply, asked.fields) if desk.lookup else reply


async def answered_offline(project: Project, asked: Request) -> Answer:
    """A stored list was ranked by no variant, so it is in no test."""
    desk = _desk_of(project)
    serving = await from_control(project.control, project.experiments.scenario_for, asked.scenario, None)
    reply = await _offline(project, desk.lookup.without_its_fields(asked) if desk.lookup else asked, desk, serving)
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
        lookup = ItemLookup(settings.lookup, project.name, shared=project.details) if settings.lookup.url else None
        desk = _desks[project.follower] = _Desk(parse_duration(settings.lists.deadline), lookup, is_remote(project))
    return desk


async def _live(project: Project, asked: Request, desk: _Desk, serving: Serving) -> Answer:
    name, scenario = serving.name, serving.scenario

    def make() -> Answer:
        return project.answer(asked, time.time(), scenario)

    await in_step()
    if desk.is_remote or not project.follower.is_ready():
        return await _after_waiting(project, asked, desk, scenario, make, late=True)
    if time.monotonic() < desk.queued_until.get(name, 0) and (reply := await _stand_in(project, asked, late=True)):
        return reply
    if scenario.remembers_served:
        return await in_writer_thread(make)
    # On the event loop: handing so short a job to a thread would cost more than it frees.
    take_turn()
    start = time.monotonic()
    reply = make()
    if (took := time.monotonic() - start) > desk.deadline:
        # It could not be interrupted. Those who waited behind it are late, and get as long again to drain.
        desk.queued_until[name] = start + 2 * took
    await in_step()
    return reply


async def _offline(project: Project, asked: Request, desk: _Desk, serving: Serving) -> Answer:
    def make() -> Answer:
        return stored_answer(project, asked, time.time(), serving)

    await in_step()
    if desk.is_remote or not project.follower.is_ready():
        return await _after_waiting(project, asked, desk, serving.scenario, make, late=False)
    if serving.scenario.remembers_served:
        return await in_writer_thread(make)
    take_turn()
    reply = make()
    await in_step()
    return reply


async def _after_waiting(
    project: Project, asked: Request, desk: _Desk, scenario: Scenario, make: Callable[[], Answer], *, late: bool
) -> Answer:
    """Waits for the network or for a catch-up, and gives the stored list if that takes too long."""
    if desk.is_remote and not scenario.remembers_served:
        # Asking first whether the engine is level would be one more round trip.
        answer = asyncio.ensure_future(_answerers.run(make))
        try:
            await asyncio.wait([answer], timeout=desk.deadline)
            return (None if answer.done() else await _stand_in(project, asked, late=late)) or await answer
        finally:
            if not answer.cancel():
                answer.exception()
    # Only the wait is ever given up here. An answer that was made and dropped would use up its items.
    if desk.waiting >= MOST_QUEUED:
        return await _stand_in_or_shed(project, asked, late=late)
    level = _catching_up(project, desk)
    desk.waiting += 1
    try:
        if late or desk.is_remote:
            await asyncio.wait([level], timeout=desk.deadline)
        if not level.done() and (reply := await _stand_in(project, asked, late=late)):
            return reply
        await asyncio.shield(level)
    finally:
        desk.waiting -= 1
    if desk.is_remote or scenario.remembers_served or not project.follower.is_ready():
        # This applies whatever the shared catch-up began too early to see.
        return await (in_writer_thread if scenario.remembers_served else _answerers.run)(make)
    # A crowd of threads at the engine's lock would make the next requests wait too, and so on for ever.
    take_turn()
    return make()


async def _stand_in(project: Project, asked: Request, *, late: bool) -> Answer | None:
    try:
        return await _stand_ins.run(lambda: stand_in(project, asked, time.time(), late=late))
    except Unavailable:
        return None


async def _stand_in_or_shed(project: Project, asked: Request, *, late: bool) -> Answer:
    if reply := await _stand_in(project, asked, late=late):
        return reply
    raise Overloaded


def _catching_up(project: Project, desk: _Desk) -> asyncio.Future[None]:
    """One thread waits for all, so that a long catch-up leaves the others free for writes."""

    def catch_up() -> None:
        # `Project.answer` meets the same failure, and may still have something to offer.
        with suppress(Unavailable):
            project.follower.catch_up()

    if desk.catching_up is None or desk.catching_up.done():
        desk.catching_up = asyncio.ensure_future(_catchers.run(catch_up))
    return desk.catching_up
