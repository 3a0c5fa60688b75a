"""Recognises a file that Gorse exported, and rewrites its table in our own form for the usual import."""

from collections.abc import Callable, Iterator
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct

from nextpick.connectors.files.cells import as_values
from nextpick.connectors.files.formats.json_records import add_records
from nextpick.connectors.files.mapping import find_column
from nextpick.connectors.files.options import ImportOptions, Kind
from nextpick.connectors.files.table import DOCUMENT_ROWS, Table
from nextpick.connectors.gorse.documents import FIELD_TYPES, whole_fields
from nextpick.connectors.gorse.feedback import as_event
from nextpick.connectors.gorse.wire import Feedback, Item, User, keys_of, read_record
from nextpick.core.errors import InvalidInput
from nextpick.core.intake import type_names
from nextpick.core.records import Fields
from nextpick.core.settings import Settings
from nextpick.core.times import format_time

_RECORDS: dict[Kind, type[Struct]] = {"event": Feedback, "item": Item, "user": User}
_NOUNS = {"event": "feedback", "item": "items", "user": "users"}
# A file with all of these keys is Gorse's, whatever else it has. One with fewer must have only keys of Gorse's.
_TELLING: dict[Kind, set[str]] = {
    "event": {"FeedbackType", "UserId", "ItemId", "Comment"},
    "item": {"ItemId", "IsHidden"},
    "user": {"UserId", "Labels", "Comment"},
}
_NEEDED: dict[Kind, set[str]] = {"event": {"FeedbackType", "UserId", "ItemId"}, "item": {"ItemId"}, "user": {"UserId"}}
_TYPES_NOTED = 30
# Stands for the present, so that feedback with no time can be left for the import to date.
_UNDATED = float("inf")


def from_gorse(
    table: Table, kind: Kind, options: ImportOptions, settings: Settings | None = None
) -> tuple[Table, ImportOptions]:
    """Any other table comes back as it is, and so does one whose columns the user has mapped."""
    found = next((each for each in _RECORDS if _holds(table, each)), None)
    if found is None or options.mapping:
        return table, options
    report = table.report
    if found != kind:
        raise InvalidInput(f"{report.name} holds Gorse's {_NOUNS[found]}. Import it with `nextpick import {found}s`.")
    report.note(f"Read as an export of Gorse's {_NOUNS[kind]}.")
    ignored = {find_column(table, name, "--ignore") for name in options.ignore}
    columns = [name for name in table.columns if name.lower() in keys_of(_RECORDS[kind]) and name not in ignored]
    if others := [name for name in table.columns if name not in columns]:
        report.note(f"Ignored: {', '.join(others)}")
    meanings: dict[tuple[str, str], None] = {}
    convert = _converter(kind, ZoneInfo(options.timezone), settings or Settings(), meanings)
    own = Table(report, table.scratch, typed=True, stated_types=dict(FIELD_TYPES))
    for rows in _parts(table, columns):
        converted = {}
        for line, row in rows:
            try:
                converted[line] = convert(row)
            except InvalidInput as error:
                report.reject(line, "bad value", str(error))
        add_records(own, converted)
    if not own.height:
        report.check(skip_bad_rows=False)
    if meanings:
        counted = ", ".join(f'"{name}" as {meaning}' for name, meaning in meanings)
        report.note(f"Counted {counted}. A type that is declared under [events] in nextpick.toml counts as itself.")
    return own, ImportOptions(skip_bad_rows=options.skip_bad_rows, replace=options.replace, merge=options.merge)


def _holds(table: Table, kind: Kind) -> bool:
    columns, keys = set(table.columns), set(keys_of(_RECORDS[kind]).values())
    is_within = _NEEDED[kind] <= columns <= keys and len(columns) > 1
    return table.typed and (is_within or _TELLING[kind] <= columns)


def _parts(table: Table, columns: list[str]) -> Iterator[Iterator[tuple[int, dict[str, Any]]]]:
    for lines, cells in table.batches(columns):
        for start in range(0, len(lines), DOCUMENT_ROWS):
            values = [as_values(cells[name].slice(start, DOCUMENT_ROWS)) for name in columns]
            rows = zip(lines.slice(start, DOCUMENT_ROWS), *values, strict=True)
            yield ((line, dict(zip(columns, row, strict=True))) for line, *row in rows)


def _converter(
    kind: Kind, zone: ZoneInfo, settings: Settings, meanings: dict[tuple[str, str], None]
) -> Callable[[dict[str, Any]], Fields]:
    declared = type_names(settings)

    def event(row: dict[str, Any]) -> Fields:
        sent = read_record(row, Feedback)
        made = as_event(sent, declared, _UNDATED, None, replaces=True, zone=zone)
        if len(meanings) < _TYPES_NOTED:
            meanings[sent.feedback_type, made.type] = None
        fields = {name: getattr(made, name) for name in ("id", "type", "user", "item", "value", "text")}
        return fields | {"time": None if made.time == _UNDATED else format_time(made.time)}

    def item(row: dict[str, Any]) -> Fields:
        sent = read_record(row, Item)
        return {"id": str(sent.item_id), **whole_fields(sent, zone)}

    def user(row: dict[str, Any]) -> Fields:
        sent = read_record(row, User)
        return {"id": str(sent.user_id), **whole_fields(sent, zone)}

    return {"event": event, "item": item, "user": user}[kind]
