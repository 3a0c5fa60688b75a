from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from nextpick.core.errors import InvalidInput
from nextpick.expressions.schema import Schema
from nextpick.expressions.strings import as_lists
from nextpick.ranking.context import Context
from nextpick.ranking.rules.rule import Rule
from nextpick.ranking.sources.source import open_items
from nextpick.state.arrays import NO_ITEMS, Doubles, Ints, Longs, Mask
from nextpick.state.counters import EVER


class Cap(Rule, frozen=True, tag="cap"):
    """Keep at most `limit` items on a page that share a value of `field`, such as two per brand.

    With `fill`, a page that would be short takes the surplus items in turns, and so is never short.
    A page's caps are applied together, in `capping`.
    """

    STAGE: ClassVar = 4

    field: str
    limit: Annotated[int, Meta(ge=1)]
    fill: bool = False

    def check(self, schema: Schema) -> None:
        found = schema.field("item", self.field)
        if found.kind == "point" or found.name != self.field or found.name == "id":
            raise InvalidInput(f'A cap needs the exact name of a field that items can share, not "{self.field}".')

    def wanted(self, context: Context, gate: Mask, short: bool) -> Ints:
        if not short:
            return NO_ITEMS
        items = open_items(gate)
        items = items[np.argsort(-context.state.counters.log_counts[items, EVER], kind="stable")]
        items = items[: context.state.catalog.reach(self.field)]
        starts, codes = self.values(context, items)
        firsts = np.where(np.diff(starts) > 0, np.append(codes, 0)[starts[:-1]], np.nan)
        return items[occurrence(firsts) < self.limit][: 4 * context.count]

    def values(self, context: Context, items: Ints) -> tuple[Longs, Ints]:
        """Where each item's values start, and a small code for each. An item counts towards all its values."""
        # The settings may have dropped the field since the scenario was saved.
        self.check(context.schema)
        # As an expression reads it, so that a public key's request sees no exact birthday.
        table, kind = context.scope(items).table, context.state.catalog.types[self.field]
        if kind in ("text", "list"):
            lists = table.lists(self.field) if kind == "list" else as_lists(table.texts(self.field))
            return lists.offsets, lists.codes
        numbers = table.numbers(self.field)
        present = ~np.isnan(numbers)
        return np.r_[0, present.cumsum()], np.unique(numbers[present], return_inverse=True)[1].astype(np.int32)


def occurrence(values: Doubles) -> Longs:
    """How many equal values come before each. NaN equals nothing."""
    order = np.argsort(values, kind="stable")
    places = np.arange(len(values))
    starts = np.concatenate(([True], values[order][1:] != values[order][:-1]))[: len(values)]
    counts = np.empty(len(values), np.int64)
    counts[order] = places - np.maximum.accumulate(places * starts)
    return counts
