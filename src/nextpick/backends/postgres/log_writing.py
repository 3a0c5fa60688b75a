"""Changes to the log's table, within one transaction that holds the writers' turn."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from psycopg import Cursor

from nextpick.backends.postgres.escaping import escaped
from nextpick.backends.postgres.log_rows import APPEND, documents, row_of
from nextpick.backends.postgres.schema import Schema
from nextpick.backends.sql.database import id_hash
from nextpick.core.records import Deletion, Event, Merge, Record, Unmerge

_CLEARED = ("body", "owner", "about", *(name for name in Event.__struct_fields__ if name not in ("item", "type")))
_BLANK = ", ".join(f'"{name}" = NULL' for name in _CLEARED)
_THEIRS, _ABOUT_THEM = 'owner = %(hash)s AND "user" = %(id)s', "about = %(hash)s AND item = %(id)s"
_REPLACE = """
    UPDATE {schema}.log SET kind = 'purged', "user" = %s, owner = %s, item = %s, about = %s, time = %s, body = %s
    WHERE position = %s AND kind = 'erasure'"""


class Writer:
    def __init__(self, schema: Schema, cursor: Cursor[Any]) -> None:
        self._sql, self._cursor = schema.sql, cursor

    def run(self, statement: str, parameters: Sequence[object] | Mapping[str, object] = ()) -> Cursor[Any]:
        return self._cursor.execute(self._sql(statement), parameters)

    def append(self, records: Iterable[Record]) -> list[bool]:
        return self.send(documents(list(map(row_of, records))))

    def send(self, prepared: Iterable[tuple[str, int]]) -> list[bool]:
        """Says of each row whether it was new."""
        new: list[bool] = []
        for document, count in prepared:
            known = {place for (place,) in self.run(APPEND, (document, count)).fetchall()}
            new += [place not in known for place in range(1, count + 1)]
        return new

    def merge(self, merge: Merge) -> Merge | None:
        for rows, name in ((_ABOUT_THEM, merge.guest), (_THEIRS, merge.guest), (_ABOUT_THEM, merge.user)):
            if earlier := self._merges(rows, name):
                return next(iter(earlier.values()))
        self.append([merge])
        return None

    def erase(self, user: str, time: float, also_item: bool) -> None:
        self.append(Unmerge(merge.user, position) for position, merge in self._merges(_ABOUT_THEM, user).items())
        for name in [user, *(merge.guest for merge in self._merges(_THEIRS, user).values())]:
            self._erase_one(name, also_item)
            self.append([Deletion("user", name, time)])

    def replace_tombstones(self, replacements: Mapping[int, Record]) -> None:
        changes = [
            (escaped(row.user), row.owner, escaped(row.item), row.about, row.time, row.body, position)
            for position, row in zip(replacements, map(row_of, replacements.values()), strict=True)
        ]
        self._cursor.executemany(self._sql(_REPLACE), changes)

    def expire(self, dropped: Sequence[int], mentioned: Sequence[int]) -> None:
        chosen = "position = ANY(%s::bigint[])"
        mention = f"UPDATE {{schema}}.log SET kind = 'mention', {_BLANK} WHERE {chosen} AND kind = 'event'"
        self.run(mention, [list(mentioned)])
        self.run(f"DELETE FROM {{schema}}.log WHERE {chosen}", [list(dropped)])

    def _merges(self, rows: str, name: str) -> dict[int, Merge]:
        query = f"SELECT position, body FROM {{schema}}.log WHERE kind = 'merge' AND {rows} ORDER BY position"
        return {position: msgspec.json.decode(body, type=Merge) for position, body in self.run(query, _named(name))}

    def _erase_one(self, user: str, also_item: bool) -> None:
        def blank(rows: str, kind: str, item: str = "NULL", type: str = "NULL") -> None:
            changes = f"kind = '{kind}', item = {item}, type = {type}, {_BLANK}"
            self.run(f"UPDATE {{schema}}.log SET {changes} WHERE {rows}", _named(user))

        blank(f"{_THEIRS} AND kind = 'event'", "mention", item="item", type="type")
        if also_item:
            blank(f"{_THEIRS} AND kind = 'edit'", "mention", item="%(id)s")
            blank(f"{_ABOUT_THEM} AND kind = 'edit'", "mention", item="%(id)s")
        blank(f"{_ABOUT_THEM} AND kind = 'merge'", "erased")
        blank(_THEIRS, "erased")


def _named(id: str) -> dict[str, object]:
    return {"hash": id_hash(id), "id": escaped(id)}
