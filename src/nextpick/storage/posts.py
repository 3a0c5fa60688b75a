"""The post store: a copy of the catalog's posts, in order of source and time. The log can always refill it."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

# The time of a post that has none, which puts it last.
UNDATED = -(2**63)


class Place(NamedTuple):
    """Where a post stands in its source. `time` is Unix milliseconds."""

    time: int
    id: str

    def order(self) -> tuple[int, str]:
        return -self.time, self.id


class Post(NamedTuple):
    """Every post has the same `fields`, with empty text for those that it lacks."""

    source: str
    place: Place
    fields: dict[str, str]


class PostStore(Protocol):
    """Safe to use from several threads, with one writer at a time. Failures of storage raise `Unavailable`."""

    def position(self) -> int:
        """It holds every change that the log has up to here."""

    def move(self, expected: int, position: int) -> bool:
        """Sets the position, if it is now the one expected."""

    def write(self, posts: Mapping[str, Post | None]) -> None:
        """Replaces the post of each id, or with None removes it. Repeating a call that failed finishes it."""

    def newest(self, source: str, count: int, after: Place | None = None) -> list[Post]:
        """In the order of their places."""

    def destroy(self) -> None:
        """Removes everything, the position too. It can be written to again."""

    def close(self) -> None: ...
