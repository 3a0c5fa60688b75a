"""Feedback as events, and back.

Gorse keeps one row for each type, user and item, and changes it. Our log only appends, so each write is an event, and
the row is the sum of its events. What only Gorse's clients care about travels in the event's id, which nothing below
reads, and which an export keeps:

    gorse1:TOKEN:FLAGS:VALUE:TYPE

The flag `r` says that the event replaces those before it, and `j` that its text is JSON and not a bare comment.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Any, NamedTuple, TypeAlias

import msgspec
from xxhash import xxh3_128_hexdigest

from nextpick.connectors.gorse.feedback_types import event_type_for
from nextpick.connectors.gorse.labels import check_depth
from nextpick.connectors.gorse.times import read_time, written_time
from nextpick.connectors.gorse.wire import Feedback
from nextpick.core import limits
from nextpick.core.errors import TooLarge
from nextpick.core.intake import id_text
from nextpick.core.records import Event, Record, Retraction
from nextpick.core.times import MINUTE

# The type, the user and the item.
Key: TypeAlias = tuple[str, str, str]

# Two clocks may differ by this much before a time counts as meant for the future.
CLOCK_ERROR = MINUTE

_ID = re.compile(r"gorse1:[0-9a-f]+:([rj]*):(-?[0-9]+(?:\.[0-9]+)?(?:e[+-][0-9]+)?):(.+)", re.DOTALL)


class _Remarks(msgspec.Struct, omit_defaults=True):
    comment: str = ""
    labels: Any = None
    updated: float | None = None


class _Written(NamedTuple):
    name: str
    value: float
    flags: str


@dataclass(slots=True)
class Row:
    """One feedback as Gorse would hold it. `events` are all that stand behind it, by position."""

    value: float = 0.0
    first: float = float("inf")
    last: float = float("-inf")
    remarks: _Remarks = field(default_factory=_Remarks)
    events: dict[int, Event] = field(default_factory=dict)

    def add(self, position: int, event: Event) -> None:
        _, value, flags = _written(event)
        self.remarks = _remarks(event.text, flags)
        if "r" in flags:
            self.value, self.first, self.last = 0.0, event.time, event.time
        self.value += value
        self.first, self.last = min(self.first, event.time), max(self.last, self.remarks.updated or event.time)
        self.events[position] = event

    def says_the_same_as(self, event: Event) -> bool:
        other = Row()
        other.add(0, event)
        same_type = all(earlier.type == event.type for earlier in self.events.values())
        return same_type and (self.value, self.first, self.remarks) == (other.value, other.first, other.remarks)

    def is_due(self, now: float) -> bool:
        return any(is_due(event, now) for event in self.events.values())

    def shown(self, key: Key) -> dict[str, Any]:
        labels = {} if self.remarks.labels is None else {"Labels": self.remarks.labels}
        return {
            **dict(zip(("FeedbackType", "UserId", "ItemId"), key, strict=True)),
            "Value": int(self.value) if self.value.is_integer() else self.value,
            "Timestamp": written_time(self.first),
            "Updated": written_time(self.last),
            "Comment": self.remarks.comment,
            **labels,
        }


def as_event(
    sent: Feedback, declared: Mapping[str, str], now: float, token: str | None, *, replaces: bool, zone: tzinfo = UTC
) -> Event:
    """With no `token`, the id comes from the content, so that storing it again changes nothing."""
    name, user, item, value = sent.feedback_type, id_text(sent.user_id), id_text(sent.item_id), sent.value + 0.0
    time, updated = read_time(sent.timestamp, zone), read_time(sent.updated, zone)
    text, flags = sent.comment or None, "r" if replaces else ""
    if sent.labels is not None or updated not in (None, time):
        check_depth(sent.labels)
        remarks = _Remarks(sent.comment, sent.labels, None if updated == time else updated)
        text, flags = msgspec.json.encode(remarks, order="sorted").decode(), f"{flags}j"
        if len(text) > limits.EVENT_TEXT_LENGTH:
            raise TooLarge(f"its comment and labels are over the limit of {limits.EVENT_TEXT_LENGTH:,} characters.")
    if token is None:
        # Ids that rise with time keep writes to the log's index on its last page.
        digest = xxh3_128_hexdigest(msgspec.json.encode((user, item, time, text)))[:20]
        token = f"{max(int(time or 0), 0):08x}{digest}"
    kind = event_type_for(name, value, declared)
    if kind in ("view", "read") and time is not None and time > now + CLOCK_ERROR:
        # Nobody has read it yet. This is how an application says "shown, so stop offering it soon".
        kind = "impression"
    # We would take a view's value for seconds, and in Gorse it is as often a count.
    amount = value if value and kind != "view" else None
    id = event_id(token, flags, value, name)
    return Event(id, kind, user, item, now if time is None else time, now, amount, text=text)


def event_id(token: str, flags: str, value: float, name: str) -> str:
    return f"gorse1:{token}:{flags}:{repr(value).removesuffix('.0')}:{name}"


def is_due(event: Event, now: float) -> bool:
    """Gorse acts on feedback only once its time has come. A write-back's time is from our own clock."""
    return event.time <= now + (0 if event.type == "impression" else CLOCK_ERROR)


def came_as_feedback(event: Event) -> bool:
    return _ID.fullmatch(event.id) is not None


def key_of(event: Event) -> Key:
    return _written(event).name, event.user, event.item


def value_of(event: Event) -> float:
    return _written(event).value


def standing_events(records: Iterable[tuple[int, Record]]) -> dict[int, Event]:
    """Those that were not taken back, by position. Takes records in log order."""
    events: dict[int, Event] = {}
    for position, record in records:
        if type(record) is Event:
            events[position] = record
        elif type(record) is Retraction:
            for retracted in record.positions:
                events.pop(retracted, None)
    return events


def rows_of(events: Mapping[int, Event]) -> dict[Key, Row]:
    rows: dict[Key, Row] = {}
    for position, event in events.items():
        if (row := rows.get(key := key_of(event))) is None:
            row = rows[key] = Row()
        row.add(position, event)
    return rows


def _written(event: Event) -> _Written:
    """An event that came another way shows under its own type."""
    if found := _ID.fullmatch(event.id):
        return _Written(found[3], float(found[2]), found[1])
    return _Written(event.type, event.value or 0.0, "r" if event.type == "rate" else "")


def _remarks(text: str | None, flags: str) -> _Remarks:
    try:
        return msgspec.json.decode(text, type=_Remarks) if text and "j" in flags else _Remarks(text or "")
    except (msgspec.DecodeError, RecursionError):
        # Anyone who sends an event may choose its id.
        return _Remarks(text or "")
