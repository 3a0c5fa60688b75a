"""The events that this process has just appended, kept until its engine reads them, to spare reading them back."""

from threading import Lock

from nextpick.core.records import Event

MOST_EVENTS = 60_000


class Tail:
    def __init__(self) -> None:
        # By the position before each run's first. A run's positions have no gaps.
        self._runs: dict[int, list[Event]] = {}
        self._size = 0
        self._lock = Lock()

    def add(self, after: int, events: list[Event]) -> None:
        """They are committed."""
        with self._lock:
            self._put(after, events)
            while self._size > MOST_EVENTS:
                self._pop(next(iter(self._runs)))

    def take(self, after: int, limit: int) -> list[Event]:
        """Those at the very next positions, as far as they are here. Earlier ones are dropped."""
        events: list[Event] = []
        with self._lock:
            for start in [start for start in self._runs if start < after]:
                self._pop(start)
            while len(events) < limit and after + len(events) in self._runs:
                events += self._pop(after + len(events))
            if len(events) > limit:
                self._put(after + limit, events[limit:])
                del events[limit:]
        return events

    def _put(self, after: int, events: list[Event]) -> None:
        self._runs[after] = events
        self._size += len(events)

    def _pop(self, after: int) -> list[Event]:
        events = self._runs.pop(after)
        self._size -= len(events)
        return events
