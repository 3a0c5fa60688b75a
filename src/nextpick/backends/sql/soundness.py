"""Finds damage in a SQLite file. Each check reads all of it, so none is made at a start or for a request."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from nextpick.backends.sql.slot_seals import is_intact
from nextpick.storage.state import Stored

# The other failures come from the machine: its disk, its memory, its permissions or a lock. No code at all is Python's
# own complaint about text that is not UTF-8.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, None)
_STEPS_BETWEEN_LOOKS = 100_000

_SLOTS = "SELECT CAST(key AS BLOB), version, length, CAST(bytes AS BLOB) FROM state LEFT JOIN slots USING (slot)"


def means_damage(error: BaseException | None) -> bool:
    """Whether SQLite's verdict on a file's contents led to this error."""
    while error is not None and not isinstance(error, sqlite3.DatabaseError):
        error = error.__cause__
    code = getattr(error, "sqlite_errorcode", None)
    return error is not None and (code and code & 0xFF) in _DAMAGE


def file_damage(path: Path, is_stopping: Callable[[], bool] = lambda: False) -> str | None:
    """What is wrong with its structure, if anything is found."""
    return _first_finding(path, is_stopping, _broken_pages)


def state_damage(path: Path, is_stopping: Callable[[], bool] = lambda: False) -> str | None:
    """For the state store, whose values are checked too."""
    return _first_finding(path, is_stopping, _broken_pages, _broken_slots)


def intact_entry(row: tuple[Any, ...]) -> tuple[str, Stored] | None:
    """Takes a key as bytes, its version, the length of its value, and its slot."""
    key, version, length, slot = row
    if tuple(map(type, row)) == (bytes, int, int, bytes):
        name = key.decode(errors="replace")
        if is_intact(name, version, length, slot):
            return name, Stored(version, slot[:length])
    return None


def existing(path: Path) -> sqlite3.Connection:
    """It never creates the file."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, isolation_level=None)


def _first_finding(
    path: Path, is_stopping: Callable[[], bool], *checks: Callable[[sqlite3.Connection], Iterator[str]]
) -> str | None:
    try:
        with closing(existing(path)) as connection:
            connection.set_progress_handler(is_stopping, _STEPS_BETWEEN_LOOKS)
            return next((finding for check in checks for finding in check(connection)), None)
    except UnicodeDecodeError:
        # SQLite's message quotes the damaged text.
        return "its schema cannot be read"
    except sqlite3.DatabaseError as error:
        return str(error) if means_damage(error) else None


def _broken_pages(connection: sqlite3.Connection) -> Iterator[str]:
    for (finding,) in connection.execute("PRAGMA quick_check(1)").fetchall():
        if finding != "ok":
            yield finding.splitlines()[-1]


def _broken_slots(connection: sqlite3.Connection) -> Iterator[str]:
    connection.execute("SELECT size, slot FROM free_slots LIMIT 0")
    with closing(connection.execute(_SLOTS)) as rows:
        if not all(map(intact_entry, rows)):
            yield "a record does not match its checksum"
