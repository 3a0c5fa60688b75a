"""Writes served lists into the ledger."""

from array import array
from functools import cache, partial
from itertools import groupby, repeat
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import astuple

from nextpick.experiments.ledger import Connection, Series, Totals, hashed, hour_of, insert_rows, larger, smaller

# Requests wait for the GIL while these are prepared, and have it while the database stores them.
_LISTS_AT_ONCE = 100
_ADD_MEMBERS = f"""
    INSERT INTO members (test, person, user, arm, entered, seen, lists, items)
    SELECT column1, coalesce((SELECT account FROM guests WHERE guest = column2), column2), column2,
        min(column3), min(column4), max(column4), count(*), sum(column5)
    FROM (VALUES {{}}) AS served WHERE true GROUP BY column1, column2
    ON CONFLICT (test, person, user) DO UPDATE SET
        entered = {smaller("members.entered", "excluded.entered")}, seen = {larger("members.seen", "excluded.seen")},
        lists = members.lists + excluded.lists, items = members.items + excluded.items"""
_NUMBER = f"""
    INSERT INTO series ({", ".join(Series._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (scenario, version, model, via, test, arm) DO UPDATE SET arm = excluded.arm RETURNING number"""


class ServedList(Struct, frozen=True):
    """`time` is the request's clock, which differs from `now` where the request set its own."""

    id: str
    user: str | None
    items: list[str]
    fallback: bool
    series: Series
    time: float
    now: float


# A served list with its user and its items hashed.
HashedList: TypeAlias = tuple[str, int | None, bytes, bool, Series, float, float]


def hashed_list(served: ServedList) -> HashedList:
    id, user, items, fallback, series, time, now = astuple(served)
    hashes = array("q", map(hashed, items)).tobytes()
    return id, None if user is None else hashed(user), hashes, fallback, series, time, now


def write_lists(connection: Connection, lists: list[HashedList]) -> None:
    totals, number_of = Totals(), cache(partial(_number, connection))
    for start in range(0, len(lists), _LISTS_AT_ONCE):
        rows: list[tuple[object, ...]] = []
        members: list[tuple[object, ...]] = []
        for (series, _), alike in groupby(lists[start : start + _LISTS_AT_ONCE], _series_and_hour):
            ids, users, hashes, fallbacks, _, times, nows = zip(*alike, strict=True)
            number, counts = number_of(series), [len(each) // 8 for each in hashes]
            rows += zip(ids, users, times, map(int, nows), repeat(number), hashes)
            total = totals.of(times[0], number)
            total["lists"] += len(counts)
            total["items"] += sum(counts)
            total["empty"] += counts.count(0)
            total["fallbacks"] += sum(fallbacks)
            if series.test:
                members += zip(repeat(series.test), users, repeat(series.arm), times, counts)
        insert_rows(connection, "INSERT INTO lists (id, user, time, stored, series, items) VALUES {}", rows)
        insert_rows(connection, _ADD_MEMBERS, members)
    totals.write(connection)


def _series_and_hour(served: HashedList) -> tuple[Series, int]:
    return served[4], hour_of(served[5])


def _number(connection: Connection, series: Series) -> int:
    return int(connection.execute(_NUMBER, series).fetchall()[0][0])
