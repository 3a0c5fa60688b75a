"""A list of weighted integers for each item, which can be replaced at any time."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from nextpick.state.arrays import ArrayState, Floats, Graph, Ints, Longs, grown


class Ragged(ArrayState):
    PER_ITEM: ClassVar = {"starts": 0, "ends": 0}

    def __init__(self) -> None:
        self.starts: Longs = np.zeros(0, np.int64)
        self.ends: Longs = np.zeros(0, np.int64)
        self.targets: Ints = np.zeros(0, np.int32)
        self.weights: Floats = np.zeros(0, np.float32)
        self.used: Longs = np.zeros(1, np.int64)

    @property
    def graph(self) -> Graph:
        return Graph(self.starts, self.ends, self.targets, self.weights)

    def row(self, item: int) -> Ints:
        return self.targets[self.starts.item(item) : self.ends.item(item)]

    def row_weights(self, item: int) -> Floats:
        return self.weights[self.starts[item] : self.ends[item]]

    def set(self, item: int, targets: Sequence[int] | Ints, weights: Sequence[float] | Floats | float = 1.0) -> None:
        start = self.starts.item(item)
        if len(targets) > self.ends.item(item) - start:
            self.ends[item] = start
            start = self._allocate(len(targets))
        end = start + len(targets)
        self.starts[item], self.ends[item] = start, end
        self.targets[start:end], self.weights[start:end] = targets, weights

    def locate(self, items: Ints | slice) -> tuple[Longs, Longs]:
        """The offsets of these rows when laid end to end, and where each of their values is stored."""
        starts = self.starts[items]
        lengths = self.ends[items] - starts
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        return offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)

    def _allocate(self, length: int) -> int:
        if self.used.item() + length > len(self.targets):
            # Replaced rows leave holes. Closing them here keeps memory in step with the live rows.
            offsets, places = self.locate(slice(None))
            room = (len(places) + length) * 3 // 2 + len(self.starts) // 4
            self.targets, self.weights = grown(self.targets[places], room), grown(self.weights[places], room)
            self.starts, self.ends = offsets[:-1].copy(), offsets[1:].copy()
            self.used[0] = len(places)
        start = self.used.item()
        self.used[0] = start + length
        return start
