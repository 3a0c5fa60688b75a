"""Joins the log's events to the lists that led to them, once each and in the log's order."""

from array import array
from collections import Counter
from collections.abc import Collection
from functools import lru_cache, partial
from itertools import takewhile
from time import sleep
from typing import Any, NamedTuple

from nextpick.core.records import Event, Merge, Record
from nextpick.core.settings import Settings
from nextpick.core.switching import hurry, paced
from nextpick.core.times import HOUR, parse_duration
from nextpick.engine.follower import Follower
from nextpick.experiments.actions import Action, actions_of, refunded_sales, time_of
from nextpick.experiments.ledger import (
    BOUGHT,
    CLICKED,
    LIKED,
    Connection,
    Ledger,
    Totals,
    add_activity,
    hashed,
    hour_of,
    larger,
)
from nextpick.storage.log import EventLog

# An event waits this long, so that every worker has written out the lists that came before it.
SETTLE_SECONDS = 5.0
# Of the time in which its events came. A join rests with the ledger locked, and this holds for any number of workers.
_RESTING_SHARE = 0.15
# So that one user with a flood of lists cannot slow everyone's events.
LISTS_SEARCHED = 500
_BATCH, _FIRST_READ = 1000, 100
# Requests wait for the engine while so many events are read. A lock has no queue, so it takes a pause to let them in.
_READ_AT_ONCE, _PAUSE_SECONDS = 32, 0.0005

_LIST = "SELECT lists.number, time, series, test, user, marks, items FROM lists JOIN series ON series = series.number"
_FAMILY = """
    WITH person(id) AS (SELECT coalesce((SELECT account FROM guests WHERE guest = ?1), ?1))
    SELECT id FROM person UNION ALL SELECT guest FROM guests, person WHERE account = id"""
_NOTE_ACTIVITY = f"""
    UPDATE members SET seen = {larger("seen", "?3")}, purchases = purchases + ?4,
        revenue = {larger("revenue + ?5", "0")}
    WHERE test = ?1 AND person = ?2 AND user = (
        SELECT user FROM members WHERE test = ?1 AND person = ?2 AND entered <= ?3 ORDER BY entered LIMIT 1
    )"""


class _Shown(NamedTuple):
    """An item on a list."""

    list: int
    time: float
    series: int
    test: int
    user: int | None
    marks: int
    item: int


def joined_position(ledger: Ledger) -> int:
    return int(ledger.query("SELECT position FROM joined")[0][0])


def skip_history(ledger: Ledger, log: EventLog) -> None:
    """Until a first list is served, no event can be credited to one, so a worker need not read through an import.

    The last batch is left, in case another worker has just served a list that it has yet to write.
    """
    if not ledger.query("SELECT 1 FROM totals LIMIT 1"):
        with ledger.transaction() as connection:
            connection.execute("UPDATE joined SET position = ?1 WHERE position < ?1", (log.last_position() - _BATCH,))


def join_some(
    ledger: Ledger, log: EventLog, follower: Follower, settings: Settings, tests: Collection[int], now: float
) -> bool:
    """Whether there may be more to do. `tests` are the running ones. Safe in several processes at once."""
    start = joined_position(ledger)
    end, records = _settled_after(log, start, now)
    if not records:
        return False
    events, is_behind = [record for record in records if type(record) is Event], len(records) == _BATCH
    hurry(0 if is_behind or not events else _RESTING_SHARE * (events[-1].received - events[0].received))
    # An import of old events is only counted.
    (earliest,) = ledger.query("SELECT min(hour) FROM totals")[0]
    actions = []
    if recent := [event for event in events if earliest is not None and hour_of(time_of(event)) >= earliest]:
        # Only tests need these. A list's own sales are in the ledger.
        sales = refunded_sales(recent, log) if tests else {}
        for first in paced(range(0, len(recent), _READ_AT_ONCE)):
            with follower.reading() as engine:
                actions += actions_of(recent[first : first + _READ_AT_ONCE], engine, sales)
            sleep(_PAUSE_SECONDS)
    with ledger.transaction() as connection:
        if not connection.execute("UPDATE joined SET position = ? WHERE position = ?", (end, start)).rowcount:
            return True
        join = _Join(connection, parse_duration(settings.attribution.window), tests)
        for merge in (record for record in records if type(record) is Merge):
            join.merge(hashed(merge.guest), hashed(merge.user))
        for action in paced(actions):
            join.add(action)
        join.totals.write(connection)
        hours = Counter(hour_of(time_of(event)) for event in events)
        add_activity(connection, ((hour, count, 0) for hour, count in hours.items()))
    return is_behind


def _settled_after(log: EventLog, position: int, now: float) -> tuple[int, list[Record]]:
    """Up to a batch, and the last one's position. Reads grow, since most of the log's tail may be too new."""
    records: list[Record] = []
    while size := min(max(len(records) // 2, _FIRST_READ), _BATCH - len(records)):
        batch = log.read(position, size)
        records += (settled := list(takewhile(lambda record: _is_settled(record, now), batch.records)))
        position = batch.positions[len(settled) - 1] if settled else position
        if len(settled) < size:
            break
    return position, records


def _is_settled(record: Record, now: float) -> bool:
    # One received far ahead means that the clock was set back, which must not hold the rest up.
    # One a little ahead has only just come, while a command that began at `now` was still catching up.
    return type(record) is not Event or not -HOUR < now - record.received < SETTLE_SECONDS


def _family_of(connection: Connection, user: int) -> list[int]:
    return [id for (id,) in connection.execute(_FAMILY, (user,))]


def _lists_between(connection: Connection, user: int, since: float, until: float) -> tuple[list[Any], bytes]:
    """Newest first, and the items of them all."""
    query = f"{_LIST} WHERE user = ? AND time BETWEEN ? AND ? ORDER BY time DESC LIMIT {LISTS_SEARCHED}"
    rows = list(paced(connection.execute(query, (user, since, until))))
    return rows, b"".join([row[-1] for row in rows])


class _Join:
    def __init__(self, connection: Connection, window: float, tests: Collection[int]) -> None:
        self._run, self._window, self._tests = connection.execute, window, tests
        self.totals = Totals()
        # A basket's events ask the same. Each query takes the GIL from the requests, once for every row.
        self._family = lru_cache(8)(partial(_family_of, connection))
        self._lists = lru_cache(8)(partial(_lists_between, connection))
        # Those of the lists that were credited since their rows were read.
        self._marks: dict[int, int] = {}

    def merge(self, guest: int, account: int) -> None:
        self._run("INSERT INTO guests VALUES (?1, ?2) ON CONFLICT (guest) DO UPDATE SET account = ?2", (guest, account))
        self._run("UPDATE members SET person = ? WHERE user = ?", (account, guest))

    def add(self, action: Action) -> None:
        if not (action.marks or action.units or self._tests):
            return
        family = self._family(action.user)
        amount = action.units * (action.price or 0)
        # A refund is dated at its sale. So it is no visit, and that of a sale before the test takes nothing off.
        if (time := action.sold if action.units < 0 else action.time) is not None:
            for test in self._tests:
                self._run(_NOTE_ACTIVITY, (test, family[0], time, action.units > 0, amount))
        if action.units < 0:
            self._refund(action, family)
        elif action.marks and (shown := self._named(action, family) or self._latest(action, family)):
            self._credit(action, shown, amount)

    def _named(self, action: Action, family: list[int]) -> _Shown | None:
        """A link that is passed on carries its id to someone who was never served that list."""
        if action.recommendation:
            for number, time, series, test, user, marks, items in self._run(
                f"{_LIST} WHERE id = ?", (action.recommendation,)
            ):
                if (user is None or user in family) and (item := _among(action, items)) is not None:
                    return _Shown(number, time, series, test, user, marks, item)
        return None

    def _latest(self, action: Action, family: list[int]) -> _Shown | None:
        found = None
        for id in family:
            rows, every_item = self._lists(id, found.time if found else action.time - self._window, action.time)
            # Most items were on no list, which one search of the bytes shows.
            if not any(array("q", [item]).tobytes() in every_item for item in action.items):
                continue
            for number, time, series, test, user, marks, items in rows:
                if (item := _among(action, items)) is not None:
                    found = _Shown(number, time, series, test, user, marks, item)
                    break
        return found

    def _credit(self, action: Action, shown: _Shown, amount: float) -> None:
        """A list is clicked once, and an item on it liked once, however many events say so."""
        marks = self._marks.get(shown.list, shown.marks)
        if new := action.marks & ~marks & (CLICKED | BOUGHT):
            self._marks[shown.list] = marks | new
            self._run("UPDATE lists SET marks = marks | ? WHERE number = ?", (new, shown.list))
        liked_before = f"SELECT 1 FROM credits WHERE list = ? AND item = ? AND marks & {LIKED} <> 0 LIMIT 1"
        if action.marks & LIKED and not self._run(liked_before, (shown.list, shown.item)).fetchall():
            new |= LIKED
        self._run(
            "INSERT INTO credits VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (list, item, user) DO UPDATE SET "
            "marks = credits.marks | excluded.marks, units = credits.units + excluded.units, "
            "paid = credits.paid + excluded.paid",
            (shown.list, shown.item, action.user, action.marks, action.units, amount),
        )
        total, clicked, liked = self.totals.of(shown.time, shown.series), bool(new & CLICKED), bool(new & LIKED)
        total["clicked"] += clicked
        total["liked"] += liked
        total["converted"] += bool(new & BOUGHT)
        total["unpriced"] += action.units > 0 and action.price is None
        total["sales"] += amount
        if shown.test and (clicked or liked):
            statement = "UPDATE members SET clicked = clicked + ?, liked = liked + ? WHERE user = ? AND test = ?"
            self._run(statement, (clicked, liked, shown.user, shown.test))

    def _refund(self, action: Action, family: list[int]) -> None:
        """It comes off the lists that were credited with the sale, latest first, and never exceeds it."""
        query = (
            "SELECT time, series, list, item, credits.user, units, paid FROM credits JOIN lists ON list = number "
            "WHERE credits.user = ? AND units > 0 AND time <= ?"
        )
        sales = [row for id in family for row in self._run(query, (id, action.time)) if row[3] in action.items]
        left = -action.units
        for time, series, *key, units, paid in sorted(sales, reverse=True):
            returned = min(left, units)
            amount = paid * returned / units
            if action.stated_price:
                amount = min(paid, returned * (action.price or 0))
            self._run(
                "UPDATE credits SET units = units - ?, paid = paid - ? WHERE list = ? AND item = ? AND user = ?",
                (returned, amount, *key),
            )
            self.totals.of(time, series)["refunds"] += amount
            if not (left := left - returned):
                return


def _among(action: Action, items: bytes) -> int | None:
    return min(action.items.intersection(memoryview(items).cast("q")), default=None)
