"""Readers: users who subscribe to sources, and whose interests can start from what they wrote.

All of it is kept in the user's own fields, so exporting or erasing the user covers it.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TypeAlias

from msgspec import Struct

from nextpick.control.documents import delete_document
from nextpick.control.feeds import feeds_of
from nextpick.control.project import Project
from nextpick.control.reader_writing import NO_LINK, lines_of, with_texts
from nextpick.core.errors import NotFound, Unavailable
from nextpick.core.fields import FieldType, as_list
from nextpick.core.intake import check_field_names, checked_id, edit_record
from nextpick.core.records import Declaration, Deletion, Fields
from nextpick.state.columns import TextColumn
from nextpick.storage.file_lock import LocalLock
from nextpick.storage.locks import SharedLock, holding
from nextpick.storage.log import scan

# Given a reader's fields, the ones to set. None removes one.
Change: TypeAlias = Callable[[Fields], Fields]

_TYPES: dict[str, FieldType] = {**dict.fromkeys(NO_LINK, "text"), "subscriptions": "list", "disabled": "boolean"}
_LOCK_WAIT = 30.0


class Reader(Struct, kw_only=True):
    """`unknown_sources` are subscriptions that no source or post has as its name. `texts` counts what they wrote."""

    id: str
    disabled: bool
    subscriptions: list[str]
    unknown_sources: list[str]
    texts: int
    linked_feed: str | None
    linked_feed_error: str | None


def reader(project: Project, id: str) -> Reader:
    fields = fields_of(project, id)
    subscriptions = as_list(fields.get("subscriptions"))
    with project.follower.reading() as engine:
        named = engine.state.catalog.column("source", TextColumn).vocabulary.codes
        postless = [name for name in subscriptions if name not in named]
    known = source_names(project) if postless else set()
    return Reader(
        id=id,
        disabled=fields.get("disabled") is True,
        subscriptions=subscriptions,
        unknown_sources=[name for name in postless if name not in known],
        texts=len(lines_of(fields)),
        linked_feed=fields.get("linked_feed"),
        linked_feed_error=fields.get("linked_feed_error"),
    )


def fields_of(project: Project, id: str) -> Fields:
    if (fields := project.follower.document("user", checked_id(id))) is None:
        raise NotFound(f'The reader "{id}" is unknown or erased. Register them first.')
    return fields


def source_names(project: Project) -> set[str]:
    """What can be subscribed to: the sources that are polled, and those that items name."""
    with project.follower.reading() as engine:
        named = set(engine.state.catalog.column("source", TextColumn).vocabulary.texts)
    return named | {source.name for source in feeds_of(project).sources()}


def register(project: Project, id: str, now: float, sources: Sequence[str] = (), texts: Sequence[str] = ()) -> None:
    """Safe to repeat. A known user keeps their fields, and one who is disabled stays so."""
    change_reader(
        project, id, lambda fields: _subscribed(fields, sources) | with_texts(fields, texts), now, create=True
    )


def subscribe(project: Project, id: str, sources: Sequence[str], now: float) -> None:
    change_reader(project, id, lambda fields: _subscribed(fields, sources), now)


def unsubscribe(project: Project, id: str, sources: Sequence[str], now: float) -> None:
    leaving = set(sources)

    def without(fields: Fields) -> Fields:
        return {"subscriptions": [name for name in as_list(fields.get("subscriptions")) if name not in leaving] or None}

    change_reader(project, id, without, now)


def set_disabled(project: Project, id: str, disabled: bool, now: float) -> None:
    change_reader(project, id, lambda fields: {"disabled": disabled}, now)


def unlink(project: Project, id: str, now: float) -> None:
    """Forgets the linked feed and everything that the reader wrote."""
    change_reader(project, id, lambda fields: NO_LINK, now)


def change_reader(project: Project, id: str, change: Change, now: float, *, create: bool = False) -> None:
    """Changes are made one at a time across processes and machines, since each builds on the fields before it."""
    # This machine's lock comes first, so that only one of its callers holds a connection while it waits.
    locks: list[SharedLock] = [LocalLock(project.folder / "readers.lock")]
    if project.control.is_shared:
        locks.append(project.control.lock(f"readers/{project.name}"))
    with ExitStack() as held:
        if not all(held.enter_context(holding(lock, _LOCK_WAIT)) for lock in locks):
            raise Unavailable("Too many readers are being changed at once. Try again.")
        _change(project, checked_id(id), change, now, create)


def _change(project: Project, id: str, change: Change, now: float, create: bool) -> None:
    position = project.log.last_position()
    is_new = create and project.follower.document("user", id) is None
    fields = {} if is_new else fields_of(project, id)
    changed = {name: value for name, value in change(fields).items() if value != fields.get(name)}
    if not (changed or is_new):
        return
    known = project.follower.field_types("user")
    new = {name: _TYPES[name] for name, value in changed.items() if name not in known and value is not None}
    check_field_names(list(new), len(known))
    edit = edit_record("user", {"id": id, **changed}, known | new, now, partial=True)
    project.log.append([Declaration("user", new), edit] if new else [edit])
    # Erasure takes no lock. If it came between the read and the write, the write has brought their data back.
    since = (record for batch in scan(project.log, position) for record in batch.records)
    if not is_new and any(type(r) is Deletion and (r.subject, r.id) == ("user", id) for r in since):
        delete_document(project, "user", id, now)
        raise NotFound(f'The reader "{id}" has just been erased.')


def _subscribed(fields: Fields, sources: Sequence[str]) -> Fields:
    return {"subscriptions": list(dict.fromkeys([*as_list(fields.get("subscriptions")), *sources])) or None}
