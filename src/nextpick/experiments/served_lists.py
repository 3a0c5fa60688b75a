"""Writes served lists into the ledger."""

from array import array
from typing import NamedTuple

from nextpick.experiments.ledger import Connection, Series, Totals, hashed, insert_rows, larger, smaller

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


class ServedList(NamedTuple):
    """`time` is the request's clock, which differs from `now` where the request set its own."""

    id: str
    user: str | None
    items: list[str]
    fallback: bool
    series: Series
    time: float
    now: float


def write_lists(connection: Connection, lists: list[ServedList]) -> None:
    numbers = {series: _number(connection, series) for series in {served.series for served in lists}}
    totals, rows, members = Totals(), [], []
    for id, name, items, fallback, series, time, now in lists:
        user, number = None if name is None else hashed(name), numbers[series]
        rows.append((id, user, time, int(now), number, array("q", map(hashed, items)).tobytes()))
        total = totals.of(time, number)
        total["lists"] += 1
        total["items"] += len(items)
        total["empty"] += not items
        total["fallbacks"] += fallback
        if series.test:
            members.append((series.test, user, series.arm, time, len(items)))
    insert_rows(connection, "INSERT INTO lists (id, user, time, stored, series, items) VALUES {}", rows)
    insert_rows(connection, _ADD_MEMBERS, members)
    totals.write(connection)


def _number(connection: Connection, series: Series) -> int:
    return int(connection.execute(_NUMBER, series).fetchall()[0][0])
