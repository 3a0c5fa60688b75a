"""Turns the partitions of a topic into one sequence of whole lists.

A list's records go to their users' partitions, one message each. The list takes its place once the last is read, so a
writer that fails halfway stores nothing.
"""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from nextpick.backends.kafka.messages import FORMAT, Message

# In the topic's own time, and far longer than a writer waits.
ABANDONED_AFTER = REMEMBERED_FOR = 120.0
_MOST_REMEMBERED = 1000


class Unfinished(Struct, frozen=True):
    time: float
    first_offsets: dict[int, int]


class Shortfall(Struct, frozen=True, array_like=True):
    """For the writer of a list that was not all new: how many records were, or None if the list was given up."""

    time: float
    stored: int | None


class Mark(Struct, frozen=True):
    """How far the topic has been stored. It is committed with the records, so each is stored once."""

    format: int = FORMAT
    # It rises when the topic has lost messages, and gives out their offsets again.
    generation: int = 0
    read: dict[int, int] = {}
    unfinished: dict[str, Unfinished] = {}
    shortfalls: dict[str, Shortfall] = {}

    def floor(self, partition: int) -> int:
        """The first offset that is still needed."""
        read = self.read.get(partition, 0)
        return min([read, *(each.first_offsets.get(partition, read) for each in self.unfinished.values())])

    def settles(self, name: str, last_offsets: Mapping[int, int]) -> bool:
        is_read = all(self.read.get(partition, 0) > offset for partition, offset in last_offsets.items())
        return is_read and name not in self.unfinished


class Advance(NamedTuple):
    """The lists to store, in order."""

    lists: list[list[Message]]
    mark: Mark

    def marked(self, new: Sequence[bool]) -> Mark:
        """`new` says of each of the lists' records whether the log took it."""
        shortfalls, start = dict(self.mark.shortfalls), 0
        for parts in self.lists:
            if (stored := sum(new[start : start + len(parts)])) < len(parts):
                shortfalls[parts[0].list] = Shortfall(parts[-1].time, stored)
            start += len(parts)
        return replace(self.mark, shortfalls=dict(list(shortfalls.items())[-_MOST_REMEMBERED:]))


def advance(mark: Mark, partitions: Iterable[Sequence[Message]]) -> Advance:
    """Each partition's messages run on from its floor, as far as they have been fetched."""
    read, unfinished, lists, newest = dict(mark.read), dict(mark.unfinished), [], 0.0
    gathered: dict[str, dict[int, Message]] = {}
    for message in heapq.merge(*partitions, key=lambda message: message.time):
        if message.offset >= mark.read.get(message.partition, 0):
            read[message.partition], newest = message.offset + 1, max(newest, message.time)
        elif message.list not in unfinished:
            continue
        parts = gathered.setdefault(message.list, {})
        parts.setdefault(message.place, message)
        if len(parts) == message.size:
            lists.append([parts[place] for place in sorted(gathered.pop(message.list))])
            unfinished.pop(message.list, None)
    for name, parts in gathered.items():
        time, offsets = 0.0, {}
        if earlier := unfinished.get(name):
            time, offsets = earlier.time, dict(earlier.first_offsets)
        for part in parts.values():
            time, offsets[part.partition] = (
                max(time, part.time),
                min(offsets.get(part.partition, part.offset), part.offset),
            )
        unfinished[name] = Unfinished(time, offsets)
    shortfalls = {name: each for name, each in mark.shortfalls.items() if newest - each.time < REMEMBERED_FOR}
    for name in [name for name, each in unfinished.items() if newest - each.time >= ABANDONED_AFTER]:
        del unfinished[name]
        shortfalls[name] = Shortfall(newest, None)
    return Advance(lists, Mark(FORMAT, mark.generation, read, unfinished, shortfalls))
