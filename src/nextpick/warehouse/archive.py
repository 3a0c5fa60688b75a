"""A project's Parquet files, and the one way in which they change.

Hive reads whatever lies in a `date=` folder, so no file goes there until its change is certain. A change is drafted
aside, a plan of its renames is written, and the plan is carried out. After a kill, the next writer finishes a draft
that has a plan and deletes any other. Old files go before their replacements come, so no row is ever there twice.
"""

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nextpick.core.errors import NewerFormat, Unavailable
from nextpick.core.times import DAY, HOUR
from nextpick.storage.locks import SharedLock, holding
from nextpick.storage.manifests import Damaged
from nextpick.warehouse.engine import FILE_BYTES, Engine
from nextpick.warehouse.files import Files, Part
from nextpick.warehouse.tables import TABLES, Rows, Table

FORMAT = 1
# An id is looked for in the whole of a table up to this size. In a larger one, to bound a batch's cost, it is
# looked for on its own date and in the files that were written within this time.
SEARCHED_WHOLE, REPEATS_WITHIN = 2 * 2**30, 7 * DAY
# A date's small files are joined once there are this many, or once none has come for this long.
SMALL_FILES, SMALL_BYTES, SETTLED_AFTER = 8, FILE_BYTES // 4, HOUR

CHECKPOINT, STREAM = "_stream", "stream"
_STATE, _DRAFTS = "_state.json", "_drafts"


class Unfinished(Struct, frozen=True):
    """A list of which the topic has given only a part: the first and last offsets in each partition."""

    since: float
    offsets: dict[int, tuple[int, int]]


class State(Struct, frozen=True):
    """It changes together with the files, and names nobody."""

    format: int = FORMAT
    # Positions in the log: every record up to the first is here, and every erasure up to the second is done.
    copied: int = 0
    followed: int = 0
    # Whether there may be rows from past `copied`, which a writer must then look for.
    mixed: bool = False
    # For a slot with an erasure or a retraction, the time up to which its messages in the topic are not believed.
    doubts: dict[int, float] = {}
    unfinished: dict[str, Unfinished] = {}
    # When each piece of work was last done.
    done: dict[str, float] = {}


class _Versioned(Struct):
    format: int


class _Plan(Struct):
    """Each step moves a file to a path, or deletes that path."""

    format: int
    steps: list[tuple[str | None, str]]


def read_state(files: Files) -> State | None:
    text = files.read(_STATE)
    return None if text is None else msgspec.json.decode(_checked(text, files), type=State)


def _checked(text: bytes, files: Files) -> bytes:
    try:
        found = msgspec.json.decode(text, type=_Versioned).format
    except msgspec.DecodeError:
        raise Damaged(f"{files.url}/{_STATE} is damaged. Delete it, and run `nextpick warehouse sync`.") from None
    if found > FORMAT:
        raise NewerFormat(f"{files.url} has format {found}, and this release reads up to {FORMAT}. Upgrade nextpick.")
    return text


class Change:
    """An engine writes each table's new files into `draft(table)`. They take the place of those in `replaced`."""

    def __init__(self) -> None:
        self.folder = f"{_DRAFTS}/{uuid.uuid4().hex}"
        self.replaced: list[Part] = []

    def draft(self, table: Table) -> str:
        return f"{self.folder}/{table.name}"


class Archive:
    """All but `locked` and `destroy` is for the holder of the lock."""

    def __init__(self, engine: Engine, lock: SharedLock) -> None:
        self.engine, self.files, self._lock = engine, engine.files, lock
        self.state = State()

    @contextmanager
    def locked(self, wait: float | None = None) -> Iterator[bool]:
        with holding(self._lock, wait) as held:
            if held:
                self._recover()
            yield held

    def parts(self, table: Table) -> list[Part]:
        return self.files.parts(table.name)

    def may_hold(self, table: Table, days: Collection[str], now: float) -> list[Part]:
        """The files in which a row of one of these days may be already."""
        parts = self.parts(table)
        if sum(part.size for part in parts) <= SEARCHED_WHOLE:
            return parts
        return [part for part in parts if part.day in days or part.written > now - REPEATS_WITHIN]

    @contextmanager
    def changing(self, **state: Any) -> Iterator[Change]:
        """Publishes the drafted files and sets these fields of the state, all or nothing."""
        yield (change := Change())
        steps: list[tuple[str | None, str]] = [(None, part.path) for part in change.replaced]
        for table in TABLES:
            drafted = self.files.parts(change.draft(table))
            steps += [(part.path, f"{table.name}/date={part.day}/{uuid.uuid4().hex}.parquet") for part in drafted]
        # Folder by folder, so that a day's rows are away for as short a time as can be.
        steps.sort(key=lambda step: (step[1].rpartition("/")[0], step[0] is not None))
        after = replace(self.state, **state)
        self.files.write(f"{change.folder}/state", msgspec.json.encode(after))
        steps.append((f"{change.folder}/state", _STATE))
        self.files.make_durable([source for source, _ in steps if source])
        if not self._lock.is_held():
            raise Unavailable("The warehouse's lock was lost with its connection, so this change was not made.")
        self.files.write(f"{change.folder}/plan", msgspec.json.encode(_Plan(FORMAT, steps)))
        self._carry_out(steps)
        self.files.delete(change.folder)
        self.state = after

    def note(self, **state: Any) -> None:
        with self.changing(**state):
            pass

    def note_done(self, work: str, now: float) -> None:
        self.note(done=self.state.done | {work: now})

    def is_due(self, work: str, interval: float, now: float) -> bool:
        # A time that is ahead means that the clock was set back, which must not hold the work up.
        return work not in self.state.done or abs(now - self.state.done[work]) >= interval

    def add(self, rows: Rows, now: float, **state: Any) -> None:
        with self.changing(**state) as change:
            for table, frame in rows.items():
                days = set(map(str, frame["date"].unique()))
                stored = self.may_hold(table, days, now) if self.state.mixed else []
                self.engine.write_new(table, frame, stored, change.draft(table))

    def compact(self, now: float) -> None:
        for table in TABLES:
            due: list[Part] = []
            small = sorted(part for part in self.parts(table) if part.size < SMALL_BYTES)
            for parts in (list(parts) for _, parts in groupby(small, lambda part: part.day)):
                settled = now - max(part.written for part in parts) > SETTLED_AFTER
                if len(parts) >= (2 if settled else SMALL_FILES):
                    due += parts
            if due:
                with self.changing() as change:
                    self.engine.rewrite(table, due, None, change.draft(table))
                    change.replaced = due

    def destroy(self) -> None:
        with holding(self._lock):
            # The state goes first, so that an archive which is half deleted is written again from the start.
            for name in (_DRAFTS, _STATE, CHECKPOINT, *(table.name for table in TABLES)):
                self.files.delete(name)

    def _carry_out(self, steps: list[tuple[str | None, str]]) -> None:
        for source, target in steps:
            if source is None:
                self.files.delete(target)
            else:
                self.files.move(source, target)
        self.files.make_durable([target for _, target in steps])

    def _recover(self) -> None:
        read_state(self.files)
        for name in self.files.names(_DRAFTS):
            if (plan := self.files.read(f"{_DRAFTS}/{name}/plan")) is not None:
                self._carry_out(msgspec.json.decode(_checked(plan, self.files), type=_Plan).steps)
            self.files.delete(f"{_DRAFTS}/{name}")
        if (state := read_state(self.files)) is None:
            for table in TABLES:
                self.files.make_folder(table.name)
            state = State(mixed=any(map(self.parts, TABLES)))
        self.state = state
