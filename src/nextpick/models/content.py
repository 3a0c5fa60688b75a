"""TF-IDF similarity. Items' terms are live state; the model only indexes each term's best items."""

import math
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import Dataset, row_of_entries, with_values
from nextpick.models.graphs import stored_graph
from nextpick.models.strongest import strongest_in_rows
from nextpick.state.arrays import NO_ITEMS, Floats, Ints, kernel
from nextpick.state.counters import EVER, HALF_LIVES
from nextpick.state.prefetch import prefetch
from nextpick.state.terms import TERMS, ItemTerms, TermTable
from nextpick.storage.array_folders import Arrays

ITEMS_PER_TERM = 60
_RECENT = list(HALF_LIVES).index("7d")


# Terms, and their weights in a unit vector for each time scale.
Query: TypeAlias = tuple[Ints, Floats]
NOTHING: Query = NO_ITEMS, np.zeros((0, 0), np.float32)
_FEW_TERMS = 20


def fit(data: Dataset, terms: ItemTerms) -> Arrays | None:
    vectors = item_vectors(terms, data.item_count)
    if not vectors.nnz:
        return None
    log_counts = data.state.counters.log_counts[: data.item_count]
    recent = np.exp2(log_counts[:, _RECENT] - data.state.newest_time / HALF_LIVES["7d"])
    appeal = (0.5 + 0.1 * np.exp2(log_counts[:, EVER]) + recent) ** 0.3
    # What is out of stock may come back, so it takes the places that are left.
    appeal *= np.where(data.state.catalog.offered[: data.item_count], 1, 0.01)
    postings = with_values(vectors, vectors.data * appeal[row_of_entries(vectors)])
    return stored_graph(strongest_in_rows(sp.csr_array(postings.T), ITEMS_PER_TERM))


def item_vectors(terms: ItemTerms, item_count: int) -> sp.csr_array:
    """A unit TF-IDF vector for each item."""
    offsets, places = terms.locate(slice(item_count))
    codes = terms.targets[places]
    weights = terms.weights[places] * (terms.log_documents - terms.log_holders[codes])
    vectors = sp.csr_array((weights, codes, offsets), (item_count, TERMS))
    items = row_of_entries(vectors)
    return with_values(vectors, weights / np.sqrt(np.bincount(items, weights**2))[items])


@kernel
def query(
    table: TermTable, seeds: Ints, weights: Floats, stated_terms: Ints, stated_weights: Floats, slots: Ints
) -> Query:
    """The weighted sum of the seeds' vectors, and of what the user said that they like."""
    starts, ends, codes, counts, log_holders, log_documents = table
    count, scales = len(stated_terms), weights.shape[1]
    room = count + _fetch(table, seeds, slots)
    found, sums = np.empty(room, np.int32), np.zeros((room, scales), np.float32)
    for place in range(count):
        found[place], slots[stated_terms[place]] = stated_terms[place], place
        for scale in range(scales):
            sums[place, scale] = stated_weights[place, scale]
    for row in range(len(seeds)):
        squares, first, end = 1e-12, np.uint64(starts[seeds[row]]), np.uint64(ends[seeds[row]])
        for link in range(first, end):
            squares += (counts[link] * (log_documents - log_holders[np.uint32(codes[link])])) ** 2
        shrink = 1 / math.sqrt(squares)
        for link in range(first, end):
            code = np.uint32(codes[link])
            if slots[code] < 0:
                slots[code], found[count] = count, code
                count += 1
            weight, slot = counts[link] * (log_documents - log_holders[code]) * shrink, np.uint32(slots[code])
            for scale in range(scales):
                sums[slot, scale] += weights[row, scale] * weight
    for scale in range(scales):
        squares = 1e-30
        for place in range(count):
            slots[found[place]] = -1
            squares += sums[place, scale] ** 2
        shrink = 1 / math.sqrt(squares)
        for place in range(count):
            sums[place, scale] *= shrink
    return found[:count], sums[:count]


@kernel
def write_cosines(table: TermTable, wanted: Query, items: Ints, slots: Ints, out: Floats) -> None:
    """Fills `out`, which has a row for each of the query's one to three scales, and a column for each item."""
    (starts, ends, codes, counts, log_holders, log_documents), (terms, weights) = table, wanted
    _fetch(table, items, slots)
    # The first row is for the terms that the query lacks, which spares the inner loop a branch.
    padded = np.zeros((len(terms) + 1, 3), np.float32)
    for place in range(len(terms)):
        slots[terms[place]] = place
        for scale in range(len(out)):
            padded[place + 1, scale] = weights[place, scale]
    for column in range(len(items)):
        squares, first, second, third = 1e-12, 0.0, 0.0, 0.0
        link, end = np.uint64(starts[items[column]]), np.uint64(ends[items[column]])
        while link < end:
            code = np.uint32(codes[link])
            weight, row = counts[link] * (log_documents - log_holders[code]), np.uint32(slots[code] + 1)
            squares += weight * weight
            first += weight * padded[row, 0]
            second += weight * padded[row, 1]
            third += weight * padded[row, 2]
            link += np.uint64(1)
        shrink, sums = 1 / math.sqrt(squares), (first, second, third)
        for scale in range(len(out)):
            out[scale, column] = sums[scale] * shrink
    for term in terms:
        slots[term] = -1


@kernel
def cosines(table: TermTable, wanted: Query, items: Ints, slots: Ints) -> Floats:
    """A row for each item, and a column for each scale."""
    by_scale = np.empty((wanted[1].shape[1], len(items)), np.float32)
    write_cosines(table, wanted, items, slots, by_scale)
    found = np.empty((len(items), len(by_scale)), np.float32)
    for row in range(len(items)):
        for scale in range(len(by_scale)):
            found[row, scale] = by_scale[scale, row]
    return found


@kernel
def likeness_to(table: TermTable, item: int, others: Ints, slots: Ints) -> Floats:
    """The cosine between one item and each of the others."""
    one, whole, found = np.empty(1, np.int32), np.empty((1, 1), np.float32), np.empty((1, len(others)), np.float32)
    one[0], whole[0, 0] = item, 1
    write_cosines(table, query(table, one, whole, one[:0], whole, slots), others, slots, found)
    return found[0]  # type: ignore[no-any-return]


@kernel
def _fetch(table: TermTable, items: Ints, slots: Ints) -> int:
    """Asks for what will be read about the items, and gives the number of their terms."""
    starts, ends, codes, counts, log_holders, _ = table
    total = 0
    for item in items:
        prefetch(starts, item)
        prefetch(ends, item)
    for item in items:
        total += ends[item] - starts[item]
        for link in (starts[item], ends[item] - 1):
            prefetch(codes, link)
            prefetch(counts, link)
    # Long texts give the processor enough to do while it waits.
    for item in items[: len(items) if total < _FEW_TERMS * len(items) else 0]:
        for link in range(starts[item], ends[item]):
            prefetch(log_holders, codes[np.uint64(link)])
            prefetch(slots, codes[np.uint64(link)])
    return total
