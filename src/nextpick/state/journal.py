"""Records in the shared state store, with the changes since the last checkpoint held in memory.

A stored record's version is the log position that it has applied. Any worker may therefore write any record, any
number of times, and each change takes effect once.
"""

from collections.abc import Iterator, Sequence
from typing import Generic, Protocol, TypeAlias, TypeVar

from nextpick.storage.state import StateStore, Stored, Write

_Value = TypeVar("_Value")
_Change = TypeVar("_Change")
Pending: TypeAlias = dict[str, list[tuple[int, _Change]]]

_KEYS_PER_WRITE = 500


class Codec(Protocol[_Value, _Change]):
    def fold(self, stored: bytes, applied: int, changes: list[_Change]) -> _Value:
        """The record after the changes. `stored` is empty for an absent record, and has applied a position."""

    def encode(self, value: _Value) -> bytes: ...


class Journal(Generic[_Value, _Change]):
    def __init__(self, store: StateStore, prefix: str, codec: Codec[_Value, _Change]) -> None:
        self._store, self._prefix, self._codec = store, prefix, codec
        self._pending: Pending[_Change] = {}
        self._forgotten = 0

    def note(self, key: str, position: int, change: _Change) -> None:
        self._pending.setdefault(key, []).append((position, change))

    def get(self, key: str) -> _Value:
        return self._fold(self._store.get([self._prefix + key])[0], self._pending.get(key, []))

    def get_many(self, keys: Sequence[str]) -> list[_Value]:
        found = self._store.get([self._prefix + key for key in keys])
        return [self._fold(stored, self._pending.get(key, [])) for key, stored in zip(keys, found, strict=True)]

    def pending(self) -> Pending[_Change]:
        """A copy, which `write` and `scan` can use while more changes arrive."""
        return {key: changes.copy() for key, changes in self._pending.items()}

    def scan(self, pending: Pending[_Change]) -> Iterator[tuple[str, _Value]]:
        for name, stored in self._store.scan(self._prefix):
            key = name.removeprefix(self._prefix)
            yield key, self._fold(stored, pending.pop(key, []))
        for key, changes in pending.items():
            yield key, self._fold(None, changes)

    def write(self, pending: Pending[_Change]) -> None:
        keys = list(pending)
        for start in range(0, len(keys), _KEYS_PER_WRITE):
            due = keys[start : start + _KEYS_PER_WRITE]
            while due:
                due = self._write_once(due, pending)

    def flush(self, position: int) -> None:
        self.write(self._pending)
        self.forget(position)

    def forget(self, position: int) -> None:
        """Drop the changes up to a position, once the store is known to hold them."""
        if position <= self._forgotten:
            return
        self._forgotten = position
        self._pending = {
            key: [entry for entry in changes if entry[0] > position]
            for key, changes in self._pending.items()
            if changes[-1][0] > position
        }

    def _write_once(self, keys: list[str], pending: Pending[_Change]) -> list[str]:
        """Returns the keys that another worker wrote in the meantime."""
        writes = {}
        for key, stored in zip(keys, self._store.get([self._prefix + key for key in keys]), strict=True):
            version, position = stored.version if stored else 0, pending[key][-1][0]
            if position > version:
                value = self._codec.encode(self._fold(stored, pending[key]))
                writes[key] = Write(self._prefix + key, version, position, value)
        made = self._store.put(list(writes.values())) if writes else []
        return [key for key, done in zip(writes, made, strict=True) if not done]

    def _fold(self, stored: Stored | None, changes: list[tuple[int, _Change]]) -> _Value:
        applied, value = stored or (0, b"")
        due = [change for position, change in changes if position > applied] if changes else []
        return self._codec.fold(value, applied, due)
