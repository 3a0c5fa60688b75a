"""Reads for people who look through the log. They are bounded as SQLite's are."""

import msgspec

from nextpick.backends.postgres.connections import PATIENT
from nextpick.backends.postgres.escaping import escaped, unescaped
from nextpick.backends.postgres.log_rows import READ_COLUMNS, batch_of
from nextpick.backends.postgres.schema import Schema
from nextpick.backends.sql import log_browsing as embedded
from nextpick.backends.sql.database import id_hash
from nextpick.core.records import Event, Retraction
from nextpick.storage.log import EventPage, EventQuery, UserPage, UserSeen

_RETRACTIONS = "SELECT body FROM {schema}.log WHERE about = ANY(%s::bigint[]) AND kind = 'retraction'"
_USERS = """
    SELECT position, "user" FROM {schema}.log WHERE position < %s AND position >= %s AND "user" IS NOT NULL AND (
        "user" ILIKE %s AND position = (SELECT max(position) FROM {schema}.log AS own WHERE own.owner = log.owner)
        OR %s AND kind = 'edit' AND body ILIKE %s
    ) ORDER BY position DESC LIMIT %s"""
_COUNTS = "SELECT owner, count(*) FROM {schema}.log WHERE owner = ANY(%s::bigint[]) GROUP BY owner"
_TALLY = """
    SELECT type, trunc(least(time, received) / 60)::bigint * 60 AS minute, count(*) FROM {schema}.log
    WHERE position > %s AND position <= %s AND kind = 'event' GROUP BY type, minute ORDER BY type, minute"""


def events_before(schema: Schema, before: int, limit: int, wanted: EventQuery) -> EventPage:
    floor = 0 if wanted.user else max(before - embedded.SCANNED, 0)
    equal = {"owner": id_hash(wanted.user), "user": wanted.user, "item": wanted.item, "type": wanted.type}
    equal = {column: escaped(value) for column, value in equal.items() if value is not None}
    conditions = " AND ".join(["position < %s AND position >= %s AND kind = 'event'", *(f'"{c}" = %s' for c in equal)])
    query = f"SELECT {READ_COLUMNS} FROM {{schema}}.log WHERE {conditions} ORDER BY position DESC LIMIT %s"
    found = batch_of(schema.query(query, (before, floor, *equal.values(), limit + 1), PATIENT))
    events = [(at, event) for at, event in zip(found.positions, found.records, strict=True) if isinstance(event, Event)]
    retractions = schema.query(_RETRACTIONS, [[id_hash(event.item) for _, event in events]], PATIENT)
    retracted = {at for (body,) in retractions for at in msgspec.json.decode(body, type=Retraction).positions}
    return EventPage(
        [entry for entry in events[:limit] if entry[0] not in retracted], _older(found.positions, limit, floor)
    )


def users_before(schema: Schema, before: int, limit: int, text: str) -> UserPage:
    floor = max(before - embedded.SCANNED, 0)
    pattern = "".join(["%", *(f"\\{letter}" if letter in "\\%_" else letter for letter in escaped(text)), "%"])
    rows = schema.query(_USERS, (before, floor, pattern, bool(text), pattern, limit + 1), PATIENT)
    owners = {user: id_hash(user) for user in (unescaped(stored) for _, stored in rows[:limit])}
    counts = dict(schema.query(_COUNTS, [list(owners.values())], PATIENT))
    seen = [UserSeen(user, counts.get(owner, 0)) for user, owner in owners.items()]
    return UserPage(seen, _older([position for position, _ in rows], limit, floor))


def events_by_minute(schema: Schema, after: int, upto: int) -> list[tuple[str, int, int]]:
    return [(unescaped(type), minute, count) for type, minute, count in schema.query(_TALLY, (after, upto), PATIENT)]


def _older(positions: list[int], limit: int, floor: int) -> int | None:
    return positions[limit - 1] if len(positions) > limit else floor if floor > 1 else None
