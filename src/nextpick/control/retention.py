"""Removes what is older than the [retention] settings allow. A run that is cut short is finished by the next.

Events leave the log and the profiles by one rule, so a profile stays what a rebuild from the log would make it.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np
from msgspec import Struct

from nextpick.control.lists import StoredLists
from nextpick.control.log_thinning import Thinning
from nextpick.control.project import Project
from nextpick.control.retention_schedule import note_run
from nextpick.core.progress import Progress, silently
from nextpick.core.times import parse_duration, parse_time
from nextpick.state.interest import RECEIVED
from nextpick.state.profile import Profile, ProfileCodec
from nextpick.state.served import SERVED
from nextpick.storage.log import scan
from nextpick.storage.state import Write

_Entry = TypeVar("_Entry")

# A server's own writes go in between.
_KEYS_AT_ONCE = 500


class Expired(Struct):
    events: int = 0
    edits: int = 0
    served: int = 0
    lists: int = 0


def expire(project: Project, now: float, progress: Progress = silently, *, dry_run: bool = False) -> Expired:
    """The caller holds `expiry_turn`."""
    settings, expired = project.settings.retention, Expired()
    if settings.events:
        expired.events, expired.edits = _expire_log(project, parse_duration(settings.events), now, progress, dry_run)
    if settings.served:
        expired.served = _expire_served(project, now - parse_duration(settings.served), dry_run)
    if settings.lists:
        expired.lists = _expire_lists(project, now - parse_duration(settings.lists), dry_run)
    if not dry_run:
        note_run(project, now)
    return expired


def _expire_log(project: Project, period: float, now: float, progress: Progress, dry_run: bool) -> tuple[int, int]:
    kept = {"block", *project.settings.retention.keep}
    with project.follower.reading(progress) as engine:
        last, codes = engine.state.position, engine.state.event_types.codes
        kept_codes = [codes[name] for name in kept if name in codes]
        # A project that has gone quiet, or holds only an old import, is not emptied.
        before = min(now, engine.state.newest_time) - period
    thinning = Thinning(project.settings.preset, kept, before, now - period, last)
    for batch in scan(project.log):
        thinning.see(batch)
        progress("Looking for what has expired", min(batch.positions[-1], last), last)
        if batch.positions[-1] >= last:
            break
    if not dry_run:
        # From here on, no worker needs the log for a profile's changes up to `last`.
        project.follower.checkpoint()
        progress("Removing it", 0, None)
        _trim_profiles(project, kept_codes, before, last)
        thinning.apply(project.log)
    return thinning.events, thinning.edits


def _trim_profiles(project: Project, kept_codes: Collection[int], before: float, last: int) -> None:
    codec, is_kept = ProfileCodec(), np.isin(np.arange(256) & ~RECEIVED, list(kept_codes))

    def trimmed(value: bytes) -> bytes | None:
        """None if it stays as it is."""
        fields, events = codec.fold(value, 0, [])
        stays = (events["time"] >= before) | is_kept[events["type"]] | (events["position"] > last)
        return None if value and stays.all() else codec.encode(Profile(fields, events[stays]))

    due = (key for key, stored in project.store.scan("profile/") if trimmed(stored.value) is not None)
    for keys in _some_at_a_time(due):
        writes, emptied = [], []
        with project.follower.writing_profiles():
            for key, stored in zip(keys, project.store.get(keys), strict=True):
                if stored and (value := trimmed(stored.value)) is not None:
                    # A later version must stay, or workers would apply again the changes that it stands for.
                    if value or stored.version > last:
                        writes.append(Write(key, stored.version, stored.version, value))
                    else:
                        emptied.append(key)
            project.store.put(writes)
            project.store.delete(emptied)


def _expire_served(project: Project, before: float, dry_run: bool) -> int:
    def is_idle(value: bytes) -> bool:
        return bool((np.frombuffer(value, SERVED)["time"] < before).all())

    count = 0
    for keys in _some_at_a_time(key for key, stored in project.store.scan("served/") if is_idle(stored.value)):
        # Read again, since the scan may have taken long enough for a user to come back.
        idle = [key for key, held in zip(keys, project.store.get(keys), strict=True) if held and is_idle(held.value)]
        count += len(idle)
        if not dry_run:
            project.store.delete(idle)
    return count


def _expire_lists(project: Project, before: float, dry_run: bool) -> int:
    lists, count = StoredLists(project.store), 0
    for some in _some_at_a_time(old for old in lists.all() if old.origin == "batch" and parse_time(old.time) < before):
        count += len(some)
        if not dry_run:
            lists.delete_unchanged(some)
    return count


def _some_at_a_time(entries: Iterable[_Entry]) -> Iterator[list[_Entry]]:
    remaining = iter(entries)
    while some := list(islice(remaining, _KEYS_AT_ONCE)):
        yield some
