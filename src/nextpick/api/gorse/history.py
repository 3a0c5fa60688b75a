"""What a user has feedback on, which Gorse leaves out of their lists.

Their profile says most of it. Only the log says whether an impression is feedback, and when it falls due.
"""

import math
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nextpick.api.gorse.calls import Call
from nextpick.api.http.reading import is_remote
from nextpick.api.http.writing import in_writer_thread
from nextpick.connectors.gorse.feedback import came_as_feedback, standing_events
from nextpick.control.project import Project
from nextpick.core.errors import Unavailable
from nextpick.core.records import Event, Merge
from nextpick.state.arrays import NO_ITEMS, Ints
from nextpick.state.interest import IMPRESSION, RECEIVED
from nextpick.state.profile import RECENT_EVENTS

if TYPE_CHECKING:
    from nextpick.engine.follower import Follower

_REMEMBERED = 100_000


class History(NamedTuple):
    """The items to leave out, some by id and some by number, and those whose write-back is not yet due."""

    had: tuple[str, ...]
    barred: Ints
    just_shown: set[str]


class _Impression(NamedTuple):
    due: float
    is_feedback: bool


_A_GUESTS = _Impression(-math.inf, False)
# By position in the log, where an event never changes.
_impressions: WeakKeyDictionary["Follower", dict[int, _Impression]] = WeakKeyDictionary()


async def history(call: Call, user: str, *, bars_all: bool) -> History:
    """Without `bars_all`, only write-backs are left out."""
    project = call.project
    had: set[str] = set()
    if (profiled := _from_profile(project, user, bars_all=bars_all)) is None:
        acted_on, shown = await in_writer_thread(lambda: _from_log(project, user))
        had, barred = acted_on if bars_all else had, NO_ITEMS
    else:
        barred, items = profiled
        shown = await _looked_up(project, user, items)
    just_shown = set()
    for item, impression in shown:
        if impression.due > call.now:
            just_shown.add(item)
        # An impression from the tracker is no feedback, and bars nothing.
        elif impression.is_feedback:
            had.add(item)
    return History(tuple(had), barred, just_shown - had)


def _from_profile(project: Project, user: str, *, bars_all: bool) -> tuple[Ints, dict[int, str]] | None:
    """The items that their actions bar, and the others' impressions by position. None where the log must answer."""
    # Waiting for the engine here would be outside the request's deadline.
    if is_remote(project) or not project.follower.is_ready():
        return None
    with suppress(Unavailable), project.follower.reading() as engine:
        events, ids = engine.state.profiles.get(user).events, engine.state.catalog.ids.texts
        types, items = events["type"], events["item"]
        shown = types == IMPRESSION
        # Past so many a profile drops impressions. And another worker may have stored items that this one lacks.
        if shown.sum() < RECENT_EVENTS and items.max(initial=-1) < len(ids):
            barred = items[~shown & (types < RECEIVED)] if bars_all else NO_ITEMS
            if shown.any():
                shown &= ~np.isin(items, barred)
            places = zip(events["position"][shown].tolist(), items[shown].tolist(), strict=True)
            return barred, {position: ids[item] for position, item in places}
    return None


async def _looked_up(project: Project, user: str, items: dict[int, str]) -> list[tuple[str, _Impression]]:
    remembered = _impressions.setdefault(project.follower, {})
    found = {position: remembered[position] for position in items if position in remembered}
    if missing := items.keys() - found.keys():
        batch = await in_writer_thread(lambda: project.log.concerning(min(missing) - 1, [user], ()))
        events = standing_events(zip(batch.positions, batch.records, strict=True))
        # A guest's events carry the position of the merge.
        found |= {position: _read(events[position]) if position in events else _A_GUESTS for position in missing}
        if len(remembered) > _REMEMBERED:
            remembered.clear()
        remembered |= found
    return [(item, found[position]) for position, item in items.items()]


def _from_log(project: Project, user: str) -> tuple[set[str], list[tuple[str, _Impression]]]:
    batch = project.log.records_of(user)
    records = list(zip(batch.positions, batch.records, strict=True))
    merged_at = {record.guest: position for position, record in records if type(record) is Merge}
    acted_on, shown = set(), []
    for position, event in standing_events(records).items():
        if event.type != "impression":
            if event.user == user or position < merged_at.get(event.user, 0):
                acted_on.add(event.item)
        elif event.user == user:
            shown.append((event.item, _read(event)))
    return acted_on, shown


def _read(event: Event) -> _Impression:
    return _Impression(event.time, came_as_feedback(event))
