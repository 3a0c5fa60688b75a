"""Tells that nobody has committed to a database, with no query and no system call.

Every commit rewrites the header of the WAL index (sqlite.org/walformat.html), which all processes map. A query would
give the same news, but lets go of the GIL several times, and each time another thread may keep it.
"""

import mmap
import os
from pathlib import Path
from sqlite3 import Connection
from threading import Lock

# The first of its two copies, which a commit writes last.
_HEADER_BYTES = 48

# By device and inode. Closing any descriptor of a file drops all the locks that SQLite holds on it in this process,
# so a file stays open here until it has been deleted.
_opened: dict[tuple[int, int], tuple[int, mmap.mmap]] = {}
_opening = Lock()


class CommitMark:
    """Close it before the connection, which keeps the index from being deleted or cut short."""

    def __init__(self, connection: Connection, path: Path) -> None:
        connection.execute("PRAGMA user_version").fetchall()
        has_index = connection.execute("PRAGMA journal_mode").fetchall() == [("wal",)]
        self._header = _mapped(Path(f"{path.resolve()}-shm")) if has_index else None

    def read(self) -> bytes | None:
        """If it is as it was before a query, that query's result still holds. None says nothing."""
        return None if (header := self._header) is None else header[:]

    def close(self) -> None:
        self._header = None


def _mapped(path: Path) -> mmap.mmap:
    with _opening:
        for identity in [identity for identity, (file, _) in _opened.items() if not os.fstat(file).st_nlink]:
            os.close(_opened.pop(identity)[0])
        found = path.stat()
        if (identity := (found.st_dev, found.st_ino)) not in _opened:
            file = os.open(path, os.O_RDONLY)
            _opened[identity] = file, mmap.mmap(file, _HEADER_BYTES, access=mmap.ACCESS_READ)
        return _opened[identity][1]
