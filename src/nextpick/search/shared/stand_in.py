"""A small index of the most popular items, in a worker's memory, for while the shared one cannot be used."""

import time
from threading import Lock

import numpy as np
import tantivy

from nextpick.core.settings import Settings
from nextpick.engine.follower import Follower
from nextpick.search.changes import changes_in
from nextpick.search.documents import openly_searched, words_of
from nextpick.search.embedded import WRITER_BYTES, TantivyClauses, TantivyView, index_document
from nextpick.state.arrays import Ints
from nextpick.state.counters import EVER
from nextpick.state.state import State
from nextpick.storage.log import EventLog, scan

_GOOD_FOR = 60.0


def most_popular(state: State, items: Ints, count: int) -> Ints:
    """In no order."""
    if len(items) <= count:
        return items
    return items[np.argpartition(-state.counters.log_counts[items, EVER], count)[:count]]


class StandIn:
    def __init__(self, settings: Settings, log: EventLog, follower: Follower) -> None:
        self._settings, self._log, self._follower = settings, log, follower
        self._lock = Lock()
        self._view: TantivyView | None = None
        self._ids: set[str] = set()
        self._position, self._made_at = 0, 0.0

    def view(self) -> TantivyView:
        with self._lock:
            if self._view is None or self._is_outdated():
                # If this fails, the old one must not come back into use.
                self._view = None
                self._view = self._made()
            return self._view

    def forget(self) -> None:
        with self._lock:
            self._view, self._ids = None, set()

    def _is_outdated(self) -> bool:
        if time.monotonic() - self._made_at > _GOOD_FOR:
            return True
        start, people = self._position, self._settings.preset == "people"
        changes = changes_in(scan(self._log, start), start, people, lambda: self._follower.field_types("item"))
        self._position, has_room = changes.position, len(self._ids) < self._settings.retrieval.reads
        return any(has_room or id in self._ids for id in changes.items)

    def _made(self) -> TantivyView:
        with self._follower.reading() as engine:
            state, catalog = engine.state, engine.state.catalog
            offered = np.flatnonzero(catalog.offered & catalog.described).astype(np.int32)
            items = np.sort(most_popular(state, offered, self._settings.retrieval.reads)).tolist()
            ids, types = [catalog.ids.texts[item] for item in items], dict(catalog.types)
            documents, self._position = state.documents.get_many(ids), state.position
        clauses, public = TantivyClauses(), openly_searched(self._settings)
        index = tantivy.Index(clauses.schema)
        writer = index.writer(WRITER_BYTES, 1)
        for item, fields in zip(items, documents, strict=True):
            writer.add_document(index_document(item, words_of(fields or {}, types, public)))
        writer.commit()
        writer.wait_merging_threads()
        index.reload()
        self._ids, self._made_at = set(ids), time.monotonic()
        note = "The search index cannot be used just now, so only the most popular items were searched."
        return TantivyView(index.searcher(), clauses, note)
