"""A record as a Kafka message. Other programs may read the topic, so docs/kafka.md describes this."""

from typing import Any, NamedTuple

import msgspec

from nextpick.backends.postgres.log import Erasure
from nextpick.core.errors import NewerFormat
from nextpick.core.records import Deletion, Edit, Mention, Record

FORMAT = 1
HEADER = "nextpick"
_ERASE, _ERASE_ITEM_TOO = b"erase", b"erase-item"

_decode = msgspec.json.Decoder(Record).decode


class Message(NamedTuple):
    """Record number `place` of the `size` in a list. One that nextpick did not write is a list with no `value`."""

    partition: int
    offset: int
    time: float
    list: str
    place: int
    size: int
    value: bytes | None
    erasing: bytes = b""


def outgoing(record: Record | Erasure, name: str, place: int, size: int) -> dict[str, Any]:
    header = f"{FORMAT} {name} {place} {size}".encode()
    if isinstance(record, Erasure):
        header += b" " + (_ERASE_ITEM_TOO if record.also_item else _ERASE)
        record = Deletion("user", record.user, record.time)
    return {"key": _key_of(record).encode(), "value": msgspec.json.encode(record), "headers": [(HEADER, header)]}


def message_of(fetched: Any) -> Message:
    partition, offset, time = fetched.partition(), fetched.offset(), fetched.timestamp()[1] / 1000
    match (dict(fetched.headers() or ()).get(HEADER) or b"").split():
        case [version, *_] if version.isdigit() and int(version) > FORMAT:
            raise NewerFormat(f"The topic has messages in format {int(version)}. Upgrade nextpick.")
        case [_, name, place, size, *erasing] if place.isdigit() and size.isdigit():
            listed = name.decode("latin-1"), int(place), int(size)
            return Message(partition, offset, time, *listed, fetched.value(), b"".join(erasing))
    return Message(partition, offset, time, "", 0, 1, None)


def record_of(message: Message) -> Record | Erasure | None:
    """None for what is no record, which must not hold up the messages behind it."""
    try:
        record: Record = _decode(message.value or b"")
    except msgspec.DecodeError:
        return None
    if isinstance(record, Deletion) and message.erasing:
        return Erasure(record.id, record.time, message.erasing == _ERASE_ITEM_TOO)
    return record


def _key_of(record: Record) -> str:
    if isinstance(record, Edit | Deletion):
        return record.id
    return record.item if isinstance(record, Mention) else getattr(record, "user", "")
