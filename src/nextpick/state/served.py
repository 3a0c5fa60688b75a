"""What each user was served, for scenarios that promise no repeats or rotate what was ignored.

Being served is not an event: it says nothing of interest, and it is not in the log.
"""

from typing import NamedTuple

import numpy as np

from nextpick.state.arrays import Ints
from nextpick.storage.state import StateStore, Write

SERVED = np.dtype([("item", "<i4"), ("count", "<u2"), ("time", "<f8")])
MOST_SERVED = 20_000


class Served(NamedTuple):
    """Rows of `SERVED`, by item number. When they are too many, the oldest items go."""

    version: int
    rows: np.typing.NDArray[np.void]

    def barred(self, item_count: int) -> Ints:
        """Once items are forgotten, all that old count as served, so that none can come twice."""
        items = self.rows["item"]
        forgotten = np.arange(min(items[0], item_count) if len(items) == MOST_SERVED else 0, dtype=np.int32)
        return np.concatenate((forgotten, items[items < item_count]))


NOTHING_SERVED = Served(0, np.zeros(0, SERVED))


class ServedMemory:
    def __init__(self, store: StateStore) -> None:
        self._store = store

    def get(self, user: str, scenario: str) -> Served:
        (stored,) = self._store.get([_key(user, scenario)])
        return Served(stored.version, np.frombuffer(stored.value, SERVED)) if stored else NOTHING_SERVED

    def claim(self, user: str, scenario: str, before: Served, items: Ints, now: float) -> bool:
        """Durably add the items. False means that another request got in since `before` was read."""
        known, again = before.rows["item"].copy(), np.zeros(len(before.rows), np.bool_)
        places = known.searchsorted(items)
        again[places[known.searchsorted(items, "right") > places]] = True
        counts = dict(before.rows[again][["item", "count"]].tolist())
        added = np.array([(item, min(counts.get(item, 0) + 1, 65_535), now) for item in items.tolist()], SERVED)
        rows = np.concatenate((before.rows[~again], added))
        value = rows[np.argsort(rows["item"], kind="stable")[-MOST_SERVED:]].tobytes()
        write = Write(_key(user, scenario), before.version, before.version + 1, value)
        return self._store.put([write])[0]

    def forget(self, user: str) -> None:
        self._store.delete([key for key, _ in self._store.scan(_key(user, ""))])


def _key(user: str, scenario: str) -> str:
    # The length keeps one user's keys from being a prefix of another's.
    return f"served/{len(user)}/{user}/{scenario}"
