"""Some of the catalog's items, as an expression sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nextpick.core.fields import FieldType
from nextpick.expressions.language import Filter, Scope
from nextpick.expressions.table import Lists, Texts, Vocabulary
from nextpick.state.arrays import Doubles, Ints, Mask
from nextpick.state.columns import ListColumn, NumberColumn, PointColumn, TextColumn
from nextpick.state.state import State


@dataclass(slots=True)
class ItemTable:
    state: State
    items: Ints
    _rows: list[dict[str, Any]] | None = field(default=None, init=False)

    @property
    def types(self) -> Mapping[str, FieldType]:
        return self.state.catalog.types

    def __len__(self) -> int:
        return len(self.items)

    def numbers(self, name: str) -> Doubles:
        if name in self.state.catalog.columns:
            return self.state.catalog.column(name, NumberColumn).values[self.items]
        return np.array(self._stored(name, np.nan), np.float64)

    def texts(self, name: str) -> Texts:
        if name == "id":
            return Texts(self.items, self.state.catalog.ids)
        if name in self.state.catalog.columns:
            return self.state.catalog.column(name, TextColumn).take(self.items)
        vocabulary = Vocabulary()
        codes = [-1 if text is None else vocabulary.add(text) for text in self._stored(name, None)]
        return Texts(np.array(codes, np.int32), vocabulary)

    def lists(self, name: str) -> Lists:
        if name in self.state.catalog.columns:
            return self.state.catalog.column(name, ListColumn).take(self.items)
        lists, vocabulary = self._stored(name, None), Vocabulary()
        codes = np.array([vocabulary.add(text) for texts in lists for text in texts or ()], np.int32)
        offsets = np.cumsum([0, *(len(texts or ()) for texts in lists)])
        return Lists(offsets, codes, np.array([texts is not None for texts in lists], np.bool_), vocabulary)

    def points(self, name: str) -> Doubles:
        if name in self.state.catalog.columns:
            return self.state.catalog.column(name, PointColumn).values[self.items]
        return np.array(self._stored(name, (np.nan, np.nan)), np.float64).reshape(-1, 2)

    def count(self, event_type: str, window: float, now: float) -> Doubles:
        kind = self.state.event_types.codes.get(event_type)
        if kind is None:
            return np.zeros(len(self.items))
        return self.state.windows.count(self.items, kind, float(now - window), float(now))

    def sieve(self, condition: Filter, scope: Scope) -> Mask | None:
        """The rows that pass, if they are too many to read and the index can tell."""
        stored = self.state.catalog.stored
        if stored is None or stored.sieve is None or len(self.items) <= stored.limits.reads:
            return None
        return (
            None if all(map(self.state.catalog.holds, condition.item_fields)) else stored.sieve(condition.tree, scope)
        )

    def _stored(self, name: str, missing: Any) -> list[Any]:
        catalog = self.state.catalog
        if self._rows is None:
            assert catalog.stored
            self._rows = catalog.stored.rows(catalog, self.items, name)
        return [row.get(name, missing) for row in self._rows]
