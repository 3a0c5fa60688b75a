"""What is popular among users who share a trait, such as an age band, a gender or a region."""

from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp

from nextpick.core.errors import InvalidInput
from nextpick.core.fields import FieldType
from nextpick.core.records import Fields
from nextpick.core.times import parse_time
from nextpick.models.dataset import Dataset, row_of_entries, with_values
from nextpick.models.graphs import stored_graph
from nextpick.models.strongest import strongest_in_rows
from nextpick.state.arrays import Longs
from nextpick.storage.array_folders import Arrays, pack

# Smaller groups say little, and would give their members away.
FEWEST_USERS = 5
MOST_SEGMENTS = 5000
BANDS = 5
ITEMS_PER_SEGMENT = 100
_NOT_TRAITS = ("writing", "vector", "vector_of", "verbatim", "linked_feed", "linked_feed_seen", "linked_feed_error")


def fit(data: Dataset) -> Arrays | None:
    described = described_users(data)
    edges = band_edges(numbers_of(described.values(), data.state.user_types))
    if not (sizes := largest(trait_sizes(described, edges))):
        return None
    active = int(np.count_nonzero(np.diff(data.likings.indptr)))
    return stored(fans_by_segment(data, list(sizes), edges), sizes, edges, data.fans, active)


def described_users(data: Dataset) -> dict[int, Fields]:
    active = np.flatnonzero(np.diff(data.likings.indptr))
    return {user: fields for user in active.tolist() if (fields := data.user_fields[user])}


def numbers_of(users: Collection[Fields], types: Mapping[str, FieldType]) -> dict[str, list[float]]:
    return {
        name: [number for fields in users if (number := _number(fields.get(name))) is not None]
        for name, kind in types.items()
        if kind in ("number", "date")
    }


def band_edges(numbers: Mapping[str, list[float]]) -> dict[str, list[float]]:
    shares = np.arange(1, BANDS) / BANDS
    return {name: np.unique(np.quantile(values or [0], shares)).tolist() for name, values in numbers.items()}


def trait_sizes(users: Mapping[int, Fields], edges: Mapping[str, list[float]]) -> Counter[str]:
    return Counter(trait for fields in users.values() for trait in traits(fields, edges))


def largest(sizes: Mapping[str, int]) -> dict[str, int]:
    enough = sorted((-size, trait) for trait, size in sizes.items() if size >= FEWEST_USERS)
    return {trait: sizes[trait] for _, trait in enough[:MOST_SEGMENTS]}


def fans_by_segment(data: Dataset, segments: list[str], edges: Mapping[str, list[float]]) -> sp.csr_array:
    rows, users = {trait: row for row, trait in enumerate(segments)}, described_users(data).items()
    pairs = [(rows[trait], user) for user, fields in users for trait in traits(fields, edges) if trait in rows]
    entries = tuple(np.array(pairs, np.int32).reshape(-1, 2).T)
    members = sp.csr_array((np.ones(len(pairs), np.float32), entries), (len(rows), data.shape[0]))
    return members @ with_values(data.likings, 1)


def stored(
    fans: sp.csr_array, sizes: Mapping[str, int], edges: Mapping[str, list[float]], all_fans: Longs, active: int
) -> Arrays:
    fans = fans.sorted_indices()
    share = fans.data / (np.array(list(sizes.values()))[row_of_entries(fans)] + FEWEST_USERS)
    # Part of the overall share is taken off, so that what marks a group out comes before what everyone likes.
    marked = np.maximum(share - 0.5 * all_fans[fans.indices] / active, 0)
    plain = pack(({trait: row for row, trait in enumerate(sizes)}, edges))
    return stored_graph(strongest_in_rows(with_values(fans, marked), ITEMS_PER_SEGMENT)) | {"plain": plain}


def traits(fields: Fields, edges: Mapping[str, list[float]]) -> Iterator[str]:
    for name, value in fields.items():
        if name in edges:
            if (number := _number(value)) is not None:
                yield f"{name}={bisect(edges[name], number)}"
        elif name in _NOT_TRAITS:
            continue
        elif isinstance(value, dict):
            yield f"{name}={round(value['lat'])},{round(value['lon'])}"
        else:
            yield from {f"{name}={text}".casefold() for text in (value if type(value) is list else [value])}


def _number(value: Any) -> float | None:
    with suppress(InvalidInput):
        return parse_time(value) if isinstance(value, str) else value if isinstance(value, int | float) else None
    return None
