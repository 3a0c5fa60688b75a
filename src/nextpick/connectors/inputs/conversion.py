"""Turns the rows of a stream into records, by the importer's rules."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl
from msgspec.structs import replace

from nextpick.connectors.files.document_rows import DocumentRows
from nextpick.connectors.files.documents import new_types
from nextpick.connectors.files.event_rows import EventRows
from nextpick.connectors.files.formats.json_records import add_records
from nextpick.connectors.files.mapping import map_documents, map_events
from nextpick.connectors.files.moments import seconds
from nextpick.connectors.files.names import USUAL_NAMES, folded
from nextpick.connectors.files.options import ImportOptions, Kind
from nextpick.connectors.inputs.rows import EveryFault, HeldTable, chosen_cells, for_settings
from nextpick.control.project import Project
from nextpick.core.errors import InvalidInput
from nextpick.core.fields import FieldType
from nextpick.core.input_settings import Holds, Reading
from nextpick.core.intake import edit_record, event_type, type_names
from nextpick.core.records import Declaration, Deletion, Edit, Event, Subject, edited
from nextpick.core.settings import Settings
from nextpick.engine.list_values import refusals

KINDS: dict[Holds, Kind] = {"events": "event", "items": "item", "users": "user"}

_BEFORE_TIME, _AFTER_TIME = ("type", "user", "item"), ("value", "price", "basket", "recommendation", "text")


class Row(NamedTuple):
    """`id` and `time` are for an event that states none. The id must be the same whenever the row is read again."""

    cells: Mapping[str, Any]
    id: str = ""
    time: float | None = None


class Notation(NamedTuple):
    """How rows are written: as JSON values, or as text. `types` are those that the source declares for its columns."""

    typed: bool = True
    point_is_usual: bool = True
    types: Mapping[str, FieldType] = {}


JSON = Notation()


@dataclass
class Converted:
    """Each row's number is in `records` or in `causes`."""

    records: dict[int, Event | Edit | Deletion] = field(default_factory=dict)
    causes: dict[int, str] = field(default_factory=dict)
    new_types: dict[str, FieldType] = field(default_factory=dict)


def import_options(reading: Reading, settings: Settings, encoding: str = "utf-8") -> ImportOptions:
    """Refuses settings under which every row would be bad."""
    if reading.holds == "events":
        if unknown := reading.map.keys() - USUAL_NAMES["event"].keys():
            raise InvalidInput(
                f'In map: events have no field "{min(unknown)}". They have {", ".join(USUAL_NAMES["event"])}.'
            )
        if reading.type is not None:
            event_type(reading.type, type_names(settings))
    elif reading.type is not None:
        raise InvalidInput("The setting type applies only to events.")
    try:
        return ImportOptions(
            mapping=reading.map,
            type=reading.type,
            encoding=encoding,
            date_order=reading.date_order,
            decimal=reading.decimal,
            timezone=reading.timezone,
        )
    except InvalidInput as error:
        raise InvalidInput(for_settings(str(error))) from None


class Converter:
    """`offers` says whether to list an item is to make it available, as it is in an import."""

    def __init__(self, project: Project, reading: Reading, *, offers: bool = True) -> None:
        self._project, self._reading = project, reading
        self._offered = {"available": None} if offers and reading.holds == "items" and not reading.merge else {}
        self._options = import_options(reading, project.settings)
        self._kind = KINDS[reading.holds]
        self._subject: Subject = "user" if reading.holds == "users" else "item"
        self._usual = {name for groups in USUAL_NAMES[self._kind].values() for group in groups for name in group}

    def convert(self, rows: Mapping[int, Row], now: float, notation: Notation = JSON) -> Converted:
        converted = Converted()
        # Rows that name their columns alike go together, so that one odd message cannot change what the others mean.
        shapes: dict[tuple[str, ...], frozenset[str]] = {}
        groups: dict[frozenset[str], dict[int, Row]] = {}
        for number, row in rows.items():
            cells = chosen_cells(row.cells, self._reading)
            if (names := tuple(cells)) not in shapes:
                shapes[names] = frozenset(filter(self._has_meaning, names))
            groups.setdefault(shapes[names], {})[number] = Row(cells, row.id, row.time)
        for group in groups.values():
            self._convert(group, now, notation, converted)
        if self._kind != "event":
            numbers = sorted(converted.records)
            edits = [converted.records[number] for number in numbers]
            for index, refusal in refusals(self._project.follower, edits, converted.new_types):
                del converted.records[numbers[index]]
                converted.causes[numbers[index]] = str(refusal)
        return converted

    def store(self, converted: Converted) -> int:
        """Appends the records durably, and returns how many were new."""
        declared = [Declaration(self._subject, converted.new_types)] if converted.new_types else []
        records = list(self._creating(converted.records[number] for number in sorted(converted.records)))
        return self._project.log.append([*declared, *records]) - len(declared) if records else 0

    def _creating(self, records: Iterable[Event | Edit | Deletion]) -> Iterator[Event | Edit | Deletion]:
        """Only a whole edit brings back what was deleted."""
        exists: dict[str, bool] = {}
        for record in records:
            if isinstance(record, Edit):
                if record.id not in exists:
                    exists[record.id] = self._project.follower.document(self._subject, record.id) is not None
                if not exists[record.id]:
                    record = replace(record, fields=edited(None, record), partial=False)
            if not isinstance(record, Event):
                exists[record.id] = isinstance(record, Edit)
            yield record

    def _has_meaning(self, column: str) -> bool:
        return folded(column) in self._usual or folded(column).endswith("date")

    def _convert(self, rows: dict[int, Row], now: float, notation: Notation, converted: Converted) -> None:
        report = EveryFault("The row")
        table = HeldTable(report, typed=notation.typed, point_is_usual=notation.point_is_usual)
        table.stated_types = dict(notation.types)
        concerns_all = False
        try:
            add_records(table, {number: row.cells for number, row in rows.items()})
            if notation.typed:
                # A message may leave out what it has no value for.
                table.columns += [name for name in self._reading.map.values() if name not in table.columns]
            concerns_all = True
            if self._kind == "event":
                map_events(table, self._options)
                concerns_all = False
                self._events(table, rows, now, converted)
            else:
                map_documents(table, self._kind, self._options, ())
                concerns_all = False
                self._edits(table, rows, now, converted)
        except (InvalidInput, pl.exceptions.PolarsError, RecursionError) as error:
            if concerns_all or len(rows) == 1:
                converted.causes |= dict.fromkeys(rows, for_settings(str(error)))
                return
            # The importer would refuse a whole file for this. Here only the rows that cause it are lost.
            pairs = list(rows.items())
            for half in (pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]):
                self._convert(dict(half), now, notation, converted)
        else:
            converted.causes |= report.causes

    def _events(self, table: HeldTable, rows: dict[int, Row], now: float, converted: Converted) -> None:
        for frame in list(EventRows(table, self._project.settings, self._options)):
            before, after = frame.select(_BEFORE_TIME).rows(), frame.select(_AFTER_TIME).rows()
            columns = frame["line"], frame["id"], seconds(frame["time"]), before, after
            for number, identity, time, (kind, user, item), details in zip(*columns, strict=True):
                row = rows[number]
                time = (row.time or now) if time is None else time
                converted.records[number] = Event(identity or row.id, kind, user, item, time, now, *details)

    def _edits(self, table: HeldTable, rows: dict[int, Row], now: float, converted: Converted) -> None:
        known = self._project.follower.field_types(self._subject) | converted.new_types
        sources = map_documents(table, self._kind, self._options, known)
        new = new_types([(table, sources)], known)
        types, edits = known | new, {}
        for number, document in DocumentRows(table, sources, types, self._options):
            if document["id"] in (None, ""):
                table.report.reject(number, "no id", f'"{sources["id"].column}" is empty.')
                continue
            # A row speaks only for its own columns.
            given = {name: value for name, value in document.items() if sources[name].column in rows[number].cells}
            try:
                edit = edit_record(self._subject, given, types, now, partial=not self._reading.merge)
            except InvalidInput as error:
                is_nested = any(isinstance(value, dict) for value in given.values())
                cure = " Name paths into nested objects in map, or leave them out with ignore." if is_nested else ""
                table.report.reject(number, "bad value", f"{error}{cure}")
                continue
            edits[number] = replace(edit, fields=self._offered | edit.fields, partial=True)
        converted.records |= edits
        used = {name for edit in edits.values() for name, value in edit.fields.items() if value is not None}
        converted.new_types |= {name: kind for name, kind in new.items() if name in used}
