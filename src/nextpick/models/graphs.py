"""The kernels that every source shares: spread weight along links, pick the best, look scores up."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nextpick.state.arrays import Floats, Graph, Ints, Longs, Mask, kernel
from nextpick.state.prefetch import prefetch
from nextpick.storage.array_folders import Arrays

# A source follows about this many links in one request, however long the user's history.
LINK_BUDGET = 2500
# A plain constant is a type of its own to numba, for which it would compile `follow_links` again.
EVERY_LINK: Any = np.int64(1 << 30)
_FEWEST_LINKS = 4
_LINKS_PER_LINE = 16
_SHORTLIST = 256


class Evidence(NamedTuple):
    """Scores for some items, a column for each time scale, and the seed that did most for each."""

    items: Ints
    scores: Floats
    because: Ints


def stored_graph(links: sp.csr_array, prefix: str = "") -> Arrays:
    return {
        f"{prefix}offsets": links.indptr.astype(np.int64),
        f"{prefix}targets": links.indices.astype(np.int32),
        f"{prefix}weights": links.data.astype(np.float32),
    }


def graph_of(arrays: Arrays, prefix: str = "") -> Graph:
    offsets = arrays[f"{prefix}offsets"]
    return Graph(offsets[:-1], offsets[1:], arrays[f"{prefix}targets"], arrays[f"{prefix}weights"])


def spread(graph: Graph, seeds: Ints, weights: Floats, slots: Ints, budget: int = EVERY_LINK) -> Evidence:
    """Each target's sum of seed weight times link weight, for up to three columns of weights.

    About `budget` links are followed in all: each seed's first ones, and more of them for a seed that weighs more.
    `slots` is scratch space with a place for every target, all -1 before and after.
    """
    return Evidence(*follow_links(*graph, seeds, weights, slots, budget))


@kernel
def follow_links(
    starts: Longs, ends: Longs, targets: Ints, links: Floats, seeds: Ints, weights: Floats, slots: Ints, budget: int
) -> tuple[Ints, Floats, Ints]:
    """`spread`, for other kernels."""
    scales, says, total = weights.shape[1], np.zeros(len(seeds)), 1e-30
    for row in range(len(seeds)):
        prefetch(starts, seeds[row])
        for scale in range(scales):
            says[row] += abs(weights[row, scale])
        says[row] = math.sqrt(says[row])
        total += says[row]
    widths, room = np.zeros(len(seeds), np.int64), 0
    for row in range(len(seeds)):
        if seeds[row] < len(starts):
            widths[row] = min(ends[seeds[row]] - starts[seeds[row]], _FEWEST_LINKS + int(budget * says[row] / total))
            room += widths[row]
            for line in range(starts[seeds[row]], starts[seeds[row]] + widths[row], _LINKS_PER_LINE):
                prefetch(targets, line)
                prefetch(links, line)
    for row in range(len(seeds)):
        for step in range(widths[row]):
            prefetch(slots, targets[np.uint64(starts[seeds[row]] + step)])
    # Unsigned indices and a fixed number of sums keep the inner loop short.
    items, because, sums = np.empty(room, np.int32), np.empty(room, np.int32), np.empty((room, 4), np.float32)
    count = 0
    for row in range(len(seeds)):
        first, second, third = weights[row, 0], weights[row, min(1, scales - 1)], weights[row, scales - 1]
        for step in range(widths[row]):
            link = np.uint64(starts[seeds[row]] + step)
            target, strength = np.uint32(targets[link]), links[link]
            if slots[target] < 0:
                slots[target], items[count], because[count] = count, target, seeds[row]
                sums[count, 0] = sums[count, 1] = sums[count, 2] = sums[count, 3] = 0
                count += 1
            slot = np.uint32(slots[target])
            sums[slot, 0] += strength * first
            sums[slot, 1] += strength * second
            sums[slot, 2] += strength * third
            if strength * first > sums[slot, 3]:
                sums[slot, 3], because[slot] = strength * first, seeds[row]
    scores = np.empty((count, scales), np.float32)
    for place in range(count):
        slots[np.uint32(items[place])] = -1
        for scale in range(scales):
            scores[place, scale] = sums[place, scale]
    return items[:count], scores, because[:count]


@kernel
def best_rows(items: Ints, scores: Floats, gate: Mask, count: int) -> Ints:
    """The rows of up to `count` open items for each column, with the highest scores above zero. Rows may repeat.

    Of equals, the first are taken.
    """
    count = min(count, len(items))
    found, filled = np.empty(count * scores.shape[1], np.int32), 0
    room = 4 * count + _SHORTLIST
    rows, held_scores, floor = np.empty(room, np.int32), np.empty(room, np.float32), np.zeros(1, np.float32)
    bits, floor_bits = held_scores.view(np.int32), floor.view(np.int32)
    for column in range(scores.shape[1] if count > 0 else 0):
        held, least = 0, np.float32(0)
        for row in range(len(items)):
            if scores[row, column] > least and items[row] < len(gate):
                rows[np.uint64(held)], held_scores[np.uint64(held)] = row, scores[row, column]
                held += gate[np.uint32(items[row])]
                if held == room:
                    floor_bits[0] = _keep_highest(rows, bits, held, count)
                    held, least = count, floor[0]
        if held > count:
            _keep_highest(rows, bits, held, count)
        for place in range(min(held, count)):
            found[filled] = rows[place]
            filled += 1
    return found[:filled]


@kernel
def _keep_highest(rows: Ints, keys: Ints, held: int, count: int) -> int:
    """Moves the `count` highest keys to the front, in their order, and gives a floor that they all reach.

    Positive floats are in the order of their bits. Finding the floor bit by bit has no branch to guess, as a heap has.
    """
    floor = 0
    for bit in range(30, -1, -1):
        reaching = _reaching(keys, held, floor | 1 << bit)
        floor |= (reaching >= count) << bit
        if reaching == count:
            break
    kept, ties = 0, count - _reaching(keys, held, floor + 1)
    for place in range(held):
        row, key = rows[place], keys[place]
        rows[np.uint64(kept)], keys[np.uint64(kept)] = row, key
        kept += (key > floor) | ((key == floor) & (ties > 0))
        ties -= key == floor
    return floor


@kernel
def _reaching(keys: Ints, held: int, floor: int) -> int:
    count, least = np.int32(0), np.int32(floor)
    for place in range(held):
        count = np.int32(count + (keys[place] >= least))
    return int(count)


@kernel
def best(items: Ints, scores: Floats, gate: Mask, count: int) -> Ints:
    """The items of `best_rows`."""
    found = best_rows(items, scores, gate, count)
    for place in range(len(found)):
        found[place] = items[found[place]]
    return found


@kernel
def look_up(items: Ints, scores: Floats, wanted: Ints, slots: Ints, out: Floats) -> None:
    """Copy the scores of the wanted items into `out`, a row for each column. Others are left as they are."""
    for row in range(len(items)):
        slots[np.uint32(items[row])] = row
    for place in range(len(wanted)):
        row = slots[wanted[place]]
        if row >= 0:
            for column in range(scores.shape[1]):
                out[column, place] = scores[row, column]
    for item in items:
        slots[np.uint32(item)] = -1


@kernel
def distinct(items: Ints, slots: Ints) -> Ints:
    """Each item once, in order of first appearance."""
    kept, count = np.empty(len(items), np.int32), 0
    for item in items:
        kept[count] = item
        count += slots[item] < 0
        slots[item] = 0
    for place in range(count):
        slots[kept[place]] = -1
    return kept[:count]


@kernel
def distinct_open(items: Ints, gate: Mask, slots: Ints) -> Ints:
    kept, count = distinct(items, slots), 0
    for place in range(len(kept)):
        kept[count] = kept[place]
        count += gate[kept[place]]
    return kept[:count]
