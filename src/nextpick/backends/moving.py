"""Copies a log or a state store to another back end, and reads both again to compare them.

Either copy can be run again after a failure at any point.
"""

from collections import Counter
from itertools import islice, takewhile
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import xxhash
from sqlalchemy import inspect, literal, select, table

from nextpick.control.database import ControlDatabase
from nextpick.core.errors import Conflict
from nextpick.core.progress import Progress
from nextpick.core.records import Event
from nextpick.storage.log import EventLog, scan
from nextpick.storage.state import StateStore, Write

if TYPE_CHECKING:
    from nextpick.backends.postgres.log import PostgresLog

_KEYS_AT_ONCE = 200


class Tally(NamedTuple):
    counts: Counter[str]
    digest: int


def copy_log(source: EventLog, target: "PostgresLog", progress: Progress) -> Counter[str]:
    """Positions are kept, since profiles, checkpoints and models hold them."""
    if (copied := target.last_position()) and _log_tally(source, copied) != _log_tally(target, copied):
        raise Conflict("The database already holds another log for this project. Use an empty database.")
    last = source.last_position()
    for batch in scan(source, copied):
        target.restore(batch)
        progress("Copying the log", batch.positions[-1], last)
    progress("Comparing the logs", 0, None)
    return _verified("log", _log_tally(source, last), _log_tally(target, last))


def copy_state(source: StateStore, target: StateStore, last_key: str, progress: Progress) -> Counter[str]:
    """Whatever the target held goes. `last_key` says that the rest is there, so it is written after them."""
    target.delete([last_key])
    stale = (key for key, _ in target.scan(""))
    while keys := list(islice(stale, _KEYS_AT_ONCE)):
        target.delete(keys)
    entries, done = ((key, stored) for key, stored in source.scan("") if key != last_key), 0
    while some := list(islice(entries, _KEYS_AT_ONCE)):
        target.put([Write(key, 0, *stored) for key, stored in some])
        progress("Copying state", done := done + len(some), None)
    if last := source.get([last_key])[0]:
        target.put([Write(last_key, 0, *last)])
    return _verified("state", _state_tally(source), _state_tally(target))


def has_control_data(database: ControlDatabase) -> bool:
    with database.transaction(writing=False) as connection:
        names = set(inspect(connection).get_table_names()) - {"format", "formats", "revision"}
        return any(connection.scalar(select(literal(1)).select_from(table(name)).limit(1)) for name in names)


def _verified(what: str, sent: Tally, arrived: Tally) -> Counter[str]:
    if sent != arrived:
        raise Conflict(
            f"The {what} did not arrive as it was sent: {arrived.counts.total():,} of {sent.counts.total():,}. "
            "The original is unchanged. Stop whatever else is writing to either, and run this again."
        )
    return sent.counts


def _log_tally(log: EventLog, upto: int) -> Tally:
    counts, digest = Counter[str](), xxhash.xxh3_64()
    for batch in takewhile(lambda batch: batch.positions[0] <= upto, scan(log)):
        for entry in takewhile(lambda entry: entry[0] <= upto, zip(batch.positions, batch.records, strict=True)):
            counts["events" if isinstance(entry[1], Event) else "other records"] += 1
            digest.update(msgspec.json.encode(entry))
    return Tally(counts, digest.intdigest())


def _state_tally(store: StateStore) -> Tally:
    counts, digest = Counter[str](), xxhash.xxh3_64()
    for entry in store.scan(""):
        counts["state records"] += 1
        digest.update(msgspec.msgpack.encode(entry))
    return Tally(counts, digest.intdigest())
