"""Asks the server about items from inside a request, which can neither wait for it to be level nor write to it."""

from collections.abc import Callable
from typing import TypeVar

from nextpick.core.errors import Unavailable
from nextpick.core.settings import Settings
from nextpick.search.changes import changes_in
from nextpick.search.interface import Copy, Gone, IndexServer
from nextpick.search.shared.layout import is_of_log, layout_of
from nextpick.state.arrays import Mask
from nextpick.state.state import State
from nextpick.storage.log import EventLog, scan

# Reading more of the log than this would hold the request up.
MOST_RECORDS_BEHIND = 50_000

_Result = TypeVar("_Result")


class Consultant:
    """Use it only under the engine's lock."""

    def __init__(self, settings: Settings, log: EventLog, server: IndexServer) -> None:
        self._log, self._server, self._layout = log, server, layout_of(settings)
        self._people, self._most_edited = settings.preset == "people", settings.retrieval.most_reads // 2
        self._copy: Copy | None = None
        # Each item's last edit in this stretch of the log.
        self._start, self._end = 0, 0
        self._edited: dict[str, int] = {}

    def ask(self, state: State, question: Callable[[Copy], _Result]) -> tuple[_Result, Mask]:
        """The reply, and the items that it cannot be trusted for: those edited lately, or never described."""
        try:
            return self._ask(state, question)
        except Gone:
            self._copy = None
            return self._ask(state, question)

    def _ask(self, state: State, question: Callable[[Copy], _Result]) -> tuple[_Result, Mask]:
        catalog = state.catalog
        copy = self._copy = self._copy or next(iter(self._server.copies(self._layout)), None)
        marker = copy.marker()[0] if copy else None
        if not (copy and marker and marker.is_whole and is_of_log(marker, catalog, state.position, self._log)):
            raise Unavailable(
                "The search index is not built yet. A server builds it, as does `nextpick search --rebuild`."
            )
        if (
            state.position - marker.position > MOST_RECORDS_BEHIND
            or self._read_edits(marker.position) > self._most_edited
        ):
            raise Unavailable("The search index is far behind the catalog. A running server brings it level.")
        unknown = ~catalog.described[: len(catalog)]
        unknown[catalog.find(list(self._edited))] = True
        return question(copy), unknown

    def _read_edits(self, start: int) -> int:
        if not self._start <= start <= self._end:
            self._end, self._edited = start, {}
        elif start > self._start:
            self._edited = {id: position for id, position in self._edited.items() if position > start}
        self._start = start
        changes = changes_in(scan(self._log, self._end), self._end, self._people, None)
        self._end = changes.position
        self._edited |= changes.items
        return len(self._edited)
