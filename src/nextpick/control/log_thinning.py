"""Chooses the records that the log can do without. What is left gives the same numbers, fields and later events."""

import math
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from typing import TypeAlias

from nextpick.core.records import Batch, Deletion, Edit, Event, Mention, Retraction
from nextpick.core.settings import Preset
from nextpick.state.dating import event_times
from nextpick.storage.log import EventLog

# The log is changed in stretches of this many positions, and a server's own writes go in between.
_STRETCH = 5000

_Subject: TypeAlias = tuple[str, str]
# Old edits by position, each with the fields that it still sets. None is all of them.
_Standing: TypeAlias = dict[int, set[str] | None]


class Thinning:
    """Show it the log from the start. It leaves alone what comes after the position `last`."""

    def __init__(
        self, preset: Preset, kept: Collection[str], events_before: float, edits_before: float, last: int
    ) -> None:
        self.events = self.edits = 0
        self._preset, self._kept, self._last = preset, kept, last
        self._events_before, self._edits_before, self._newest = events_before, edits_before, -math.inf
        self._dropped: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))
        self._mentioned: defaultdict[int, list[int]] = defaultdict(list)
        self._retractions: dict[int, list[int]] = {}
        self._items: set[str] = set()
        self._types: set[str | None] = {None}
        self._deleted: set[_Subject] = set()
        self._described: dict[_Subject, _Standing] = {}

    def see(self, batch: Batch) -> None:
        records = batch.records[: bisect_right(batch.positions, self._last)]
        times = event_times([record for record in records if type(record) is Event], self._newest)
        self._newest, is_old = times.max(initial=self._newest), iter((times < self._events_before).tolist())
        for position, record in zip(batch.positions, records, strict=False):
            if type(record) is Event:
                is_needed = self._is_needed(position, record)
                if next(is_old) and record.type not in self._kept:
                    (self._mentioned if is_needed else self._dropped)[position // _STRETCH].append(position)
                    self.events += 1
            elif type(record) is Mention:
                if not self._is_needed(position, record):
                    self._dropped[position // _STRETCH].append(position)
            elif isinstance(record, Edit | Deletion):
                self._see_change(position, record)
            elif type(record) is Retraction and position != self._last:
                self._retractions[position] = record.positions

    def apply(self, log: EventLog) -> None:
        self._remove(log)
        # After the events, which would otherwise count again if the run were cut short.
        for position, taken_back in self._retractions.items():
            if all(_is_gone(log, event) for event in taken_back):
                self._dropped[position // _STRETCH].append(position)
        self._remove(log)

    def _remove(self, log: EventLog) -> None:
        for stretch in sorted(self._dropped.keys() | self._mentioned.keys()):
            log.expire(self._dropped.pop(stretch, ()), self._mentioned.pop(stretch, ()))

    def _is_needed(self, position: int, record: Event | Mention) -> bool:
        """Items and types are numbered as the log first names them, and positions go on from the last."""
        if record.item in self._items and record.type in self._types:
            return position == self._last
        self._items.add(record.item)
        self._types.add(record.type)
        return True

    def _see_change(self, position: int, change: Edit | Deletion) -> None:
        is_item = self._preset == "people" or change.subject == "item"
        subject = ("item" if is_item else "user", change.id)
        if is_item:
            self._items.add(change.id)
            if self._preset == "news":
                # Any version of a post's text may be what tied a repost to its story.
                return
        if isinstance(change, Deletion):
            self._described.pop(subject, None)
            self._deleted.add(subject)
        elif (standing := self._described.get(subject)) is not None:
            self._drop_replaced(standing, change)
            if change.time < self._edits_before:
                standing[position] = set(change.fields) if change.partial else None
        elif not (change.partial and subject in self._deleted):
            # The first one stays, since it says when the subject arrived.
            self._described[subject] = {}

    def _drop_replaced(self, standing: _Standing, edit: Edit) -> None:
        for position, fields in list(standing.items()):
            if fields is not None:
                fields.difference_update(edit.fields)
            if not edit.partial or fields == set():
                del standing[position]
                self._dropped[position // _STRETCH].append(position)
                self.edits += 1


def _is_gone(log: EventLog, position: int) -> bool:
    found = log.read(position - 1, 1)
    return found.positions != [position] or type(found.records[0]) is Mention
