"""One index on disk, which every worker reads and whichever first sees a change updates. The log can rebuild it.

It is made by the first search, so a project that never searches has none.
"""

import logging
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock

import msgspec
import tantivy
from filelock import FileLock, Timeout
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from nextpick.core.errors import Unavailable
from nextpick.core.progress import Progress, silently
from nextpick.core.records import Fields
from nextpick.core.settings import Settings
from nextpick.engine.follower import Follower
from nextpick.models.model import numbering
from nextpick.search.changes import Changes, changes_in
from nextpick.search.documents import openly_searched, words_of
from nextpick.search.embedded import WRITER_BYTES, TantivyClauses, TantivyView, index_document, needs_dictionary
from nextpick.search.soundness import META_FILE, index_damage
from nextpick.search.tokens import load_dictionary
from nextpick.storage.log import EventLog, scan
from nextpick.storage.manifests import write_durably

FORMAT = 1
# A deleted entry's words stay in the files, so an erasure brings a rebuild. It waits for this many times the last
# build's duration to have passed, which keeps rebuilding to a small share of one worker's time.
REST_PER_BUILD = 30
# So many records that change no text still move the stored position, to keep the next start short.
_IDLE_RECORDS = 50_000
_READ_AT_ONCE = 500
# Is there from the start of an update until its marker is written, so that a crash in between is not taken for damage.
_UPDATING = "updating"

logger = logging.getLogger(__name__)


class _Marker(msgspec.Struct, frozen=True):
    """The index in `folder` holds every change up to `position`. `items` and `numbering` tie it to one log.

    `seal` is a checksum of the other fields and of the index's list of files.
    """

    made_for: str
    folder: str
    position: int
    items: int
    numbering: str
    rested_at: float
    holds_erased: bool = False
    seal: str = ""


class SearchIndex:
    """Safe to use from several threads and processes at once."""

    def __init__(self, settings: Settings, log: EventLog, follower: Follower, folder: Path) -> None:
        self._log, self._follower, self._folder = log, follower, folder
        self._people, self._public = settings.preset == "people", openly_searched(settings)
        self._made_for = msgspec.json.encode([FORMAT, self._people, self._public, settings.fields]).decode()
        self._lock = RLock()
        self._index: tantivy.Index | None = None
        self._loaded: _Marker | None = None
        self._read_to = 0
        self._clauses = TantivyClauses()

    def view(self) -> TantivyView:
        return TantivyView(self.searcher(), self._clauses)

    def last_view(self) -> TantivyView | None:
        return TantivyView(index.searcher(), self._clauses) if (index := self._index) and self._loaded else None

    def stand_in(self, failure: Unavailable) -> TantivyView:
        raise failure

    def catch_up(self, progress: Progress = silently) -> None:
        self.searcher(progress)

    def searcher(self, progress: Progress = silently) -> tantivy.Searcher:
        """Level with the log."""
        with self._lock, self._storage():
            while True:
                marker = self._marker()
                if not (marker and (index := self._opened(marker))):
                    with self._file_lock("building"):
                        if not (latest := self._marker()) or (marker and latest.folder == marker.folder):
                            self._build(progress)
                elif (current := self._follow(index, marker)) and self._reloaded(index, current):
                    # A worker comes here before it answers, and then every second, so that no query waits for this.
                    if needs_dictionary(searcher := index.searcher()):
                        load_dictionary()
                    return searcher

    def maintain(self, patient: bool = True) -> None:
        self.searcher()
        if self._purge_is_due(patient):
            with self._storage(), suppress(Timeout), self._file_lock("building").acquire(blocking=False):
                if self._purge_is_due(patient):
                    self._build(silently)

    def rebuild(self, progress: Progress = silently) -> None:
        """Searches go on in the old index meanwhile."""
        with self._storage(), self._file_lock("building"):
            self._build(progress)

    def _purge_is_due(self, patient: bool) -> bool:
        marker = self._marker()
        return marker is not None and marker.holds_erased and not (patient and time.time() < marker.rested_at)

    def _opened(self, marker: _Marker) -> tantivy.Index | None:
        """None if it is damaged, or was made from another log."""
        if self._loaded is None or self._loaded.folder != marker.folder:
            self._index = self._loaded = None
            with self._follower.reading() as engine:
                state = engine.state
                if marker.position > state.position or marker.numbering != numbering(state.catalog, marker.items):
                    return None
            try:
                self._require_sound(marker)
                self._index = tantivy.Index.open(str(self._folder / marker.folder))
                self._index.config_reader("manual")
            except ValueError as error:
                logger.warning("The search index cannot be read (%s), and is being rebuilt.", error)
                return None
            self._read_to = 0
        return self._index

    def _require_sound(self, marker: _Marker) -> None:
        if self._damage(marker):
            with self._file_lock("writing"):
                if (latest := self._marker()) and latest.folder == marker.folder and (damage := self._damage(latest)):
                    raise ValueError(damage)

    def _damage(self, marker: _Marker) -> str | None:
        if damage := index_damage(self._folder / marker.folder):
            return damage
        is_intact = marker.seal in ("", self._seal(marker)) or (self._folder / _UPDATING).exists()
        return None if is_intact else "it does not match its checksum"

    def _seal(self, marker: _Marker) -> str:
        files = (self._folder / marker.folder / META_FILE).read_bytes()
        return xxh3_64_hexdigest(msgspec.json.encode(replace(marker, seal="")) + files)

    def _reloaded(self, index: tantivy.Index, marker: _Marker) -> bool:
        """False if a rebuild has just removed this index."""
        try:
            if marker != self._loaded:
                index.reload()
        except ValueError:
            if (latest := self._marker()) and latest.folder == marker.folder:
                raise
            return False
        self._loaded = marker
        return True

    def _follow(self, index: tantivy.Index, marker: _Marker) -> _Marker | None:
        """None if another index has taken this one's place."""
        start = max(self._read_to, marker.position)
        changes = changes_in(scan(self._log, start), start, self._people, lambda: self._follower.field_types("item"))
        if changes.items or changes.erased_at or changes.position - marker.position > _IDLE_RECORDS:
            with self._file_lock("writing"):
                if not (latest := self._marker()) or latest.folder != marker.folder:
                    return None
                try:
                    marker = self._update(index, latest, changes) if changes.position > latest.position else latest
                except (OSError, ValueError):
                    if shutil.disk_usage(self._folder).free > WRITER_BYTES:
                        raise
                    # The disk is full. Old words serve until there is room, and eligibility is still current.
                    return latest
        self._read_to = changes.position
        return marker

    def _update(self, index: tantivy.Index, marker: _Marker, changes: Changes) -> _Marker:
        if due := [id for id, position in changes.items.items() if position > marker.position]:
            (self._folder / _UPDATING).touch(mode=0o600)
            self._write(index, self._documents(due), replacing=True)
        erased = marker.holds_erased or changes.erased_at > marker.position
        return self._mark(replace(marker, position=changes.position, holds_erased=erased))

    def _build(self, progress: Progress) -> None:
        started, path = time.time(), self._folder / secrets.token_hex(8)
        with self._follower.reading() as engine:
            position, items = engine.state.position, len(engine.state.catalog)
            numbers = numbering(engine.state.catalog, items)

        def documents() -> Iterator[tuple[str, Fields]]:
            for done, entry in enumerate(self._follower.documents("item")):
                if done % _READ_AT_ONCE == 0:
                    progress("Indexing for search", done, items)
                yield entry

        path.mkdir(mode=0o700)
        try:
            self._write(tantivy.Index(self._clauses.schema, str(path)), documents(), replacing=False)
        except BaseException:
            shutil.rmtree(path, ignore_errors=True)
            raise
        rested_at = time.time() + REST_PER_BUILD * (time.time() - started)
        with self._file_lock("writing"):
            self._mark(_Marker(self._made_for, path.name, position, items, numbers, rested_at))
            for old in set(self._folder.glob("*/")) - {path}:
                shutil.rmtree(old, ignore_errors=True)

    def _write(self, index: tantivy.Index, documents: Iterable[tuple[str, Fields | None]], replacing: bool) -> None:
        with self._follower.reading() as engine:
            numbers, types = engine.state.catalog.ids.codes, engine.state.catalog.types
        writer = index.writer(WRITER_BYTES, 1)
        try:
            for id, fields in documents:
                # An item that is newer than this worker's state comes with the next changes.
                if (item := numbers.get(id)) is not None:
                    if replacing:
                        writer.delete_documents_by_term("item", item)
                    if fields:
                        writer.add_document(index_document(item, words_of(fields, types, self._public)))
            writer.commit()
        finally:
            writer.wait_merging_threads()

    def _documents(self, ids: list[str]) -> Iterator[tuple[str, Fields | None]]:
        for start in range(0, len(ids), _READ_AT_ONCE):
            part = ids[start : start + _READ_AT_ONCE]
            with self._follower.reading() as engine:
                found = engine.state.documents.get_many(part)
            yield from zip(part, found, strict=True)

    def _marker(self) -> _Marker | None:
        try:
            marker = msgspec.json.decode((self._folder / "index.json").read_bytes(), type=_Marker)
        except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            return None
        return marker if marker.made_for == self._made_for else None

    def _mark(self, marker: _Marker) -> _Marker:
        marker = replace(marker, seal=self._seal(marker))
        write_durably(self._folder / "index.json", msgspec.json.encode(marker))
        (self._folder / _UPDATING).unlink(missing_ok=True)
        return marker

    def _file_lock(self, name: str) -> FileLock:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return FileLock(self._folder / f"{name}.lock")

    @contextmanager
    def _storage(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            # tantivy raises ValueError for every failure. The next use opens the index afresh.
            self._loaded = None
            raise Unavailable(
                f"The search index cannot be used: {error}. Check the space on its disk, "
                "or run `nextpick search --rebuild`."
            ) from error
