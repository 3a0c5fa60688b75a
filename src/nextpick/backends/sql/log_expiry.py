"""Takes old rows out of the log's table. SQLite uses their pages again, so the file stops growing.

Deleting makes SQLite move the rows around them between pages, which leaves copies that no later erasure would reach.
So those rows are overwritten with zeros first, and get their text back once they have settled. A row that keeps its
size stays where it is.
"""

from collections.abc import Sequence
from sqlite3 import Connection

from nextpick.backends.sql.log_erasure import BLANK

_PERSONAL = ("user", "item", "basket", "recommendation", "text", "body")
# Several pages' worth on each side, even of the smallest rows.
_NEIGHBOURS = 1000

_BEFORE = "SELECT min(position) FROM (SELECT position FROM log WHERE position <= ? ORDER BY position DESC LIMIT ?)"
_AFTER = "SELECT max(position) FROM (SELECT position FROM log WHERE position >= ? ORDER BY position LIMIT ?)"
_READ = f"SELECT {', '.join(_PERSONAL)}, position FROM log WHERE position BETWEEN ? AND ?"
_ZEROS = ", ".join(f"{name} = iif({name} IS NULL, NULL, zeroblob(length(CAST({name} AS BLOB))))" for name in _PERSONAL)
_PUT_BACK = f"UPDATE log SET {', '.join(f'{name} = ?' for name in _PERSONAL)} WHERE position = ?"
_MENTION = f"UPDATE log SET kind = 'mention', {BLANK} WHERE position = ? AND kind = 'event'"


def expire(connection: Connection, dropped: Sequence[int], mentioned: Sequence[int]) -> None:
    connection.executemany(_MENTION, [(position,) for position in mentioned])
    if not dropped:
        return
    around = [
        connection.execute(query, (edge, _NEIGHBOURS)).fetchone()[0] or edge
        for query, edge in ((_BEFORE, min(dropped)), (_AFTER, max(dropped)))
    ]
    gone = set(dropped)
    kept = [row for row in connection.execute(_READ, around) if row[-1] not in gone]
    connection.execute(f"UPDATE log SET {_ZEROS} WHERE position BETWEEN ? AND ?", around)
    connection.executemany("DELETE FROM log WHERE position = ?", [(position,) for position in dropped])
    connection.executemany(_PUT_BACK, kept)
