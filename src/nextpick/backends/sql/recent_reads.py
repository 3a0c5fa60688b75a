"""Values read since a database's last commit. Any commit, by any process, empties it, so none is ever out of date.

A user's requests come close together, and each query takes locks, copies pages and lets go of the GIL many times.
"""

from collections import OrderedDict
from collections.abc import Callable
from threading import Lock

from nextpick.backends.sql.commit_mark import CommitMark
from nextpick.storage.state import Stored

MOST_BYTES = 64 * 2**20
# With its key, beside the value.
_ENTRY_BYTES = 400


class RecentReads:
    def __init__(self, commit_mark: CommitMark, read: Callable[[str], Stored | None]) -> None:
        self._commit_mark, self._read = commit_mark, read
        self._held: tuple[bytes | None, OrderedDict[str, Stored]] = None, OrderedDict()
        self._bytes = 0
        self._changing = Lock()

    def get(self, key: str) -> Stored | None:
        # The mark is read first, so a commit during the query is never missed.
        mark, (marked, values) = self._commit_mark.read(), self._held
        if mark == marked and (stored := values.get(key)):
            return stored
        stored = self._read(key)
        if mark is not None:
            self._keep(mark, key, stored)
        return stored

    def _keep(self, mark: bytes, key: str, stored: Stored | None) -> None:
        with self._changing:
            if mark != self._held[0]:
                self._held, self._bytes = (mark, OrderedDict()), 0
            if stored and key not in (values := self._held[1]):
                values[key] = stored
                self._bytes += len(stored.value) + _ENTRY_BYTES
                while self._bytes > MOST_BYTES:
                    self._bytes -= len(values.popitem(last=False)[1].value) + _ENTRY_BYTES
