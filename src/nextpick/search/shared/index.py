"""The text index on a server. The oldest copy answers, while a newer one is made to replace it."""

import logging
import math
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from nextpick.core.errors import Unavailable
from nextpick.core.progress import Progress, silently
from nextpick.core.settings import Settings
from nextpick.engine.follower import Follower
from nextpick.search.documents import ALL_COLUMNS
from nextpick.search.interface import Clauses, Copy, Gone, IndexServer, Marker, Matches, View
from nextpick.search.shared.copying import Copier
from nextpick.search.shared.layout import layout_of
from nextpick.search.shared.stand_in import StandIn
from nextpick.search.tokens import load_dictionary
from nextpick.storage.log import EventLog

# A search does this much to bring the index level. More is left to the background.
SEARCH_SECONDS, SEARCH_ITEMS = 3.0, 2000
_BEHIND_SECONDS = 10.0
_MAINTAIN_SECONDS = 1.0
# By then a rolling restart is over, and no server uses the copies of the earlier settings.
_OTHER_LAYOUTS_SECONDS = 3600
_TRIES = 5

_Result = TypeVar("_Result")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _CopyView:
    copy: Copy
    clauses: Clauses[Any]
    has_unspaced: bool
    note: None = None

    def matching(self, query: Any, limit: int) -> Matches:
        return self.copy.matching(query, limit)


class SharedIndex:
    def __init__(self, settings: Settings, log: EventLog, follower: Follower, folder: Path, server: IndexServer):
        self._server, self._layout, self._lock_path = server, layout_of(settings), folder / "indexing.lock"
        self._embedded = folder / "search"
        self._copier, self._stand_in = Copier(settings, log, follower), StandIn(settings, log, follower)
        self._live: Copy | None = None
        self._behind_until = 0.0
        self._tidy_at = time.monotonic() + _OTHER_LAYOUTS_SECONDS
        self._last_failure = ""

    def view(self) -> View:
        if time.monotonic() < self._behind_until or not (view := self._retrying(self._level_view)):
            raise Unavailable("The search index is being brought level with the catalog.")
        return view

    def last_view(self) -> View | None:
        for copy in self._server.copies(self._layout)[:1]:
            if (marker := copy.marker()[0]) and marker.is_whole:
                return _CopyView(copy, self._server.clauses, marker.has_unspaced)
        return None

    def stand_in(self, failure: Unavailable) -> View:
        view = self._stand_in.view()
        if str(failure) != self._last_failure:
            logger.warning("%s Until then, only the most popular items are searched.", failure)
            self._last_failure = str(failure)
        return view

    def catch_up(self, progress: Progress = silently) -> None:
        self._retrying(lambda: self._work(math.inf, progress))

    def maintain(self, patient: bool = True) -> None:
        # The index that this one replaced would keep erased people's words for ever.
        shutil.rmtree(self._embedded, ignore_errors=True)
        if not patient:
            self._tend(math.inf, patient)
            return
        # More than one of a machine's workers would only repeat the others' steps.
        with suppress(Timeout), FileLock(self._lock_path).acquire(blocking=False):
            self._tend(time.monotonic() + _MAINTAIN_SECONDS, patient)

    def rebuild(self, progress: Progress = silently) -> None:
        number = max((copy.number for copy in self._server.copies(self._layout)), default=0)
        self._server.create(self._layout, number + 1, ALL_COLUMNS)
        self.catch_up(progress)
        self._server.delete_layouts(apart_from=self._layout)

    def _level_view(self) -> View | None:
        copy = self._live = self._live or self._copies()[0]
        deadline = time.monotonic() + SEARCH_SECONDS
        if not (marker := self._copier.level(copy, deadline, silently, SEARCH_ITEMS)):
            if time.monotonic() > deadline:
                self._behind_until = time.monotonic() + _BEHIND_SECONDS
            return None
        self._note_level(marker)
        return _CopyView(copy, self._server.clauses, marker.has_unspaced)

    def _tend(self, deadline: float, patient: bool) -> None:
        if not (level := self._retrying(lambda: self._work(deadline, silently))):
            return
        copy, marker = level
        # A replaced entry's words stay in the server's files until it chooses to merge them. A new copy is sure.
        if marker.holds_erased and not (patient and time.time() < marker.rested_at):
            self._server.create(self._layout, copy.number + 1, ALL_COLUMNS)
            self._retrying(lambda: self._work(deadline, silently))
        if time.monotonic() > self._tidy_at:
            self._server.delete_layouts(apart_from=self._layout)
            self._tidy_at = math.inf

    def _work(self, deadline: float, progress: Progress) -> tuple[Copy, Marker] | None:
        """The one copy that is left, if it is level by the deadline."""
        *older, newest = self._copies()
        if older:
            self._copier.level(older[0], deadline, silently, most_items=0)
        if not (marker := self._copier.level(newest, deadline, progress)):
            return None
        if older:
            self._server.delete_layouts(apart_from=self._layout)
        for copy in older:
            copy.delete()
        self._note_level(marker)
        return newest, marker

    def _note_level(self, marker: Marker) -> None:
        self._behind_until, self._last_failure = 0.0, ""
        self._stand_in.forget()
        if marker.has_unspaced:
            load_dictionary()

    def _copies(self) -> list[Copy]:
        if not (copies := self._server.copies(self._layout)):
            self._server.create(self._layout, 1, ALL_COLUMNS)
            if not (copies := self._server.copies(self._layout)):
                raise Gone("The search index was deleted as soon as it was made. Run `nextpick doctor`.")
        return copies

    def _retrying(self, attempt: Callable[[], _Result]) -> _Result:
        for _ in range(_TRIES - 1):
            try:
                return attempt()
            except Gone:
                self._live = None
        return attempt()
