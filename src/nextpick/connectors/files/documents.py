"""Imports items or users: checks every file first, then appends those that differ from what is stored."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import msgspec

from nextpick.connectors.files.changes import Described, available_items, changes
from nextpick.connectors.files.document_rows import DocumentRows
from nextpick.connectors.files.gorse_exports import from_gorse
from nextpick.connectors.files.inference import column_type, common_type
from nextpick.connectors.files.mapping import Source, map_documents
from nextpick.connectors.files.options import ImportOptions
from nextpick.connectors.files.reading import read_table, scratch_folder
from nextpick.connectors.files.report import FileReport, Imported, counted
from nextpick.connectors.files.table import CHUNK_RECORDS, Table
from nextpick.core.errors import InvalidInput
from nextpick.core.fields import FieldType
from nextpick.core.intake import check_field_names, edit_record
from nextpick.core.progress import Progress, silently
from nextpick.core.records import Declaration, Edit, Fields, Subject
from nextpick.storage.log import EventLog

_NO_ID, _BAD_VALUE = "no id", "bad value"


def import_documents(
    subject: Subject,
    paths: Sequence[Path],
    log: EventLog,
    described: Described,
    options: ImportOptions,
    now: float,
    progress: Progress = silently,
    on_checked: Callable[[FileReport], None] = lambda report: None,
    *,
    check: Callable[[Iterable[Edit], Mapping[str, FieldType]], None],
) -> Imported:
    """`on_checked` hears of each file before anything is stored, and `check` may refuse them all.

    Running an interrupted import again finishes it.
    """
    if options.type is not None:
        raise InvalidInput("--type applies only to events.")
    if options.replace and subject != "item":
        raise InvalidInput("--replace applies only to items.")
    known = described.field_types(subject)
    absent: list[str] = []
    with scratch_folder() as scratch:
        tables = [from_gorse(read_table(path, scratch, subject, options), subject, options) for path in paths]
        mapped = [(table, map_documents(table, subject, own, known)) for table, own in tables]
        new = new_types(mapped, known)
        types = known | new
        checked = _CheckedEdits(scratch / "edits.jsonl")
        for (table, sources), (_, own) in zip(mapped, tables, strict=True):
            rows = DocumentRows(table, sources, types, own)
            checked.add(_edits(subject, rows, table, types, checked.named, now, progress))
            if fields := [f"{field} ({new[field]})" for field in sources if field in new]:
                table.report.note(f"New fields: {', '.join(fields)}.")
            if options.replace and table is tables[-1][0]:
                absent = [item for item in available_items(log, described) if item not in checked.named]
                table.report.withdrawing = len(absent)
            on_checked(table.report)
            table.report.check(skip_bad_rows=options.skip_bad_rows)
            if options.replace and table.report.bad_rows.keys() - {_BAD_VALUE, _NO_ID}:
                raise InvalidInput(
                    f"{table.report.describe_bad_rows()}\nThe ids in these rows cannot be read, so --replace would "
                    "make their items unavailable. Correct the rows, or import without --replace."
                )
        check(checked, types)
        imported = Imported([table.report for table, _ in tables])
        if new:
            log.append([Declaration(subject, new)])
        columns = {field for _, sources in mapped for field in sources}
        for count in _append(log, changes(checked, described, columns, types, options, imported)):
            imported.stored += count
            progress(f"Storing {subject}s", imported.stored + imported.unchanged, len(checked.counts))
        progress(f"Storing {subject}s", len(checked.counts), len(checked.counts))
    if checked.repeats:
        imported.notes.append(f"{counted(checked.repeats, 'row')} repeated an id. The last row of each id was kept.")
    withdrawals = (Edit("item", item, {"available": False}, now, partial=True) for item in absent)
    imported.withdrawn = sum(_append(log, withdrawals))
    return imported


class _CheckedEdits:
    """Edits waiting on disk. Only their ids stay in memory, and `named` includes those of bad rows."""

    def __init__(self, path: Path) -> None:
        self.counts: Counter[str] = Counter()
        self.named: set[str] = set()
        self.repeats = 0
        self._path = path
        self._files = 0

    def add(self, edits: Iterable[Edit]) -> None:
        with self._path.open("ab") as stream:
            for edit in edits:
                stream.write(msgspec.json.encode((self._files, edit)) + b"\n")
                self.counts[edit.id] += 1
        self._files += 1

    def __iter__(self) -> Iterator[Edit]:
        """One edit for each id. Within a file its last row holds, and several files add their fields together."""
        left, self.repeats = self.counts.copy(), 0
        held: dict[str, dict[int, Fields]] = {}
        decoder = msgspec.json.Decoder(tuple[int, Edit])
        with self._path.open("rb") as stream:
            for file, edit in map(decoder.decode, stream):
                self.repeats += file in held.setdefault(edit.id, {})
                held[edit.id][file] = edit.fields
                left[edit.id] -= 1
                if not left[edit.id]:
                    fields = {name: value for part in held.pop(edit.id).values() for name, value in part.items()}
                    yield msgspec.structs.replace(edit, fields=fields)


def new_types(mapped: list[tuple[Table, dict[str, Source]]], known: Mapping[str, FieldType]) -> dict[str, FieldType]:
    found: dict[str, list[FieldType | None]] = {}
    for table, sources in mapped:
        for field, source in sources.items():
            if field != "id" and field not in known:
                stated = "point" if source.longitude else source.stated or table.stated_types.get(source.column)
                found.setdefault(field, []).append(stated or column_type(table, source.column))
    new = {field: kind for field, kinds in found.items() if (kind := common_type(kinds))}
    check_field_names(list(new), len(known))
    return new


def _edits(
    subject: Subject,
    rows: DocumentRows,
    table: Table,
    types: Mapping[str, FieldType],
    named: set[str],
    now: float,
    progress: Progress,
) -> Iterator[Edit]:
    report = table.report
    for done, (line, document) in enumerate(rows, 1):
        if done % CHUNK_RECORDS == 0 or done == table.height:
            progress(f"Checking {Path(report.name).name}", done, table.height)
        if document["id"] in (None, ""):
            report.reject(line, _NO_ID, f'"{report.mapping["id"]}" is empty.')
            continue
        named.add(str(document["id"]))
        try:
            edit = edit_record(subject, document, types, now)
        except InvalidInput as error:
            is_nested = any(isinstance(value, dict) for value in document.values())
            report.reject(
                line, _BAD_VALUE, f"{error} Leave nested objects out with --ignore." if is_nested else str(error)
            )
        else:
            report.rows += 1
            yield edit


def _append(log: EventLog, edits: Iterator[Edit]) -> Iterator[int]:
    while chunk := list(islice(edits, CHUNK_RECORDS)):
        log.append(chunk)
        yield len(chunk)
