"""The limit on distinct values in a list field of the items. Every way in asks here before it stores an edit."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from nextpick.core import limits
from nextpick.core.errors import TooLarge
from nextpick.core.fields import FieldType, as_list
from nextpick.core.records import Declaration, Edit, Record

if TYPE_CHECKING:
    from nextpick.engine.follower import Follower
    from nextpick.state.columns import ListColumn


def check_list_values(follower: "Follower", records: Iterable[Record], types: Mapping[str, FieldType]) -> None:
    for _, refusal in refusals(follower, records, types):
        raise refusal


def refusals(
    follower: "Follower", records: Iterable[Record], types: Mapping[str, FieldType]
) -> Iterator[tuple[int, TooLarge]]:
    """The index of each edit that would take a field past the limit, once the others before it are stored.

    `records` may be read several times. `types` need not name the fields that a declaration at their head does.
    """
    # Here, so that commands which store nothing start without the numeric stack.
    from nextpick.state.columns import ListColumn
    from nextpick.state.stored_fields import NOT_COLUMNS

    if type(first := next(iter(records), None)) is Declaration:
        types = {**types, **first.types}
    with follower.reading() as engine:
        catalog = engine.state.catalog
        # A field that no worker holds needs no limit.
        columns = {
            name: catalog.column(name, ListColumn) if name in catalog.columns else ListColumn()
            for name, kind in (dict(types) | catalog.types).items()
            if kind == "list" and name not in NOT_COLUMNS and catalog.holds(name)
        }
    everyone_is_an_item = follower.settings.preset == "people"

    def lists() -> Iterator[tuple[int, str, dict[str, list[str]]]]:
        for index, record in enumerate(records):
            if type(record) is Edit and (record.subject == "item" or everyone_is_an_item):
                fields = record.fields
                yield index, record.id, {name: as_list(fields[name]) for name in fields.keys() & columns.keys()}

    if not _may_exceed(columns, (fields for _, _, fields in lists())):
        return
    tallies = {name: _Tally(column) for name, column in columns.items()}
    for index, id, fields in lists():
        # For one edit at a time, so that requests go on between them.
        with follower.reading():
            item = catalog.ids.codes.get(id)
            full = [name for name, values in fields.items() if not tallies[name].has_room(id, item, set(values))]
            for name in () if full else fields:
                tallies[name].replace(id, item, set(fields[name]))
        if full:
            message = (
                f'With "{id}", the field "{min(full)}" would have over {limits.DISTINCT_LIST_VALUES:,} distinct '
                "values, which is the limit. Leave out values that only one item has, such as ids."
            )
            yield index, TooLarge(message)


def _may_exceed(columns: Mapping[str, "ListColumn"], edits: Iterable[Mapping[str, list[str]]]) -> bool:
    """Counts every value that a field has had, which takes no look at its items."""
    new: dict[str, set[str]] = {name: set() for name in columns}
    for fields in edits:
        for name, values in fields.items():
            known = columns[name].vocabulary.codes
            new[name].update(value for value in values if value not in known)
            if values and len(known) + len(new[name]) > limits.DISTINCT_LIST_VALUES:
                return True
    return False


class _Tally:
    """A field as it would be after some edits that are not yet stored."""

    def __init__(self, column: "ListColumn") -> None:
        self._column, self._growth = column, 0
        self._holders: Counter[str] = Counter()
        self._rows: dict[str, tuple[str, ...]] = {}

    def has_room(self, id: str, item: int | None, values: set[str]) -> bool:
        growth = self._growth_from(self._row(id, item), values)
        return growth <= 0 or self._column.holders().in_use + self._growth + growth <= limits.DISTINCT_LIST_VALUES

    def replace(self, id: str, item: int | None, values: set[str]) -> None:
        if (old := self._row(id, item)) != values:
            self._growth += self._growth_from(old, values)
            self._holders.update(values - old)
            self._holders.subtract(old - values)
            self._rows[id] = tuple(values)

    def _row(self, id: str, item: int | None) -> set[str]:
        if id in self._rows:
            return set(self._rows[id])
        return set(self._column.texts(item)) if item is not None and item < len(self._column.present) else set()

    def _growth_from(self, old: set[str], new: set[str]) -> int:
        return sum(self._held(text) == 0 for text in new - old) - sum(self._held(text) == 1 for text in old - new)

    def _held(self, text: str) -> int:
        code = self._column.vocabulary.codes.get(text)
        return self._holders[text] + (0 if code is None else int(self._column.holders().counts[code]))
