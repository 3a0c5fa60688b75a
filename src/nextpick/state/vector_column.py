"""A vector field of every item. Its memory follows the vectors that are held, not the items times the longest."""

import math
from typing import Any, ClassVar

import numpy as np

from nextpick.state.arrays import ArrayState, Floats, Ints, rows_by_value
from nextpick.storage.array_folders import Arrays

# A checkpoint has a row of one width for each item, unless that takes this many times the room of the vectors.
_MOST_PADDING = 4


class _Table:
    """The vectors of one length."""

    def __init__(self, vectors: Floats) -> None:
        self.vectors = vectors
        self.free: list[int] = []

    def add(self, vector: Floats) -> int:
        if not self.free:
            rows = len(self.vectors)
            self.vectors = np.pad(self.vectors, ((0, rows // 4 + 1), (0, 0)))
            self.free = list(reversed(range(rows, len(self.vectors))))
        row = self.free.pop()
        self.vectors[row] = vector
        return row


class VectorColumn(ArrayState):
    """Unit vectors. Two are compared only if they have the same length, since others come from different models."""

    PER_ITEM: ClassVar = {"lengths": 0, "rows": -1}

    def __init__(self) -> None:
        self.lengths: Ints = np.zeros(0, np.int32)
        self.rows: Ints = np.zeros(0, np.int32)
        self.tables: dict[int, _Table] = {}

    def set(self, item: int, value: Any) -> None:
        if old := self.tables.get(self.lengths.item(item)):
            old.free.append(self.rows.item(item))
            if len(old.free) == len(old.vectors):
                del self.tables[self.lengths.item(item)]
        self.lengths[item] = length = len(value or ())
        if length:
            if length not in self.tables:
                self.tables[length] = _Table(np.zeros((0, length), np.float32))
            unit = np.array(value, np.float64) / (math.hypot(*value) or 1)
            self.rows[item] = self.tables[length].add(unit.astype(np.float32))

    def locate(self, items: Ints, length: int) -> tuple[Floats, Ints]:
        """The vectors of a length that some item has, and each item's row among them, or -1."""
        return self.tables[length].vectors, np.where(self.lengths[items] == length, self.rows[items], -1)

    def of(self, items: Ints, length: int) -> Floats:
        """Zeros for an item with no vector of that length."""
        vectors, rows = self.locate(items, length)
        found = vectors[rows]
        found[rows < 0] = 0
        return found

    def save(self) -> Arrays:
        """Where padding would be wasteful, `values` holds the vectors end to end, by length and then by item."""
        groups, width = self._items_by_length(), max(self.tables, default=0)
        if len(self.lengths) * width > _MOST_PADDING * int(self.lengths.sum()):
            values = np.concatenate([self.of(items, length).ravel() for length, items in groups.items()])
        else:
            values = np.zeros((len(self.lengths), width), np.float32)
            for length, items in groups.items():
                values[items, :length] = self.of(items, length)
        return {"values": values, "lengths": self.lengths.copy()}

    def load(self, arrays: Arrays) -> None:
        values, start = arrays["values"], 0
        self.lengths, self.rows, self.tables = arrays["lengths"], np.full(len(arrays["lengths"]), -1, np.int32), {}
        for length, items in self._items_by_length().items():
            end = start + len(items) * length
            vectors = values[items, :length] if values.ndim == 2 else values[start:end].reshape(-1, length).copy()
            self.tables[length], self.rows[items], start = _Table(vectors), np.arange(len(items)), end

    def _items_by_length(self) -> dict[int, Ints]:
        return {length: items.astype(np.int32) for length, items in rows_by_value(self.lengths) if length}
