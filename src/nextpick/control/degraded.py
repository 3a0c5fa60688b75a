"""Answers while a remote state store is down, wherever the log alone can keep every promise."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from nextpick.core.errors import Unavailable
from nextpick.core.records import Batch, Deletion, Edit, Event, Fields, Subject, edited
from nextpick.core.requests import Answer, Request
from nextpick.engine.engine import Engine
from nextpick.engine.follower import Follower, answer_id
from nextpick.engine.store_watch import StoreDown
from nextpick.ranking.answer import answer
from nextpick.ranking.scenario import Scenario
from nextpick.state.documents import DocumentCodec
from nextpick.state.profile import NOBODY, ProfileCodec
from nextpick.storage.log import EventLog
from nextpick.storage.state import Stored

NOTE = "The state store is down, so this list is not personal, and leaves out every item that the user has events with."
_TRIES = 4


def degraded_answer(
    cause: Unavailable, follower: Follower, log: EventLog, request: Request, now: float, scenario: Scenario
) -> Answer | None:
    """None where a promise could break. What was served is not in the log, and others' blocks are not indexed there."""
    if not isinstance(cause, StoreDown) or scenario.serve_once or follower.settings.preset == "people":
        return None
    user = None if request.user is None else str(request.user)
    own = Batch([], []) if user is None else log.records_of(user)
    barred = {record.item for record in own.records if isinstance(record, Event)}

    def from_the_log(keys: Sequence[str]) -> list[Stored | None]:
        items = [key.removeprefix("item/") for key in keys if key.startswith("item/")]
        changes = log.concerning(0, [], items) if items else Batch([], [])
        found = {
            f"item/{item}": Stored(changes.positions[-1], DocumentCodec().encode(_fields(changes, "item", item)))
            for item in items
            if changes.positions
        }
        if user is not None and own.positions:
            profile = NOBODY._replace(fields=_fields(own, "user", user))
            found[f"profile/{user}"] = Stored(own.positions[-1], ProfileCodec().encode(profile))
        return list(map(found.get, keys))

    for _ in range(_TRIES):
        with follower.without_store(from_the_log) as engine:
            if engine is None or _may_be_variants(engine, barred):
                return None
            asked = replace(request, exclude=(*request.exclude, *barred))
            reply, position = (
                answer(engine.recommend(asked, now, scenario), request, answer_id(now)),
                engine.state.position,
            )
        # The engine applies nothing meanwhile, so an item that has changed since may no longer be eligible.
        page = {item.id for item in reply.items}
        if not (changed := page.intersection(_changed(log.concerning(position, [], page).records))):
            return replace(reply, fallback=True, note=NOTE)
        barred |= changed
    return None


def _fields(batch: Batch, subject: Subject, id: str) -> Fields | None:
    fields, is_deleted = None, False
    for record in batch.records:
        if isinstance(record, Edit | Deletion) and (record.subject, record.id) == (subject, id):
            if isinstance(record, Deletion):
                fields, is_deleted = None, subject == "item"
            elif not (record.partial and is_deleted):
                fields, is_deleted = edited(fields, record), False
    return fields


def _changed(records: Iterable[object]) -> set[str]:
    return {record.id for record in records if isinstance(record, Edit | Deletion) and record.subject == "item"}


def _may_be_variants(engine: Engine, items: set[str]) -> bool:
    """Whether one that the engine has yet to hear of could stand for others, which would then have to be barred too."""
    catalog = engine.state.catalog
    has_variants = bool(catalog.variants) or engine.settings.preset == "news"
    return has_variants and not items <= catalog.ids.codes.keys()
