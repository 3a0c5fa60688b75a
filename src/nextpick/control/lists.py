"""Stored lists: item ids in order, for one user and one scenario, in the state store."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from nextpick.core.errors import NewerFormat
from nextpick.storage.state import StateStore, Write

FORMAT = 1
MOST_ITEMS = 1000
_PREFIX = "list/"
# A server's own writes go in between.
_LISTS_PER_WRITE = 500

Origin: TypeAlias = Literal["batch", "upload"]


class StoredList(Struct, frozen=True):
    user: str
    scenario: str
    items: list[str]
    origin: Origin
    time: str


_decode = msgspec.msgpack.Decoder(StoredList).decode


class StoredLists:
    def __init__(self, store: StateStore) -> None:
        self._store = store

    def get(self, user: str, scenario: str) -> StoredList | None:
        (stored,) = self._store.get([_key(user, scenario)])
        return _decoded(stored.value) if stored else None

    def of(self, user: str) -> Iterator[StoredList]:
        return (_decoded(stored.value) for _, stored in self._store.scan(_key(user, "")))

    def all(self) -> Iterator[StoredList]:
        return (_decoded(stored.value) for _, stored in self._store.scan(_PREFIX))

    def put(self, lists: Iterable[StoredList]) -> int:
        """Returns how many were stored. A computed list never replaces an uploaded one, which cannot be made again."""
        remaining, count = iter(lists), 0
        while due := {_key(each.user, each.scenario): each for each in islice(remaining, _LISTS_PER_WRITE)}:
            while due:
                writes = []
                for (key, new), old in zip(due.items(), self._store.get(list(due)), strict=True):
                    if not (old and new.origin == "batch" and _decoded(old.value).origin == "upload"):
                        version = old.version if old else 0
                        writes.append(Write(key, version, version + 1, bytes([FORMAT]) + msgspec.msgpack.encode(new)))
                made = self._store.put(writes)
                due = {write.key: due[write.key] for write, done in zip(writes, made, strict=True) if not done}
                count += sum(made)
        return count

    def delete(self, user: str, scenario: str) -> None:
        self._store.delete([_key(user, scenario)])

    def delete_unchanged(self, lists: Sequence[StoredList]) -> None:
        """One that was replaced since it was read stays."""
        keys = [_key(each.user, each.scenario) for each in lists]
        found = zip(keys, lists, self._store.get(keys), strict=True)
        self._store.delete([key for key, old, stored in found if stored and _decoded(stored.value) == old])

    def forget(self, user: str) -> None:
        self._store.delete([key for key, _ in self._store.scan(_key(user, ""))])

    def clear(self, scenario: str, origin: Origin | None = None) -> int:
        keys = [
            _key(each.user, scenario)
            for each in self.all()
            if each.scenario == scenario and origin in (None, each.origin)
        ]
        for start in range(0, len(keys), _LISTS_PER_WRITE):
            self._store.delete(keys[start : start + _LISTS_PER_WRITE])
        return len(keys)


def _key(user: str, scenario: str) -> str:
    # The length keeps one user's keys from being a prefix of another's.
    return f"{_PREFIX}{len(user)}/{user}/{scenario}"


def _decoded(value: bytes) -> StoredList:
    if value[0] > FORMAT:
        raise NewerFormat(f"A stored list has format {value[0]}, and this release reads up to {FORMAT}. Upgrade it.")
    return _decode(value[1:])
