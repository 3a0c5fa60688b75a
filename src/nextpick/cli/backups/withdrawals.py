"""What was withdrawn since a backup stays withdrawn, as far as the folder that it replaces can still tell.

A finished erasure names nobody: it gives only a slot, which many users share. So the backup says who is in that slot,
and the replaced log says which of them are gone.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sqlalchemy import column, select, table, update

from nextpick.backends.opening import CONTROL_FILE, LOG_FILE, STATE_FILE, open_control, open_log, open_store
from nextpick.control.apps import Apps
from nextpick.control.erasure import erase_user
from nextpick.control.keys import Keys
from nextpick.control.project import Project
from nextpick.core.backend_settings import BackendSettings
from nextpick.core.errors import NextpickError
from nextpick.core.progress import Progress
from nextpick.core.records import Deletion, Edit, Event, Merge, Purged
from nextpick.core.times import format_time
from nextpick.storage.log import EventLog, scan
from nextpick.storage.state import StateStore

_COMPARED = 1000
# Keys in the state store that go on with the length of a user's id, and the id.
_KEPT_BY_USER = ("list/", "served/")

_keys = table("keys", column("id"), column("revoked"))
_apps = table("apps", column("key"), column("state"), column("secrets"))


def repeat_revocations(former: Path, restored: Path) -> list[str]:
    """Also keeps each app's present secret, since the one before may have been replaced for having leaked."""
    with closing(open_control(None, restored)) as new:
        Keys(new), Apps(new)
        try:
            if not (former / CONTROL_FILE).exists():
                raise FileNotFoundError
            with closing(open_control(None, former)) as old:
                Keys(old), Apps(old)
                with old.transaction(writing=False) as reading:
                    keys = reading.execute(select(_keys).where(_keys.c.revoked.is_not(None))).all()
                    apps = reading.execute(select(_apps)).all()
        except (NextpickError, FileNotFoundError):
            return ["Keys and apps that were revoked since the backup work again. Revoke them again."]
        with new.transaction(writing=True) as writing:
            for key in keys:
                writing.execute(update(_keys).filter_by(id=key.id, revoked=None).values(revoked=key.revoked))
            for app in apps:
                same = update(_apps).where(_apps.c.key == app.key, _apps.c.state != "revoked")
                writing.execute(same.values(state=app.state, secrets=app.secrets))
    return []


def repeat_erasures(former: Path, restored: Project, created: float, progress: Progress) -> list[str]:
    try:
        users = _erased_since(former, restored, progress)
    except NextpickError:
        users = None
    if users is None:
        return [f'Users erased from "{restored.name}" since {format_time(int(created))} are back. Erase them again.']
    for done, user in enumerate(users):
        progress("Erasing users again", done, len(users))
        erase_user(restored, user, time.time())
    return [f'Users erased from "{restored.name}" since the backup, and erased again: {len(users):,}.'] if users else []


def _erased_since(former: Path, restored: Project, progress: Progress) -> list[str] | None:
    """None unless the former log goes on from the restored one."""
    from nextpick.state.sessions import SESSIONS, session_key

    if not ((former / LOG_FILE).exists() and (former / STATE_FILE).exists()):
        return None
    end = restored.log.last_position()
    with (
        closing(open_log(BackendSettings(), restored.name, former)) as log,
        closing(open_store(None, restored.name, former)) as store,
    ):
        if not _continues(log, restored.log, end):
            return None
        progress("Looking for users erased since the backup", 0, None)
        named, slots = set(), set()
        for record in (record for batch in scan(log, end) for record in batch.records):
            if type(record) is Purged:
                slots.add(record.session)
            elif type(record) is Deletion and record.subject == "user":
                named.add(record.id)
        suspects = {user for user in _users_of(restored) if session_key(user) % SESSIONS in slots} if slots else set()
        return sorted(named | {user for user in suspects if _is_gone(user, log, store, restored.log, end)})


def _continues(later: EventLog, earlier: EventLog, end: int) -> bool:
    """Erasure and expiry take events away, but never put another in the same place."""
    if later.last_position() < end:
        return False
    ours, theirs = (log.read(max(end - _COMPARED, 0), _COMPARED) for log in (earlier, later))
    known = dict(zip(ours.positions, ours.records, strict=True))
    entries = zip(theirs.positions, theirs.records, strict=True)
    return all(known.get(at, record) == record for at, record in entries if isinstance(record, Event | Edit))


def _users_of(project: Project) -> Iterator[str]:
    for record in (record for batch in scan(project.log) for record in batch.records):
        if isinstance(record, Event | Merge):
            yield record.user
        if isinstance(record, Merge):
            yield record.guest
        elif isinstance(record, Edit) and record.subject == "user":
            yield record.id
    for key in (key for prefix in _KEPT_BY_USER for key, _ in project.store.scan(prefix)):
        _, length, rest = key.split("/", 2)
        yield rest[: int(length)]


def _is_gone(user: str, log: EventLog, store: StateStore, restored: EventLog, end: int) -> bool:
    """One who was erased and came back has only later records."""
    if _earlier_records(log, user, end):
        return False
    return _earlier_records(restored, user, end) or not any(
        next(store.scan(f"{prefix}{len(user)}/{user}/"), None) for prefix in _KEPT_BY_USER
    )


def _earlier_records(log: EventLog, user: str, end: int) -> bool:
    """Their own, or their merge into an account. An item may have the same id."""
    about = log.concerning(0, (), [user])
    merges = [at for at, record in zip(about.positions, about.records, strict=True) if type(record) is Merge]
    return any(position <= end for position in log.records_of(user).positions + merges)
