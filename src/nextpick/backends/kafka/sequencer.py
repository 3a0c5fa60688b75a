"""Stores what the topic has gained in the ordered log.

No process leads. Each writer stores whatever is waiting, its own list among it, and the mark decides who got in first.
"""

import time
from collections.abc import Collection
from threading import Lock

import msgspec

from nextpick.backends.kafka.messages import FORMAT, record_of
from nextpick.backends.kafka.ordering import Advance, Mark, advance
from nextpick.backends.kafka.sending import Sent
from nextpick.backends.kafka.tail import Tail
from nextpick.backends.kafka.topic import Topic, unavailable
from nextpick.backends.postgres.log import PostgresLog
from nextpick.core.errors import NewerFormat

# Without any progress for this long, a writer gives up.
_PATIENCE = 15.0
_FETCH_WAIT = 0.02


class Sequencer:
    def __init__(self, topic: Topic, ordered: PostgresLog) -> None:
        self._topic, self._ordered, self._turn = topic, ordered, Lock()
        self._tail: Tail | None = None
        self._latest = Mark()

    def mark(self) -> Mark:
        return _decoded(self._ordered.mark())

    def settle(self, sent: Sent, before: Mark, partitions: Collection[int]) -> Mark:
        """The mark, once it is past the list, or is of a later generation than `before`."""
        deadline = time.monotonic() + _PATIENCE
        with self._turn:
            while self._latest.generation < before.generation or (
                self._latest.generation == before.generation and not self._latest.settles(sent.name, sent.last_offsets)
            ):
                earlier, self._latest = self._latest, self._step(sent, before, partitions)
                if self._latest.read != earlier.read:
                    deadline = time.monotonic() + _PATIENCE
                elif time.monotonic() > deadline:
                    raise unavailable(self._topic.address, "what was written could not be read back in time")
            return self._latest

    def start_again(self, generation: int) -> None:
        """From the topic's present end. All that was ever acknowledged is in the ordered log already."""
        fresh = msgspec.json.encode(Mark(generation=generation + 1, read=self._topic.ends()))
        while _decoded(stored := self._ordered.mark()).generation == generation:
            self._ordered.append_marked([], stored, lambda _: fresh)

    def close(self) -> None:
        with self._turn:
            self._drop_tail()

    def _step(self, sent: Sent, before: Mark, partitions: Collection[int]) -> Mark:
        mark = _decoded(stored := self._ordered.mark())
        if mark.generation != before.generation or mark.settles(sent.name, sent.last_offsets):
            return mark
        wanted = {*partitions, *sent.last_offsets}
        if self._tail is None or self._tail.generation != mark.generation or not wanted <= self._tail.partitions:
            self._drop_tail()
            self._tail = Tail(self._topic, wanted, mark)
        try:
            step = advance(mark, self._tail.fetch(mark, _FETCH_WAIT))
        except BaseException:
            # Messages may have been taken from the client and not kept.
            self._drop_tail()
            raise
        return mark if step.mark == mark else self._store(step, stored) or mark

    def _store(self, step: Advance, expected: bytes | None) -> Mark | None:
        found = [record_of(message) for parts in step.lists for message in parts]

        def marked(new: list[bool]) -> Mark:
            results = iter(new)
            return step.marked([record is not None and next(results) for record in found])

        records = [record for record in found if record is not None]
        new = self._ordered.append_marked(records, expected, lambda new: msgspec.json.encode(marked(new)))
        return None if new is None else marked(new)

    def _drop_tail(self) -> None:
        if self._tail is not None:
            self._tail.close()
            self._tail = None


def _decoded(stored: bytes | None) -> Mark:
    mark = msgspec.json.decode(stored, type=Mark) if stored else Mark()
    if mark.format > FORMAT:
        raise NewerFormat(f"The log's place in Kafka is in format {mark.format}. Upgrade nextpick.")
    return mark
