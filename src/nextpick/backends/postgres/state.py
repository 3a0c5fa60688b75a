"""The state store in PostgreSQL. Keys are UTF-8 bytes, which may hold NUL and sort by code point."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nextpick.backends.postgres.gathering import Gathering
from nextpick.backends.postgres.schema import Schema, Step, schema_name
from nextpick.storage.state import Stored, Write

STEPS: list[Step] = [
    [
        # Spare room lets a profile be rewritten within its page, without touching the index.
        """CREATE TABLE {schema}.state (key bytea PRIMARY KEY, version bigint NOT NULL, value bytea NOT NULL)
        WITH (fillfactor = 70, vacuum_index_cleanup = on)""",
        # The planner's statistics would keep samples of these after an erasure.
        "ALTER TABLE {schema}.state ALTER key SET STATISTICS 0, ALTER value SET STATISTICS 0",
    ],
]

_PAGE = 500
_GET = "SELECT key, version, value FROM {schema}.state WHERE key = ANY(%b::bytea[])"
_SCAN = f"SELECT key, version, value FROM {{schema}}.state WHERE key >= %b AND key < %b ORDER BY key LIMIT {_PAGE}"
# Every writer locks the keys that exist, in order, and then adds the others, in order. So none can deadlock.
_LOCKED = "SELECT key FROM {schema}.state WHERE key = ANY(%(keys)b::bytea[]) ORDER BY key FOR UPDATE"
_PUT = f"""
    WITH sent (key, expected, version, value) AS (
        SELECT * FROM unnest(%(keys)b::bytea[], %(expected)b::bigint[], %(versions)b::bigint[], %(values)b::bytea[])
    ), changed AS (
        UPDATE {{schema}}.state SET version = sent.version, value = sent.value FROM sent
        WHERE state.key = ANY(ARRAY({_LOCKED})) AND state.key = sent.key AND state.version = sent.expected
        RETURNING state.key
    ), added AS (
        INSERT INTO {{schema}}.state SELECT key, version, value FROM sent WHERE expected = 0 ORDER BY key
        ON CONFLICT DO NOTHING RETURNING key
    )
    SELECT key FROM changed UNION ALL SELECT key FROM added"""
_DELETE = f"DELETE FROM {{schema}}.state WHERE key = ANY(ARRAY({_LOCKED}))"


class PostgresStateStore:
    def __init__(self, url: str, project: str) -> None:
        self._schema = Schema(url, schema_name("state", project), STEPS)
        self._writes = Gathering(self._put, all_or_none=False)

    def get(self, keys: Sequence[str]) -> list[Stored | None]:
        if not keys:
            return []
        encoded = [key.encode() for key in keys]
        found = {key: Stored(version, value) for key, version, value in self._schema.query(_GET, [encoded])}
        return [found.get(key) for key in encoded]

    def put(self, writes: Sequence[Write]) -> list[bool]:
        return self._writes.write(writes)

    def delete(self, keys: Sequence[str]) -> None:
        if keys:
            with self._schema.transaction(alone=False) as cursor:
                cursor.execute(self._schema.sql(_DELETE), {"keys": [key.encode() for key in keys]})

    def scrub(self) -> None:
        self._schema.vacuum("state")

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, Stored]]:
        # No UTF-8 text holds the byte 0xFF.
        first, end = max(prefix, start).encode(), prefix.encode() + b"\xff"
        while rows := self._schema.query(_SCAN, (first, end)):
            yield from ((key.decode(), Stored(version, value)) for key, version, value in rows)
            first = rows[-1][0] + b"\0"

    def destroy(self) -> None:
        self._schema.destroy()

    def close(self) -> None:
        self._schema.close()

    def _put(self, writes: Sequence[Write]) -> list[bool]:
        made = [False] * len(writes)
        for places in _rounds(writes):
            texts, expected, versions, values = map(list, zip(*(writes[place] for place in places), strict=True))
            keys = [text.encode() for text in texts]
            sent = {"keys": keys, "expected": expected, "versions": versions, "values": values}
            with self._schema.transaction(alone=False) as cursor:
                stored = {key for (key,) in cursor.execute(self._schema.sql(_PUT), sent, binary=True).fetchall()}
            for place, key in zip(places, keys, strict=True):
                made[place] = key in stored
        return made


def _rounds(writes: Sequence[Write]) -> Iterator[list[int]]:
    """The writes' places, in groups that each name a key once, since a statement can change a row only once."""
    rounds: dict[int, list[int]] = {}
    seen: Counter[str] = Counter()
    for place, write in enumerate(writes):
        rounds.setdefault(seen[write.key], []).append(place)
        seen[write.key] += 1
    for places in rounds.values():
        yield from (places[start : start + _PAGE] for start in range(0, len(places), _PAGE))
