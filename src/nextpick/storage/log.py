"""The event log: the one source of truth for a project."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from nextpick.core.records import Batch, Event, Merge, Record


class Census(Struct, frozen=True):
    events: int
    users: int


class EventQuery(NamedTuple):
    user: str | None = None
    item: str | None = None
    type: str | None = None


class EventPage(NamedTuple):
    """Events with their positions, the last stored first. `older` is the `before` of the next page, if any."""

    events: list[tuple[int, Event]]
    older: int | None


class UserSeen(NamedTuple):
    user: str
    records: int


class UserPage(NamedTuple):
    users: list[UserSeen]
    older: int | None


class EventLog(Protocol):
    """Safe to use from several threads and processes at once. Failures of storage raise `Unavailable`."""

    def append(self, records: Sequence[Record]) -> int:
        """Store all the records or none, durably, and return how many were new.

        An event whose id is already stored is left out.
        """

    def merge(self, merge: Merge) -> Merge | None:
        """Append it, unless its guest is in a merge already or its user is a guest. Returns the one in the way."""

    def read(self, after: int, limit: int) -> Batch:
        """The first records past a position. Every request calls this, so finding nothing must be cheap."""

    def last_position(self) -> int: ...

    def records_of(self, user: str) -> Batch:
        """A user's events, edits and merges, and those of the guests merged into them."""

    def events_with(self, item: str) -> Batch:
        """An item's events, and at least its retractions. The cost may grow with the whole log."""

    def concerning(self, after: int, users: Collection[str], subjects: Collection[str]) -> Batch:
        """At least those records past a position that are the users' own, or that change or delete the subjects.

        The cost must not grow with the number of other records there.
        """

    def erase(self, user: str, time: float, *, also_item: bool) -> None:
        """In one step, turn the user's events into mentions, drop their other records, and append their deletion.

        The same happens to their guests. If they are a merged guest, an `Unmerge` is appended for the account.
        `also_item` is for projects where each user is an item: their edits then become mentions too.
        """

    def erasures(self) -> Batch:
        """The deletions of users that are not yet finished. Each worker asks every second."""

    def finish_erasures(self, replacements: Mapping[int, Record]) -> None:
        """Put records in the place of the unfinished deletions at these positions."""

    def last_erasure(self, before: float) -> int:
        """The position of the latest finished erasure that was asked for by this time, or 0."""

    def expire(self, dropped: Sequence[int], mentioned: Sequence[int]) -> None:
        """In one step, drop some records and turn some events into mentions. They are close, and the last stays."""

    def events_before(self, before: int, limit: int, wanted: EventQuery) -> EventPage:
        """Without those taken back. The search is bounded, so a page may be short and still have an `older`."""

    def users_before(self, before: int, limit: int, text: str) -> UserPage:
        """The users whose id or edits hold the text, the last heard of first. It is bounded in the same way."""

    def events_by_minute(self, after: int, upto: int) -> list[tuple[str, int, int]]:
        """Type, start of the minute and count, for the events between two positions."""

    def census(self) -> Census: ...

    def close(self) -> None: ...


def scan(log: EventLog, after: int = 0, batch_size: int = 50_000) -> Iterator[Batch]:
    """Everything past a position, in batches."""
    while (batch := log.read(after, batch_size)).positions:
        yield batch
        if len(batch.positions) < batch_size:
            return
        after = batch.positions[-1]
