"""Takes out of the archive what the log no longer holds.

A finished erasure names nobody: it gives only a slot, which many users share. So the archive says who is in that slot,
and the log says which of their records still stand. No list of erased people is kept anywhere.
"""

from collections.abc import Collection, Iterator, Mapping

import polars as pl

from nextpick.core.records import Batch, Deletion, Event, Merge, Purged, Record, Retraction
from nextpick.core.times import HOUR
from nextpick.storage.log import EventLog
from nextpick.warehouse.archive import REPEATS_WITHIN, Archive
from nextpick.warehouse.tables import TABLES, Rows, Table, rows_of, slot_of

_USERS_AT_ONCE, _SLOTS_AT_ONCE = 500, 2000
# How far apart the clocks of a fleet may be.
_SKEW = HOUR


def doubts_in(log: EventLog, batch: Batch, now: float) -> dict[int, float]:
    """The slots that these records take something from, each with the time up to which the topic is not believed."""
    doubts: dict[int, float] = {}

    def doubt(slot: int, until: float) -> None:
        doubts[slot] = max(until, doubts.get(slot, until))

    for record in batch.records:
        if type(record) is Purged:
            doubt(record.session, max(now, record.time) + _SKEW)
        elif type(record) is Deletion and record.subject == "user":
            doubt(slot_of(record.id), max(now, record.time) + _SKEW)
        elif type(record) is Retraction:
            # An account can take back its guests' events. One that is sent again stays taken back.
            for position in record.positions:
                for event in log.read(position - 1, 1).records:
                    if type(event) is Event:
                        doubt(slot_of(event.user), now + REPEATS_WITHIN)
    return doubts


def without_retracted(batch: Batch, others: Collection[Record] = ()) -> list[Record]:
    retractions = (record for record in (*batch.records, *others) if type(record) is Retraction)
    gone = {position for retraction in retractions for position in retraction.positions}
    return [record for position, record in zip(batch.positions, batch.records, strict=True) if position not in gone]


def standing_rows(log: EventLog, users: Collection[str], *, people: bool) -> Iterator[Rows]:
    """What the log holds of these users now, a few users at a time."""
    listed = list(users)
    for start in range(0, len(listed), _USERS_AT_ONCE):
        some = listed[start : start + _USERS_AT_ONCE]
        own = log.concerning(0, some, some)
        accounts = {record.user for record in own.records if type(record) is Merge}.difference(some)
        of_accounts = log.concerning(0, accounts, ()).records if accounts else []
        yield rows_of(without_retracted(own, of_accounts), people=people)


def restore(archive: Archive, log: EventLog, keys: Mapping[Table, pl.DataFrame], now: float, *, people: bool) -> None:
    """Adds the log's own copy of each `key` of an `owner`, where it has one."""
    owners = {owner for frame in keys.values() for owner in frame["owner"]}
    for standing in standing_rows(log, owners, people=people):
        wanted = {
            table: rows.join(keys[table], left_on=table.key, right_on="key", how="semi")
            for table, rows in standing.items()
            if table in keys
        }
        if found := {table: rows for table, rows in wanted.items() if len(rows)}:
            archive.add(found, now)


def sweep(archive: Archive, log: EventLog, doubts: Mapping[int, float], now: float, *, people: bool) -> int:
    """Returns how many rows went."""
    slots, removed = list(doubts), 0
    for start in range(0, len(slots), _SLOTS_AT_ONCE):
        some = slots[start : start + _SLOTS_AT_ONCE]
        parts = {table: found for table in TABLES if (found := archive.parts(table))}
        suspects = {table: archive.engine.rows_in_slots(table, found, some) for table, found in parts.items()}
        doomed = _not_standing(log, suspects, people)
        known = archive.state.doubts
        with archive.changing(doubts=known | {slot: max(doubts[slot], known.get(slot, 0)) for slot in some}) as change:
            for table, rows in doomed.items():
                files = set(rows["file"])
                holding = [part for part in parts[table] if part.name in files]
                archive.engine.rewrite(table, holding, rows.select("key"), change.draft(table))
                change.replaced += holding
                removed += len(rows)
        if archive.state.mixed:
            # Of an event that was sent twice, the topic may have given one copy and the log kept the other.
            restore(archive, log, doomed, now, people=people)
    return removed


def _not_standing(log: EventLog, suspects: Rows, people: bool) -> Rows:
    """The arrival is compared too, since one who is erased and comes back may use an event's id again."""
    left = dict(suspects)
    for standing in standing_rows(log, {owner for rows in left.values() for owner in rows["owner"]}, people=people):
        for table in standing.keys() & left.keys():
            kept = standing[table].select(key=table.key, owner=table.owner, arrival=table.arrival)
            left[table] = left[table].join(kept, kept.columns, "anti")
    return {table: rows for table, rows in left.items() if len(rows)}
