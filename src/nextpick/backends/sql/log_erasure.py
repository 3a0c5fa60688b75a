"""Takes a user out of the log's table.

Rows shrink in place and are not deleted. Deleting makes SQLite move other users' rows between pages, which leaves
stale copies that `secure_delete` would miss when those users are erased in their turn.
"""

from collections.abc import Mapping
from sqlite3 import Connection

from nextpick.backends.sql.database import id_hash
from nextpick.backends.sql.log_rows import INSERT_OTHER, merges_by, other_row
from nextpick.core.records import Deletion, Event, Record, Unmerge

_CLEARED = ("body", "owner", "about", *(name for name in Event.__struct_fields__ if name not in ("item", "type")))
BLANK = ", ".join(f"{name} = NULL" for name in _CLEARED)
_THEIRS, _ABOUT_THEM = "owner = ?1 AND user = ?2", "about = ?1 AND item = ?2"


def erase(connection: Connection, user: str, time: float, also_item: bool) -> None:
    for position, merge in merges_by(connection, "guest", user).items():
        connection.execute(INSERT_OTHER, other_row(Unmerge(merge.user, position)))
    for name in [user, *(merge.guest for merge in merges_by(connection, "user", user).values())]:
        _erase_one(connection, name, also_item)
        connection.execute(INSERT_OTHER, other_row(Deletion("user", name, time)))


def replace_tombstones(connection: Connection, replacements: Mapping[int, Record]) -> None:
    connection.executemany(
        "UPDATE log SET kind = 'purged', user = ?, owner = ?, item = ?, about = ?, time = ?, body = ? "
        "WHERE position = ? AND kind = 'erasure'",
        [(*other_row(record)[1:], position) for position, record in replacements.items()],
    )


def _erase_one(connection: Connection, user: str, also_item: bool) -> None:
    def blank(rows: str, kind: str, item: str = "NULL", type: str = "NULL") -> None:
        statement = f"UPDATE log SET kind = '{kind}', item = {item}, type = {type}, {BLANK} WHERE {rows}"
        connection.execute(statement, (id_hash(user), user))

    blank(f"{_THEIRS} AND kind = 'event'", "mention", item="item", type="type")
    if also_item:
        blank(f"{_THEIRS} AND kind = 'edit'", "mention", item="?2")
        blank(f"{_ABOUT_THEM} AND kind = 'edit'", "mention", item="?2")
    blank(f"{_ABOUT_THEM} AND kind = 'merge'", "erased")
    blank(_THEIRS, "erased")
