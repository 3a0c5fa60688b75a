"""Reads what is left of a damaged state store, and puts a sound one in its place while others have it open."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from nextpick.backends.sql.database import LOCK_WAIT, unavailable
from nextpick.backends.sql.soundness import existing, intact_entry, means_damage
from nextpick.storage.state import Stored

_KEYS = "SELECT CAST(key AS BLOB), version, length, slot FROM state ORDER BY key"
_SLOT = "SELECT CAST(bytes AS BLOB) FROM slots WHERE slot = ?"
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)


def wait_for_writer(path: Path) -> None:
    """A writer gives up its turn once it has begun, so one may still be about to commit."""
    try:
        with closing(_tolerant(path)) as connection:
            connection.execute(f"PRAGMA busy_timeout = {LOCK_WAIT * 1000:.0f}")
            connection.execute("BEGIN IMMEDIATE")
    except UnicodeDecodeError:
        pass
    except sqlite3.DatabaseError as error:
        if not means_damage(error):
            raise unavailable(path, error) from error


def salvaged(path: Path) -> Iterator[tuple[str, Stored]]:
    """Some may come twice: a broken page ends a scan, so the keys are then read from the other end."""
    with closing(_tolerant(path)) as connection:
        for direction in ("ASC", "DESC"):
            with suppress(*_UNREADABLE):
                for *entry, slot in connection.execute(f"{_KEYS} {direction}"):
                    with suppress(*_UNREADABLE):
                        for (content,) in connection.execute(_SLOT, (slot,)).fetchall():
                            if intact := intact_entry((*entry, content)):
                                yield intact
                return


def overwrite(path: Path, sound: Path) -> None:
    """In one transaction, under SQLite's own locks. A renamed file would not reach those who have this one open."""
    try:
        _copy(sound, path)
    except sqlite3.DatabaseError as error:
        if not means_damage(error):
            raise
        _replace_header(path, sound)
        _copy(sound, path)


def _copy(sound: Path, path: Path) -> None:
    with closing(existing(sound)) as source, closing(_tolerant(path)) as target:
        source.backup(target)
        target.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _replace_header(path: Path, sound: Path) -> None:
    with sound.open("rb") as file:
        header = file.read(100)
    # Never closed: that would drop the locks that SQLite holds on the file in this process.
    os.pwrite(os.open(path, os.O_WRONLY), header, 0)


def _tolerant(path: Path) -> sqlite3.Connection:
    """With this setting, SQLite opens a file that is shorter than its header says."""
    connection = existing(path)
    connection.execute("PRAGMA writable_schema = ON")
    return connection
