"""Every item's number, standing and fields, as columns."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, TypeVar

import numpy as np

from nextpick.core.errors import InvalidInput
from nextpick.core.fields import FieldType, fit
from nextpick.core.records import Edit
from nextpick.expressions.table import Vocabulary
from nextpick.state.arrays import ArrayState, Doubles, Ints, Longs, Mask, grown, kernel
from nextpick.state.columns import COLUMN_OF, Column, ListColumn, NumberColumn, TextColumn
from nextpick.state.interest import EventRows
from nextpick.state.stored_fields import NOT_COLUMNS, StoredFields
from nextpick.state.variants import Variants
from nextpick.storage.array_folders import Arrays, nest, pack, unnest, unpack

_Column = TypeVar("_Column", bound=Column)

# With the id of its first post, this names the group of a story.
STORY = "story:"


class Catalog(ArrayState):
    """Items are numbered from 0 in the order that the log first names them. Arrays may have spare rows.

    With `stored`, only the fields that it keeps have columns.
    """

    PER_ITEM: ClassVar = {"offered": 0, "described": 0, "deleted": 0, "arrived": np.inf}

    def __init__(self, declared: Mapping[str, FieldType], stored: StoredFields | None = None) -> None:
        self.stored = stored
        self.ids = Vocabulary()
        self.types: dict[str, FieldType] = {}
        self.columns: dict[str, Column] = {}
        self.offered: Mask = np.zeros(0, np.bool_)
        self.described: Mask = np.zeros(0, np.bool_)
        self.deleted: Mask = np.zeros(0, np.bool_)
        self.arrived: Doubles = np.zeros(0)
        self.variants = Variants()
        self.arrivals: Ints = np.zeros(0, np.int32)
        self.arrival_count: Longs = np.zeros(1, np.int64)
        self.declare(declared)

    def __len__(self) -> int:
        return len(self.ids.texts)

    @property
    def leaders(self) -> Ints:
        """For each item, the one that stands for it in the models."""
        return self.variants.leaders

    def declare(self, types: Mapping[str, FieldType]) -> None:
        for name, kind in types.items():
            if name not in self.types:
                self.types[name] = kind
                if name not in NOT_COLUMNS and self.holds(name):
                    self.columns[name] = COLUMN_OF[kind]()
                    self.columns[name].reserve(len(self.offered))

    def holds(self, field: str) -> bool:
        """Whether the field can be read for the whole catalog at little cost."""
        return self.stored is None or field in self.stored.kept or field == "id"

    def reach(self, field: str) -> int | None:
        """For how many items a field is worth reading where fewer would do. None is all."""
        return None if self.stored is None or self.holds(field) else self.stored.limits.reads

    def reserve(self, items: int) -> None:
        super().reserve(items)
        self.variants.reserve(len(self.offered))
        for column in self.columns.values():
            column.reserve(len(self.offered))

    def column(self, name: str, kind: type[_Column]) -> _Column:
        column = self.columns[name]
        assert isinstance(column, kind)
        return column

    def find(self, ids: Sequence[str]) -> Ints:
        """The numbers of those ids that are known."""
        numbers = list(map(self.ids.codes.get, ids))
        return np.array([number for number in numbers if number is not None] if None in numbers else numbers, np.int32)

    def title(self, item: int) -> str:
        if self.stored and not self.holds("title"):
            return self.stored.value(self, item, "title") or self.ids.texts[item]
        return self.column("title", TextColumn).text(item) or self.ids.texts[item]

    def titles(self) -> TextColumn:
        """Every title that is held in memory."""
        if self.holds("title"):
            return self.column("title", TextColumn)
        blank = TextColumn()
        blank.reserve(len(self.offered))
        return blank

    def categories(self, item: int) -> list[str]:
        return self.column("category", ListColumn).texts(item)

    def newest(self, count: int, gate: Mask | None = None) -> Ints:
        """The last open items to arrive, newest first."""
        return _newest(self.arrivals[: self.arrival_count[0]], self.offered if gate is None else gate, count)

    def born(self, items: Ints, now: float) -> Doubles:
        """When each item was published or, if it has no such date in the past, first seen."""
        return _born(self.column("published", NumberColumn).values, self.arrived, items, float(now))

    def sight(self, events: EventRows, *, offer: bool) -> None:
        """An item that was never described is offered from its first event on, if `offer`."""
        if len(unseen := _sight(self.arrived, events)):
            self.offered[unseen] = offer & ~self.deleted[unseen]
            self._arrive(unseen)

    def edit(self, item: int, edit: Edit) -> None:
        if edit.partial and self.deleted[item]:
            return
        if np.isinf(self.arrived[item]):
            self.arrived[item] = edit.time
            self._arrive([item])
        replaces = (self.described[item] or self.deleted[item]) and not edit.partial
        fields = dict.fromkeys(self.columns) | edit.fields if replaces else edit.fields
        self._set(item, self._keeping_story(item, fields))
        self.described[item], self.deleted[item] = True, False
        self.offered[item] = self.column("available", NumberColumn).values[item] != 0

    def delete(self, item: int, *, stay_in_group: bool) -> None:
        self._set(item, {name: None for name in self.columns if name != "group" or not stay_in_group})
        self.offered[item], self.described[item], self.deleted[item] = False, False, True

    def fold(self, repost: int, original: int) -> None:
        """Puts a post in the story of an earlier one, unless it has a group already."""
        groups = self.column("group", TextColumn)
        if groups.codes[repost] < 0:
            story = {"group": groups.text(original) or STORY + self.ids.texts[original]}
            self._set(original, story)
            self._set(repost, story)

    def save(self) -> Arrays:
        # Fields are stored by position, since a user's field name is no safe file name.
        columns = {str(index): column.save() for index, column in enumerate(self.columns.values())}
        plain = pack((self.ids.texts, list(self.types.items())))
        return nest({"items": super().save(), "variants": self.variants.save(), "plain": {"data": plain}} | columns)

    def load(self, arrays: Arrays) -> None:
        parts = unnest(arrays)
        ids, types = unpack(parts["plain"]["data"])
        self.ids, self.types, self.columns = Vocabulary.of(ids), {}, {}
        self.declare(dict(types))
        super().load(parts["items"])
        self.variants.load(parts["variants"])
        for index, column in enumerate(self.columns.values()):
            column.load(parts[str(index)])

    def _keeping_story(self, item: int, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        """A post stays in its story when it is edited, or those who had it would be served its reposts."""
        group = self.column("group", TextColumn).text(item)
        return {**fields, "group": fields.get("group") or group} if group and group.startswith(STORY) else fields

    def _arrive(self, items: Ints | list[int]) -> None:
        start = int(self.arrival_count[0])
        self.arrival_count[0] = end = start + len(items)
        self.arrivals = grown(self.arrivals, end)
        self.arrivals[start:end] = items

    def _set(self, item: int, fields: Mapping[str, Any]) -> None:
        if self.stored:
            self.stored.forget(item)
        groups = self.column("group", TextColumn).codes
        old_group = int(groups[item])
        for name, value in fields.items():
            if column := self.columns.get(name):
                column.set(item, self._fitted(name, value))
        if old_group != groups[item]:
            self.variants.move(item, old_group, int(groups[item]))

    def _fitted(self, name: str, value: Any) -> Any:
        # A value was checked when it was written, but the settings may have declared another type since.
        if value is not None:
            with suppress(InvalidInput):
                return fit(value, self.types[name])
        return None


@kernel
def _sight(arrived: Doubles, events: EventRows) -> Ints:
    """Dates each item no later than its events, and gives those that had no date, in order."""
    unseen, count = np.empty(len(events), np.int32), 0
    for row in range(len(events)):
        item = unseen[count] = events[row]["item"]
        count += arrived[item] == np.inf
        arrived[item] = min(arrived[item], events[row]["time"])
    return unseen[:count]


@kernel
def _newest(arrivals: Ints, gate: Mask, count: int) -> Ints:
    found, filled = np.empty(min(count, len(arrivals)), np.int32), 0
    for place in range(len(arrivals) - 1, -1, -1):
        if filled == len(found):
            break
        found[filled] = arrivals[place]
        filled += gate[arrivals[place]]
    return found[:filled]


@kernel
def _born(published: Doubles, arrived: Doubles, items: Ints, now: float) -> Doubles:
    born = np.empty(len(items))
    for row in range(len(items)):
        born[row] = published[items[row]] if published[items[row]] <= now else arrived[items[row]]
    return born
