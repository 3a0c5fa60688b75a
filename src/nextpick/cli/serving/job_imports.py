"""The jobs that read an upload."""

import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from nextpick.connectors.files.documents import import_documents
from nextpick.connectors.files.events import import_events
from nextpick.connectors.files.options import ImportOptions, Kind
from nextpick.connectors.files.reading import read_table, scratch_folder
from nextpick.connectors.files.report import FileReport, Imported
from nextpick.control.job_kinds import Check
from nextpick.control.project import Project
from nextpick.control.uploads import Uploads
from nextpick.core.errors import InvalidInput
from nextpick.core.progress import Progress
from nextpick.engine.list_values import check_list_values

SAMPLE_ROWS, SAMPLE_COLUMNS, SAMPLE_LENGTH = 6, 100, 80

_KINDS: dict[str, Kind] = {"events": "event", "items": "item", "users": "user"}


class _Checked(Exception):
    """Stops an import just before it would store anything."""


def check_upload(project: Project, work: Check, progress: Progress) -> dict[str, Any]:
    """A file that would be refused is a result too, with its `problem`, so that its columns can be shown."""
    found: dict[str, Any] = {"columns": [], "sample": [], "mapping": {}, "problem": None}

    def stop(report: FileReport) -> None:
        found.update(_described(report), withdrawing=report.withdrawing)
        raise _Checked

    with _beside_upload(project, work) as path:
        try:
            progress(f"Checking {path.name}", 0, None)
            found.update(_first_rows(path, work))
            _import(project, work, path, progress, stop)
        except _Checked:
            pass
        except InvalidInput as error:
            found["problem"] = str(error)
    return found


def import_upload(project: Project, work: Check, progress: Progress) -> dict[str, Any]:
    with _beside_upload(project, work) as path:
        imported = _import(project, work, path, progress, lambda report: None)
    project.follower.checkpoint(progress)
    # Last, since a job that is cut short says to import the file again.
    Uploads(project.folder).discard(work.upload)
    described = _described(imported.files[0])
    counts = {"stored": imported.stored, "unchanged": imported.unchanged, "withdrawn": imported.withdrawn}
    return described | counts | {"notes": [*described["notes"], *imported.notes]}


@contextmanager
def _beside_upload(project: Project, work: Check) -> Iterator[Path]:
    """Messages then call the file by the name that its sender knows."""
    path = Uploads(project.folder).path(work.upload)
    with chdir(path.parent):
        yield Path(path.name)


def _import(
    project: Project, work: Check, path: Path, progress: Progress, on_checked: Callable[[FileReport], None]
) -> Imported:
    kind, rest = _KINDS[work.what], (_options(work), time.time(), progress, on_checked)
    if kind == "event":
        return import_events([path], project.log, project.settings, *rest)
    check = partial(check_list_values, project.follower)
    return import_documents(kind, [path], project.log, project.follower, *rest, check=check)


def _options(work: Check) -> ImportOptions:
    if unknown := work.options.keys() - set(ImportOptions.__struct_fields__):
        raise InvalidInput(f'There is no option "{min(unknown)}". Use: {", ".join(ImportOptions.__struct_fields__)}.')
    try:
        return msgspec.convert(work.options, ImportOptions)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"The options cannot be used. {error}.") from None


def _first_rows(path: Path, work: Check) -> dict[str, Any]:
    with scratch_folder() as scratch:
        table = read_table(path, scratch, _KINDS[work.what], _options(work))
        columns = table.columns[:SAMPLE_COLUMNS]
        _, cells = next(table.batches(columns))
        shown = [[_text(cell) for cell in cells[column].head(SAMPLE_ROWS)] for column in columns]
    return {"columns": columns, "sample": list(zip(*shown, strict=True))}


def _text(cell: Any) -> str:
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else "" if cell is None else str(cell)
    return text[:SAMPLE_LENGTH]


def _described(report: FileReport) -> dict[str, Any]:
    return {
        "file": report.name,
        "rows": report.rows,
        "mapping": report.mapping,
        "notes": report.notes,
        "bad_rows": report.bad_rows.total(),
        "bad_row_details": report.describe_bad_rows() if report.bad_rows else None,
    }
