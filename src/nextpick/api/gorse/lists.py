"""Recommendations. Each of Gorse's lists is one of our scenarios, so what an operator sets there holds here."""

from typing import Any

from msgspec.structs import asdict, replace

from nextpick.api.gorse.calls import Call
from nextpick.api.gorse.feedback import fresh_tokens, store
from nextpick.api.gorse.history import history
from nextpick.api.gorse.paging import page_at_offset
from nextpick.api.http.writing import in_writer_thread
from nextpick.connectors.gorse.documents import published
from nextpick.connectors.gorse.feedback import event_id
from nextpick.connectors.gorse.feedback_types import event_type_for
from nextpick.connectors.gorse.times import read_duration, read_time
from nextpick.connectors.gorse.wire import TYPE_LENGTH, SessionFeedback
from nextpick.control.refusals import Forbidden
from nextpick.core import limits
from nextpick.core.errors import InvalidInput
from nextpick.core.intake import checked_id, type_names
from nextpick.core.records import Event, Record
from nextpick.core.requests import Recommendation, Request
from nextpick.ranking.barring import BarringRequest
from nextpick.ranking.built_in import DEFAULT_SCENARIO


async def recommend(call: Call) -> list[Any]:
    user, mark, delay = call.names["id"], call.text("write-back-type"), read_duration(call.text("write-back-delay"))
    if mark and "track" not in call.request.auth.permissions:
        raise Forbidden("write-back-type stores feedback, so this token also needs the scope `track`.")
    if len(mark) > TYPE_LENGTH:
        raise InvalidInput(f"write-back-type is over the limit of {TYPE_LENGTH} characters.")
    items = await _for_user(call, user, marks_pages=bool(mark) and delay > 0)
    if mark and items:
        # Whatever its name, it says only that we showed the item. As a view it would teach us our own guesses.
        ids = (event_id(token, "", 0.0, mark) for token in fresh_tokens(call.now))
        shown: list[Record] = [Event(next(ids), "impression", user, it.id, call.now + delay, call.now) for it in items]
        await in_writer_thread(lambda: store(call, shown))
    wants_scores = call.request.headers.get("x-api-version", "").strip() == "2"
    return _scored(items) if wants_scores else [item.id for item in items]


async def collaborative(call: Call) -> list[dict[str, Any]]:
    return _scored(await _for_user(call, call.names["id"]))


async def for_session(call: Call) -> list[dict[str, Any]]:
    return _scored(await page_at_offset(call, await in_writer_thread(lambda: _session_request(call))))


async def neighbours(call: Call) -> list[dict[str, Any]]:
    return _scored(await _for_anyone(call, Request(scenario=_named(call, "similar"), items=(call.names["id"],))))


async def popular(call: Call) -> list[dict[str, Any]]:
    return _scored(await _for_anyone(call, Request(scenario=_named(call, "popular"))))


async def latest(call: Call) -> list[dict[str, Any]]:
    items = await _for_anyone(call, Request(scenario="new", fields=("published",)))
    return [{"Id": item.id, "Score": int(published(item.fields or {}) or 0)} for item in items]


def _named(call: Call, usual: str) -> str:
    """A recommender's name comes from Gorse's settings, which we never see. Save a scenario under it to shape it."""
    name = call.names.get("name")
    return name if name and call.project.scenarios.find(name) else usual


async def _for_user(call: Call, user: str, *, marks_pages: bool = False) -> list[Recommendation]:
    """Gorse offers nothing that a user has any feedback on. A scenario that says otherwise in `repeats` is obeyed."""
    bars_all = call.project.experiments.scenario_for(DEFAULT_SCENARIO, user).scenario.repeats is None
    had, barred, just_shown = await history(call, user, bars_all=bars_all)
    asked = BarringRequest(user=user, exclude=had, barred=barred)
    return await page_at_offset(call, asked, just_shown if marks_pages else ())


async def _for_anyone(call: Call, asked: Request) -> list[Recommendation]:
    if user := call.text("user-id"):
        had, barred, _ = await history(call, checked_id(user), bars_all=True)
        asked = BarringRequest(**asdict(replace(asked, user=user, exclude=had)), barred=barred)
    return await page_at_offset(call, asked)


def _session_request(call: Call) -> Request:
    settings = call.project.settings
    declared, types = type_names(settings), settings.event_types()

    def reading(sent: SessionFeedback) -> tuple[float, str, bool]:
        kind = event_type_for(sent.feedback_type, sent.value, declared)
        return read_time(sent.timestamp) or call.now, str(sent.item_id), types[kind].weight > 0

    seen = sorted(call.records(SessionFeedback, "Feedback", reading), key=lambda entry: entry[0])
    is_liked = {item: liked for _, item, liked in seen}
    liked = tuple(item for item, liked in is_liked.items() if liked)
    return Request(items=liked[-limits.CONTEXT_ITEMS :], exclude=tuple(is_liked))


def _scored(items: list[Recommendation]) -> list[dict[str, Any]]:
    return [{"Id": item.id, "Score": item.score} for item in items]
