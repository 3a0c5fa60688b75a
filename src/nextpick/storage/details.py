"""The cache of looked-up item details that a fleet shares."""

from typing import NamedTuple, Protocol


class Fetched(NamedTuple):
    """`fields` is JSON, and `time` is in Unix seconds."""

    fields: bytes
    time: float


class DetailCache(Protocol):
    """Safe to use from several threads and processes. It may drop any entry. Failures raise `Unavailable`."""

    def get(self, key: str) -> Fetched | None: ...

    def put(self, key: str, fetched: Fetched) -> None: ...

    def destroy(self) -> None: ...

    def close(self) -> None: ...
