"""The array types of the hot path, and how its loops are compiled."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from nextpick.core.compiling import compiled
from nextpick.storage.array_folders import Arrays

Ints: TypeAlias = NDArray[np.int32]
Longs: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Bytes: TypeAlias = NDArray[np.uint8]
Mask: TypeAlias = NDArray[np.bool_]

NO_ITEMS: Ints = np.empty(0, np.int32)

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Scalar = TypeVar("_Scalar", bound=np.generic)


def kernel(function: _Function, *, for_threads: bool = False) -> _Function:
    """Compile with numba. Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.

    A request's kernels keep the GIL: after each of fifty, it would wait for a busy background thread to give it back.
    """
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    return compiled(function, nogil=for_threads, **options)


def grown(array: NDArray[_Scalar], rows: int, fill: float = 0) -> NDArray[_Scalar]:
    """The array itself if it has that many rows, or else a longer copy with room to spare."""
    if rows <= len(array):
        return array
    longer = np.full((max(rows, len(array) * 5 // 4 + 64), *array.shape[1:]), fill, array.dtype)
    longer[: len(array)] = array
    return longer


@kernel
def joined(first: Ints, second: Ints) -> Ints:
    """For kernels, in which `np.concatenate` takes seconds to compile."""
    both = np.empty(len(first) + len(second), np.int32)
    for place in range(len(both)):
        both[place] = first[place] if place < len(first) else second[place - len(first)]
    return both


@kernel
def place_of(items: Ints, item: int) -> int:
    """The first, or -1."""
    for place in range(len(items)):
        if items[place] == item:
            return place
    return -1


def rows_by_value(values: Ints) -> list[tuple[int, Longs]]:
    """Each distinct value, with the rows that hold it, in order."""
    if not len(values):
        return []
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(order)]
    return [(int(ordered[start]), order[start:end]) for start, end in pairwise(edges)]


class Graph(NamedTuple):
    """Weighted links from rows to targets. Row `r` owns the links from `starts[r]` to `ends[r]`."""

    starts: Longs
    ends: Longs
    targets: Ints
    weights: Floats


class ArrayState:
    """State that is all in array attributes. `PER_ITEM` names those with a row per item, and a new row's value."""

    PER_ITEM: ClassVar[dict[str, float]] = {}

    def reserve(self, items: int) -> None:
        for name, fill in self.PER_ITEM.items():
            setattr(self, name, grown(getattr(self, name), items, fill))

    def save(self) -> Arrays:
        return {name: value.copy() for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def load(self, arrays: Arrays) -> None:
        vars(self).update(arrays)
