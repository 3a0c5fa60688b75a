"""Format versions. A file's version is the number of steps applied to it, kept in SQLite's `user_version`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from nextpick.backends.sql.database import LOCK_WAIT, Database
from nextpick.core.errors import NewerFormat

# The statements that take a file from one version to the next. A released step is never changed.
Step: TypeAlias = Sequence[str]

# Only the table of versions. Each subject in control/ makes and upgrades its own tables.
CONTROL_STEPS: list[Step] = [["CREATE TABLE formats (subject TEXT PRIMARY KEY NOT NULL, version INTEGER NOT NULL)"]]


def open_database(path: Path, steps: Sequence[Step], lock_wait: float = LOCK_WAIT) -> Database:
    """Creates or upgrades the file, applying all the missing steps or none."""
    database = Database(path, lock_wait)
    try:
        if missing_steps(steps, database.query("PRAGMA user_version")[0][0], path):
            with database.transaction() as connection:
                # Asked again under the lock, since another process may have got there first.
                for step in missing_steps(steps, connection.execute("PRAGMA user_version").fetchone()[0], path):
                    for statement in step:
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {len(steps)}")
    except BaseException:
        database.close()
        raise
    # A crash may have come between a deletion and its purge.
    database.try_to_empty_wal()
    return database


def missing_steps(steps: Sequence[Step], version: int, path: Path) -> Sequence[Step]:
    if version > len(steps):
        raise NewerFormat(
            f"{path} has format {version}, and this release reads up to {len(steps)}. Upgrade nextpick to open it."
        )
    return steps[version:]
