"""Keeps the ledger within its time and its size. Freed pages are used again, so the database stops growing."""

from collections.abc import Collection

from nextpick.core.attribution_settings import AttributionSettings
from nextpick.core.times import parse_duration
from nextpick.experiments.ledger import Ledger, Measured, hour_of

_CHUNK = 2000
_USED_BYTES = (
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


def expire_some(ledger: Ledger, settings: AttributionSettings, ended: Collection[int], now: float) -> bool:
    """Whether there may be more to do. `ended` are the numbers of the tests that are over."""
    _expire_totals(ledger, hour_of(now - parse_duration(settings.keep_totals)))
    return _expire_lists(ledger, settings, now) | _expire_members(ledger, ended)


def used_bytes(ledger: Ledger) -> int:
    return ledger.used_bytes() if isinstance(ledger, Measured) else int(ledger.query(_USED_BYTES)[0][0])


def _expire_lists(ledger: Ledger, settings: AttributionSettings, now: float) -> bool:
    stale = float("inf") if used_bytes(ledger) > settings.max_bytes else now - parse_duration(settings.keep)
    oldest = (
        "SELECT max(number) FROM (SELECT number, stored FROM lists ORDER BY number LIMIT ?) AS old WHERE stored < ?"
    )
    if (last := ledger.query(oldest, (_CHUNK, stale))[0][0]) is None:
        return False
    with ledger.transaction() as connection:
        connection.execute("DELETE FROM credits WHERE list <= ?", (last,))
        connection.execute("DELETE FROM lists WHERE number <= ?", (last,))
    return True


def _expire_members(ledger: Ledger, ended: Collection[int]) -> bool:
    if not ended:
        return False
    tests = f"(VALUES {', '.join(f'({test:d})' for test in ended)}) AS ended"
    query = f"SELECT column1 FROM {tests} WHERE EXISTS (SELECT 1 FROM members WHERE test = column1) LIMIT 1"
    for (test,) in ledger.query(query):
        with ledger.transaction() as connection:
            connection.execute(
                "DELETE FROM members WHERE test = ?1 "
                "AND person IN (SELECT person FROM members WHERE test = ?1 LIMIT ?2)",
                (test, _CHUNK),
            )
        return True
    return False


def _expire_totals(ledger: Ledger, before: int) -> None:
    for table in ("totals", "activity"):
        if ledger.query(f"SELECT 1 FROM {table} WHERE hour < ? LIMIT 1", (before,)):
            with ledger.transaction() as connection:
                connection.execute(f"DELETE FROM {table} WHERE hour < ?", (before,))
