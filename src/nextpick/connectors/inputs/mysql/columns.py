"""What a column's SQL type means for a field, and its values as JSON has them."""

import datetime
import struct
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from nextpick.core.fields import FieldType

_INTEGERS = ("tinyint", "smallint", "mediumint", "int", "bigint")
_TEXTS = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "time", "uuid")
_DATES = ("date", "datetime", "timestamp")
_FIELD_TYPES: dict[str, FieldType] = {
    **dict.fromkeys(_TEXTS, "text"),
    **dict.fromkeys(_DATES, "date"),
    **dict.fromkeys(("decimal", "float", "double", "year", "bit", *_INTEGERS[:-1]), "number"),
    "set": "list",
    "point": "point",
}
ID_TYPES = (*_INTEGERS, "char", "varchar", "binary", "varbinary", "uuid")


class Column(NamedTuple):
    """`kind` is the type's bare name, such as varchar. `width` counts the bytes of a BINARY, or the bits of a BIT."""

    name: str
    kind: str
    width: int = 0
    is_primary: bool = False

    @property
    def field_type(self) -> FieldType | None:
        """None leaves it to the values: a BIGINT may be too long for a number, and JSON may hold anything."""
        return "boolean" if (self.kind, self.width) == ("bit", 1) else _FIELD_TYPES.get(self.kind)

    def value(self, stored: Any) -> Any:
        """From what the driver gives, in a session whose time zone is UTC."""
        match self.kind, stored:
            case _, None:
                return None
            case "bit", bytes():
                return int.from_bytes(stored) != 0 if self.width == 1 else int.from_bytes(stored)
            case "set", str():
                return stored.split(",") if stored else []
            case "json", str() | bytes():
                with suppress(msgspec.DecodeError, RecursionError):
                    return msgspec.json.decode(stored)
            case "point", bytes():
                # After the reference system, the byte order and the kind of shape.
                lon, lat = struct.unpack_from("<dd", stored, 9)
                return {"lat": lat, "lon": lon}
            case "year", 0:
                return None
            case kind, str() if kind in _DATES:
                # The driver leaves as text what is in no calendar, such as 0000-00-00.
                return None
            case "timestamp", datetime.datetime():
                return f"{stored.isoformat()}Z"
            case _, datetime.date():
                return stored.isoformat()
            case _, datetime.timedelta():
                minutes, seconds = divmod(int(abs(stored).total_seconds()), 60)
                return f"{'-' * (stored.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
            case _, Decimal():
                return int(stored) if stored == int(stored) else float(stored)
        return stored.hex() if isinstance(stored, bytes) else stored

    def key(self, logged: Any) -> Any:
        """An id from the binlog, as a query would give it. The binlog drops the zeros that end fixed-width bytes."""
        if self.kind in ("binary", "uuid") and isinstance(logged, bytes):
            return str(UUID(bytes=logged.ljust(16, b"\0"))) if self.kind == "uuid" else logged.ljust(self.width, b"\0")
        return logged
