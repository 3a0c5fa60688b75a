"""The state store in HBase: a row for each key, changed by check-and-put on its version."""

from collections.abc import Iterator, Sequence

from nextpick.backends.hbase.table import Change, Table
from nextpick.storage.state import Stored, Write
from nextpick.storage.state_bytes import key_bytes, key_text, packed, unpacked

_VERSION, VALUE = b"version", b"value"


class HBaseStateStore:
    def __init__(self, url: str, project: str) -> None:
        self._table = Table(url, project, "state")

    def get(self, keys: Sequence[str]) -> list[Stored | None]:
        return [unpacked(cells[VALUE]) if cells else None for cells in self._table.get([_row(key) for key in keys])]

    def put(self, writes: Sequence[Write]) -> list[bool]:
        return self._table.change([versioned(_row(write.key), write) for write in writes])

    def delete(self, keys: Sequence[str]) -> None:
        self._table.change([Change(_row(key), None) for key in keys])

    def scrub(self) -> None:
        self._table.compact()

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, Stored]]:
        # No UTF-8 holds the byte 0xff.
        for row, cells in self._table.scan(_row(max(prefix, start)), _row(prefix) + b"\xff"):
            yield key_text(row[1:]), unpacked(cells[VALUE])

    def destroy(self) -> None:
        self._table.drop()

    def close(self) -> None:
        self._table.close()


def versioned(row: bytes, write: Write) -> Change:
    cells = {_VERSION: _digits(write.version), VALUE: packed(write.version, write.value)}
    return Change(row, cells, only_if=(_VERSION, _digits(write.expected)))


def _digits(version: int) -> bytes:
    # To a condition, an empty cell and an absent one are alike.
    return b"%d" % version if version else b""


def _row(key: str) -> bytes:
    # A row's key may not be empty.
    return b"/" + key_bytes(key)
