"""What the ledger holds about one user: exported, and erased. The hourly totals name nobody, and stay."""

from collections.abc import Callable, Mapping
from typing import Any

from nextpick.core.times import format_time
from nextpick.experiments.ledger import BOUGHT, CLICKED, LIKED, Ledger, hashed

_MARKS = {"clicked": CLICKED, "liked": LIKED, "bought": BOUGHT}
_LISTS = """
    SELECT lists.number, id, time, scenario, version, model, via, experiment, variant, items
    FROM lists JOIN series ON series = series.number
    WHERE lists.number IN (SELECT number FROM lists WHERE user = ?1 UNION SELECT list FROM credits WHERE user = ?1)
    ORDER BY time, lists.number"""
_MEMBER_COLUMNS = ("lists", "items", "clicked", "liked", "purchases", "revenue")
_MEMBERS = f"""
    SELECT DISTINCT test, experiment, variant, entered, seen, {", ".join(_MEMBER_COLUMNS)}
    FROM members JOIN series USING (test, arm) WHERE user = ? ORDER BY test"""


def lists_of(ledger: Ledger, user: str, item_ids: Callable[[], Mapping[int, str]]) -> list[dict[str, Any]]:
    """Those served to the user, and those that they acted on. `item_ids` gives the id for each hash."""
    if not (rows := ledger.query(_LISTS, (hashed(user),))):
        return []
    ids, found = item_ids(), {}
    for number, id, time, scenario, version, model, via, experiment, variant, items in rows:
        made = {"scenario": scenario, "version": version, "model": model or None, "via": via}
        tested = {"experiment": experiment, "variant": variant} if experiment else {}
        shown = [ids.get(item) for item in memoryview(items).cast("q")]
        found[number] = {"id": id, "user": user, "time": format_time(time), **made, **tested, "items": shown}
    credits = "SELECT list, item, marks FROM credits WHERE user = ? ORDER BY list, item"
    for number, item, marks in ledger.query(credits, (hashed(user),)):
        for name, mark in _MARKS.items():
            if marks & mark and number in found:
                found[number].setdefault(name, []).append(ids.get(item))
    return list(found.values())


def memberships_of(ledger: Ledger, user: str) -> list[dict[str, Any]]:
    return [
        {"user": user, "experiment": name, "variant": variant, "entered": format_time(first), "seen": format_time(last)}
        | dict(zip(_MEMBER_COLUMNS, counts, strict=True))
        for _, name, variant, first, last, *counts in ledger.query(_MEMBERS, (hashed(user),))
    ]


def forget(ledger: Ledger, user: str) -> None:
    with ledger.transaction() as connection:
        for statement in (
            "DELETE FROM credits WHERE user = ?1",
            "DELETE FROM credits WHERE list IN (SELECT number FROM lists WHERE user = ?1)",
            "DELETE FROM lists WHERE user = ?1",
            "DELETE FROM members WHERE user = ?1",
            "DELETE FROM guests WHERE guest = ?1",
            "DELETE FROM guests WHERE account = ?1",
        ):
            connection.execute(statement, (hashed(user),))
    ledger.purge()
