"""The fields that a worker has no columns for, read from the state store for the items that a request needs."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nextpick.core.errors import InvalidInput, TooLarge
from nextpick.core.fields import FieldType, as_list, fit
from nextpick.core.records import Fields
from nextpick.core.settings import Settings
from nextpick.core.times import parse_time
from nextpick.state.arrays import Ints, Mask

if TYPE_CHECKING:
    from nextpick.expressions.evaluation import Scope
    from nextpick.expressions.tree import Node
    from nextpick.state.catalog import Catalog

# Which rows of a scope pass a condition, where they are too many to read.
Sieve: TypeAlias = Callable[["Node", "Scope"], Mask]

# Whole articles would fill a worker's memory. They stay in the item's document.
NOT_COLUMNS = ("text", "html", "verbatim")
_REMEMBERED = 10_000
_READ_AT_ONCE = 500
_NO_VALUES: dict[str, Any] = {}


def plain_values(fields: Fields, types: Mapping[str, FieldType]) -> dict[str, Any]:
    """What expressions can read of a document, as a column holds it: a float, a text, texts, or (lat, lon)."""
    values: dict[str, Any] = {}
    for name, stored in fields.items():
        if name in NOT_COLUMNS or (kind := types.get(name)) in (None, "vector"):
            continue
        # A value was checked when it was written, but the settings may have declared another type since.
        with suppress(InvalidInput):
            value = fit(stored, types[name])
            if kind == "list":
                value = tuple(dict.fromkeys(as_list(value)))
            elif kind == "point":
                value = float(value["lat"]), float(value["lon"])
            elif kind != "text":
                value = parse_time(value) if kind == "date" else float(value)
            values[name] = value
    return values


class StoredFields:
    """It remembers the items that were read last, since the same few are candidates again and again."""

    def __init__(self, settings: Settings, read: Callable[[Sequence[str]], list[Fields | None]]) -> None:
        self.limits, self.kept = settings.retrieval, settings.retrieval.kept(settings.preset)
        self.sieve: Sieve | None = None
        self._read = read
        self._remembered: OrderedDict[int, dict[str, Any]] = OrderedDict()

    def rows(self, catalog: "Catalog", items: Ints, wanted: str) -> list[dict[str, Any]]:
        """Each item's values. `wanted` is the field to blame if the items are too many."""
        described = items[catalog.described[items]]
        if len(described) > self.limits.most_reads:
            raise TooLarge(
                f'This needs the field "{wanted}" of {len(described):,} items, and at most {self.limits.most_reads:,} '
                'are read at once. Narrow it with a filter, or add the field to "keep" under [retrieval].'
            )
        remembered, found, unread = self._remembered, {}, []
        for item in described.tolist():
            if item in remembered:
                remembered.move_to_end(item)
                found[item] = remembered[item]
            else:
                unread.append(item)
        for start in range(0, len(unread), _READ_AT_ONCE):
            part = unread[start : start + _READ_AT_ONCE]
            for item, fields in zip(part, self._read([catalog.ids.texts[item] for item in part]), strict=True):
                others = {name: value for name, value in (fields or {}).items() if name not in self.kept}
                found[item] = remembered[item] = plain_values(others, catalog.types)
        while len(remembered) > _REMEMBERED:
            remembered.popitem(last=False)
        return [found.get(item, _NO_VALUES) for item in items.tolist()]

    def value(self, catalog: "Catalog", item: int, name: str) -> Any:
        return self.rows(catalog, np.array([item], np.int32), name)[0].get(name)

    def forget(self, item: int) -> None:
        self._remembered.pop(item, None)
