"""Notices when a remote state store has lost what was written to it.

A worker forgets the changes that it has written. If Redis then restarts empty, or fails over to a replica that was
behind, profiles would seem empty, blocks and all, and the next checkpoint would make that permanent.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import local
from typing import Protocol

from nextpick.core.errors import Unavailable
from nextpick.storage.flushing import FLUSHED
from nextpick.storage.state import StateStore, Stored, Write

# Holds a random value, which a store that was emptied does not get back.
IDENTITY = "identity"


class StoreDown(Unavailable):
    """The state store cannot be read. The log may still be."""


class StandIn(Protocol):
    def __call__(self, keys: Sequence[str]) -> list[Stored | None]: ...


class WatchedStore:
    """Once it has seen a loss it refuses everything, so that no state from before is written back."""

    def __init__(self, store: StateStore) -> None:
        self._store, self._thread = store, local()
        self._identity: Stored | None = None
        self._flushed = 0
        self.is_lost = False

    def get(self, keys: Sequence[str]) -> list[Stored | None]:
        if stand_in := getattr(self._thread, "stand_in", None):
            found: list[Stored | None] = stand_in(keys)
            return found
        # Taken first, since another thread may learn of a later value while this one waits.
        known = self._flushed
        try:
            while self._identity is None:
                if (held := self._store.get([IDENTITY])[0]) is None:
                    self._store.put([Write(IDENTITY, 0, 1, secrets.token_bytes(8))])
                self._identity = held
            *found, identity, flushed = self._store.get([*keys, IDENTITY, FLUSHED])
        except Unavailable as error:
            raise StoreDown(str(error)) from error
        version = flushed.version if flushed else 0
        self.is_lost = self.is_lost or identity != self._identity or version < known
        if self.is_lost:
            raise Unavailable("The state store has lost data, and is being filled again from the log. Try again soon.")
        self._flushed = max(self._flushed, version)
        return found

    def put(self, writes: Sequence[Write]) -> list[bool]:
        made = self._store.put(writes)
        for write, is_made in zip(writes, made, strict=True):
            if is_made and write.key == FLUSHED:
                self._flushed = max(self._flushed, write.version)
        return made

    def delete(self, keys: Sequence[str]) -> None:
        self._store.delete(keys)

    def scrub(self) -> None:
        self._store.scrub()

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, Stored]]:
        self.get([])
        yield from self._store.scan(prefix, start)
        self.get([])

    def close(self) -> None:
        self._store.close()

    @contextmanager
    def replaced_by(self, stand_in: StandIn) -> Iterator[None]:
        """For this thread's reads."""
        self._thread.stand_in = stand_in
        try:
            yield
        finally:
            self._thread.stand_in = None
