"""Brings a server's copy level with the log, a step at a time.

No step needs a lock. An item is written with the position that it was read at, and the server keeps the latest. The
marker moves only after the items, and only by compare-and-set. So any number of workers may take the same step.
"""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, islice

from msgspec.structs import replace

from nextpick.core.progress import Progress
from nextpick.core.settings import Settings
from nextpick.engine.follower import Follower
from nextpick.search.changes import Changes, changes_in
from nextpick.search.documents import openly_searched, words_of
from nextpick.search.index import REST_PER_BUILD
from nextpick.search.interface import Copy, Entry, Gone, Marker
from nextpick.search.shared.layout import first_marker, is_of_log, renumbered
from nextpick.state.stored_fields import plain_values
from nextpick.storage.log import EventLog, scan

ITEMS_PER_STEP = 1000
RECORDS_PER_STEP = 2000
_READ_AT_ONCE = 500
# Records that change no item cost little, so a step takes this many times more of them.
_QUIET_BATCHES = 25
# However slow the server, a small backlog is finished.
_LEAST_STEPS = 4


class Copier:
    def __init__(self, settings: Settings, log: EventLog, follower: Follower) -> None:
        self._log, self._follower = log, follower
        self._people, self._public = settings.preset == "people", openly_searched(settings)
        self._with_values = settings.retrieval.in_index
        # A stretch of the log that changes no item, so that no search reads it twice.
        self._quiet = (0, 0)

    def marker(self, copy: Copy) -> tuple[Marker, object]:
        """Begins a copy that has none, and deletes one that was made from another log."""
        while True:
            marker, revision = copy.marker()
            with self._follower.reading() as engine:
                catalog, position = engine.state.catalog, engine.state.position
                if marker and is_of_log(marker, catalog, position, self._log):
                    return marker, revision
                first = first_marker(catalog, position)
            if marker:
                copy.delete()
                raise Gone("The search index was made from another log, and is being rebuilt.")
            copy.mark(first, None)

    def level(self, copy: Copy, deadline: float, progress: Progress, most_items: float = float("inf")) -> Marker | None:
        """None if the deadline came first, or if more than `most_items` are yet to be copied."""
        target = self._log.last_position()
        for step in count():
            marker, revision = self.marker(copy)
            if marker.is_whole and marker.position >= target:
                return marker
            if (step >= _LEAST_STEPS and time.monotonic() > deadline) or marker.items - marker.copied > most_items:
                break
            if not marker.is_whole:
                progress("Indexing for search", marker.copied, marker.items)
                copy.mark(self._copy_more(copy, marker), revision)
            elif moved := self._follow(copy, marker):
                copy.mark(moved, revision)
            else:
                return marker
        return None

    def _copy_more(self, copy: Copy, marker: Marker) -> Marker:
        end = min(marker.copied + ITEMS_PER_STEP, marker.items)
        with self._follower.reading() as engine:
            catalog = engine.state.catalog
            ids = [catalog.ids.texts[item] for item in range(marker.copied, end) if catalog.described[item]]
        marker = replace(self._put(copy, marker, ids), copied=end)
        if marker.is_whole:
            copy.publish()
            marker = replace(marker, rested_at=time.time() + REST_PER_BUILD * (time.time() - marker.begun_at))
        return marker

    def _follow(self, copy: Copy, marker: Marker) -> Marker | None:
        """None if the rest of the log is short, and changes nothing."""
        first, last = self._quiet
        start = last if first <= marker.position <= last else marker.position
        types = None if self._with_values else partial(self._follower.field_types, "item")
        changes = Changes(start, {}, 0)
        for batch in islice(scan(self._log, start, RECORDS_PER_STEP), _QUIET_BATCHES):
            changes = changes_in([batch], changes.position, self._people, types)
            if changes.items or changes.erased_at:
                break
        if changes.items:
            marker = self._put(copy, marker, list(changes.items))
            copy.publish()
        elif not changes.erased_at and changes.position - marker.position < RECORDS_PER_STEP:
            self._quiet = marker.position, changes.position
            return None
        with self._follower.reading() as engine:
            marker = renumbered(marker, engine.state.catalog)
        return replace(marker, position=changes.position, holds_erased=marker.holds_erased or changes.erased_at > 0)

    def _put(self, copy: Copy, marker: Marker, ids: Sequence[str]) -> Marker:
        has_unspaced = marker.has_unspaced
        for position, entries, unspaced in self._entries(ids):
            copy.put(entries, position)
            has_unspaced |= unspaced
        return replace(marker, has_unspaced=has_unspaced)

    def _entries(self, ids: Sequence[str]) -> Iterator[tuple[int, list[Entry], bool]]:
        for start in range(0, len(ids), _READ_AT_ONCE):
            part = ids[start : start + _READ_AT_ONCE]
            with self._follower.reading() as engine:
                state = engine.state
                position, types, documents = state.position, dict(state.catalog.types), state.documents.get_many(part)
                items = [state.catalog.ids.codes[id] for id in part]
            entries, has_unspaced = [], False
            for id, item, fields in zip(part, items, documents, strict=True):
                words, values = words_of(fields or {}, types, self._public), {}
                if self._with_values and fields is not None:
                    values = {"available": 1.0, **plain_values(fields, types), "id": id}
                entries.append(Entry(item, words.columns, words.title_length, values))
                has_unspaced |= words.has_unspaced
            yield position, entries, has_unspaced
