"""Answers while a remote state store is down, wherever the log alone can keep every promise."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from nextpick.core.errors import Unavailable
from nextpick.core.records import Batch, Deletion, Edit, Event, Fields, Subject
from nextpick.core.requests import Answer, Request
from nextpick.engine.engine import Engine
from nextpick.engine.follower import Follower, answer_id
from nextpick.engine.past_fields import fields_after
from nextpick.engine.store_watch import StoreDown
from nextpick.ranking.answer import answer
from nextpick.ranking.scenario import Scenario
from nextpick.search.interface import Clauses, Matches, View
from nextpick.search.request import Found, Search
from nextpick.state.documents import DocumentCodec
from nextpick.state.profile import NOBODY, ProfileCodec
from nextpick.storage.log import EventLog
from nextpick.storage.state import Stored

if TYPE_CHECKING:
    from nextpick.control.project import Project

NOTE = "The state store is down, so this list is not personal, and leaves out every item that the user has events with."
SEARCH_NOTE = "The state store is down, so these matches are not personal, and leave out items that changed just now."
_TRIES = 4

_Reply = TypeVar("_Reply", Answer, Found)


def degraded_answer(
    cause: Unavailable, follower: Follower, log: EventLog, request: Request, now: float, scenario: Scenario
) -> Answer | None:
    """None where a promise could break. What was served is not in the log."""
    if not isinstance(cause, StoreDown) or scenario.serve_once:
        return None
    outage = _Outage(follower, log, request)

    def listed(asked: Request) -> Answer:
        with outage.reading() as engine:
            return answer(engine.recommend(asked, now, scenario), request, answer_id(now))

    reply = outage.checked(listed, {event.item for event in outage.events})
    return reply and replace(reply, fallback=True, note=NOTE)


def degraded_search(
    cause: Unavailable, project: "Project", asked: Search, request: Request, scenario: Scenario, now: float
) -> Found | None:
    from nextpick.search.searching import search_in

    if not isinstance(cause, StoreDown) or not (view := project.search_index.last_view()):
        return None
    outage, plain = _Outage(project.follower, project.log, request), replace(asked, personalize=False)

    def found(checked: Request) -> Found:
        with outage.reading() as engine:
            known = len(engine.state.catalog)
        return search_in(outage, plain, checked, scenario, now, _Within(view, known))

    reply = outage.checked(found, {event.item for event in outage.events if event.type == "block"})
    return reply and replace(reply, fallback=True, note=SEARCH_NOTE)


class _Outage:
    """The engine as it stood when the store went, with one user's fields and the items' read from the log."""

    def __init__(self, follower: Follower, log: EventLog, request: Request) -> None:
        self._follower, self._log, self._request = follower, log, request
        self._user = None if request.user is None else str(request.user)
        self._own = Batch([], []) if self._user is None else log.records_of(self._user)
        self.events = [record for record in self._own.records if isinstance(record, Event)]

    @contextmanager
    def reading(self) -> Iterator[Engine]:
        with self._follower.without_store(self._from_the_log) as engine:
            if engine is None:
                raise StoreDown("The state store is down, and this server has yet to read it.")
            yield engine

    def checked(self, make: Callable[[Request], _Reply], barred: set[str]) -> _Reply | None:
        """A reply without the barred items, and without any that the engine may be wrong about."""
        for _ in range(_TRIES):
            with self.reading() as engine:
                # Other people's blocks of this user are not indexed in the log.
                if engine.settings.preset == "people" or _may_be_variants(engine, barred):
                    return None
                position = engine.state.position
            reply = make(replace(self._request, exclude=(*self._request.exclude, *barred)))
            # The engine applies nothing meanwhile, so an item that has changed since may no longer be eligible.
            page = {item.id for item in reply.items}
            if not (changed := page.intersection(_changed(self._log.concerning(position, [], page).records))):
                return reply
            barred |= changed
        return None

    def _from_the_log(self, keys: Sequence[str]) -> list[Stored | None]:
        items = [key.removeprefix("item/") for key in keys if key.startswith("item/")]
        changes = self._log.concerning(0, [], items) if items else Batch([], [])
        found = {
            f"item/{item}": Stored(changes.positions[-1], DocumentCodec().encode(_fields(changes, "item", item)))
            for item in items
            if changes.positions
        }
        if self._user is not None and self._own.positions:
            profile = NOBODY._replace(fields=_fields(self._own, "user", self._user))
            found[f"profile/{self._user}"] = Stored(self._own.positions[-1], ProfileCodec().encode(profile))
        return list(map(found.get, keys))


@dataclass(frozen=True)
class _Within:
    """Another server may have put items in the index that this engine has yet to number."""

    view: View
    items: int
    note: None = None

    @property
    def clauses(self) -> Clauses[Any]:
        return self.view.clauses

    @property
    def has_unspaced(self) -> bool:
        return self.view.has_unspaced

    def matching(self, query: Any, limit: int) -> Matches:
        found = self.view.matching(query, limit)
        places = [place for place, item in enumerate(found.items) if item < self.items]
        columns: list[list[Any]] = [[column[place] for place in places] for column in found]
        return Matches(*columns)


def _fields(batch: Batch, subject: Subject, id: str) -> Fields | None:
    changes = (record for record in batch.records if isinstance(record, Edit | Deletion))
    own = (change for change in changes if (change.subject, change.id) == (subject, id))
    return fields_after(own, patch_revives=subject == "user")


def _changed(records: Iterable[object]) -> set[str]:
    return {record.id for record in records if isinstance(record, Edit | Deletion) and record.subject == "item"}


def _may_be_variants(engine: Engine, items: set[str]) -> bool:
    """Whether one that the engine has yet to hear of could stand for others, which would then have to be barred too."""
    catalog = engine.state.catalog
    has_variants = bool(catalog.variants) or engine.settings.preset == "news"
    return has_variants and not items <= catalog.ids.codes.keys()
