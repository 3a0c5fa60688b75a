"""The tables of served lists and of what came of them.

They hold no id of a user or an item, only hashes. Old rows are deleted all the time, and SQLite then moves others
between pages, which leaves copies that no later deletion would overwrite.

STEPS are SQLite's. Every other statement in this package must mean the same to PostgreSQL.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from xxhash import xxh3_64_intdigest

LEDGER_FILE = "attribution.db"
# What a list, or an item on it, has led to.
CLICKED, LIKED, BOUGHT = 1, 2, 4
COUNTS = ("lists", "items", "empty", "fallbacks", "clicked", "liked", "converted", "unpriced")
AMOUNTS = ("sales", "refunds")
_ROWS_AT_ONCE = 500

STEPS = [
    [
        """CREATE TABLE series (
            number INTEGER PRIMARY KEY, scenario TEXT NOT NULL, version INTEGER NOT NULL, model TEXT NOT NULL,
            via TEXT NOT NULL, test INTEGER NOT NULL, experiment TEXT NOT NULL, arm INTEGER NOT NULL,
            variant TEXT NOT NULL, UNIQUE (scenario, version, model, via, test, arm)
        )""",
        # `time` is the request's clock, and `stored` ours. `items` is an array of hashes.
        """CREATE TABLE lists (
            number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, user INTEGER, time REAL NOT NULL,
            stored INTEGER NOT NULL, series INTEGER NOT NULL, items BLOB NOT NULL, marks INTEGER DEFAULT 0
        )""",
        "CREATE INDEX lists_by_id ON lists (id)",
        "CREATE INDEX lists_by_user ON lists (user, time) WHERE user IS NOT NULL",
        # `units` and `paid` are what is left to refund.
        """CREATE TABLE credits (
            list INTEGER NOT NULL, item INTEGER NOT NULL, user INTEGER NOT NULL, marks INTEGER NOT NULL,
            units REAL NOT NULL, paid REAL NOT NULL, PRIMARY KEY (list, item, user)
        ) WITHOUT ROWID""",
        "CREATE INDEX credits_by_user ON credits (user, item)",
        """CREATE TABLE totals (
            hour INTEGER NOT NULL, series INTEGER NOT NULL,
            lists INTEGER, items INTEGER, empty INTEGER, fallbacks INTEGER, clicked INTEGER, liked INTEGER,
            converted INTEGER, unpriced INTEGER, sales REAL, refunds REAL, PRIMARY KEY (hour, series)
        ) WITHOUT ROWID""",
        "CREATE TABLE activity (hour INTEGER PRIMARY KEY, events INTEGER NOT NULL, lost INTEGER NOT NULL)",
        "CREATE TABLE guests (guest INTEGER PRIMARY KEY, account INTEGER NOT NULL)",
        "CREATE INDEX guests_by_account ON guests (account)",
        # A row for each id in a running test. `person` is the account of a merged guest, and otherwise `user`.
        """CREATE TABLE members (
            test INTEGER NOT NULL, person INTEGER NOT NULL, user INTEGER NOT NULL, arm INTEGER NOT NULL,
            entered REAL NOT NULL, seen REAL NOT NULL, lists INTEGER NOT NULL, items INTEGER NOT NULL,
            clicked INTEGER DEFAULT 0, liked INTEGER DEFAULT 0, purchases INTEGER DEFAULT 0, revenue REAL DEFAULT 0,
            PRIMARY KEY (test, person, user)
        ) WITHOUT ROWID""",
        "CREATE INDEX members_by_user ON members (user)",
        "CREATE TABLE joined (position INTEGER NOT NULL)",
        "INSERT INTO joined VALUES (0)",
    ]
]


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchall(self) -> list[Any]: ...

    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any], /) -> Rows:
        """Parameters are written ? or ?1."""


class Ledger(Protocol):
    """A database that threads and processes share. Transactions run one at a time.

    Failures of storage raise `Unavailable`.
    """

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]: ...

    def transaction(self) -> AbstractContextManager[Connection]: ...

    def purge(self) -> None:
        """Takes deleted bytes out of the side files."""

    def close(self) -> None: ...


@runtime_checkable
class Measured(Protocol):
    """A ledger that is not a file, and so says for itself how large it is."""

    def used_bytes(self) -> int: ...


OpenLedger: TypeAlias = Callable[[Path, Sequence[Sequence[str]]], Ledger]


class Series(NamedTuple):
    """What made a list. `test` is the experiment's number, or 0, and `arm` the variant's place in it."""

    scenario: str
    version: int
    model: str
    via: str
    test: int = 0
    experiment: str = ""
    arm: int = 0
    variant: str = ""


def hashed(id: str) -> int:
    """Stored ledgers rest on this: it must never change."""
    return xxh3_64_intdigest(id.encode()) >> 1


def hour_of(time: float) -> int:
    return int(time // 3600)


def larger(one: str, other: str) -> str:
    """In SQL. The two databases have no name in common for this."""
    return f"CASE WHEN {one} > {other} THEN {one} ELSE {other} END"


def smaller(one: str, other: str) -> str:
    return f"CASE WHEN {one} < {other} THEN {one} ELSE {other} END"


def insert_rows(connection: Connection, statement: str, rows: Iterable[Sequence[object]]) -> None:
    """`statement` has {} for its values. `executemany` would take the GIL from the requests once for every row."""
    rows = list(rows)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        places = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        connection.execute(statement.format(places), list(chain.from_iterable(some)))


class Totals:
    """Additions to the hourly totals, gathered so that each row is written once."""

    def __init__(self) -> None:
        self._rows: dict[tuple[int, int], dict[str, float]] = {}

    def of(self, time: float, series: int) -> dict[str, float]:
        if (row := self._rows.get(key := (hour_of(time), series))) is None:
            row = self._rows[key] = dict.fromkeys(COUNTS + AMOUNTS, 0)
        return row

    def write(self, connection: Connection) -> None:
        sums = ", ".join(f"{name} = totals.{name} + excluded.{name}" for name in COUNTS + AMOUNTS)
        rows = ((*key, *row.values()) for key, row in self._rows.items())
        insert_rows(connection, f"INSERT INTO totals VALUES {{}} ON CONFLICT (hour, series) DO UPDATE SET {sums}", rows)


def add_activity(connection: Connection, rows: Iterable[tuple[int, int, int]]) -> None:
    """Each row is an hour, its events, and its lists that could not be logged."""
    sums = "events = activity.events + excluded.events, lost = activity.lost + excluded.lost"
    insert_rows(connection, f"INSERT INTO activity VALUES {{}} ON CONFLICT (hour) DO UPDATE SET {sums}", rows)
