"""`nextpick import` and `nextpick export`."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import typer

from nextpick.cli.collecting import collecting_seldom
from nextpick.cli.output import note, progress_bars, say
from nextpick.cli.status_file import remember_status
from nextpick.cli.wiring import open_project
from nextpick.connectors.files.options import DateOrder, DecimalMark, ImportOptions
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.records import Subject
from nextpick.core.switching import switch_threads_often
from nextpick.engine.list_values import check_list_values

if TYPE_CHECKING:
    from nextpick.connectors.files.report import FileReport, Imported
    from nextpick.control.project import Project

What: TypeAlias = Annotated[Literal["events", "items", "users"], typer.Argument(help="What the file holds.")]

_SUBJECTS: dict[str, Subject] = {"items": "item", "users": "user"}
# Profiles wait in memory until a checkpoint, and each checkpoint writes whole profiles again.
_RECORDS_PER_CHECKPOINT = 4_000_000


def _option(name: str, metavar: str | None, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description)


def import_command(
    context: typer.Context,
    what: What,
    files: Annotated[list[Path], typer.Argument(help="CSV, TSV, ::, JSON, JSON Lines, Parquet or xlsx; gzipped too.")],
    mapping: Annotated[
        list[str] | None, _option("--map", "FIELD=COLUMN", "A field's column, as in user=CustomerID. Repeatable.")
    ] = None,
    columns: Annotated[
        str | None, _option("--columns", "NAMES", "For a file with no header: user,item,-,type,time. - skips one.")
    ] = None,
    ignore: Annotated[list[str] | None, _option("--ignore", "COLUMN", "Leave a column out. Repeatable.")] = None,
    event_type: Annotated[str | None, _option("--type", "TYPE", "The type of events that state none.")] = None,
    replace: Annotated[bool, _option("--replace", None, "Make items missing from the files unavailable.")] = False,
    merge: Annotated[bool, _option("--merge", None, "Change only the values that a row has.")] = False,
    skip_bad_rows: Annotated[bool, _option("--skip-bad-rows", None, "Import the good rows, and list the bad.")] = False,
    encoding: Annotated[str, _option("--encoding", "NAME", "Such as cp1252, gb18030 or utf-16.")] = "utf-8",
    date_order: Annotated[DateOrder | None, _option("--date-order", None, "How to read 03/04/2026.")] = None,
    decimal: Annotated[DecimalMark | None, _option("--decimal", None, "The sign that marks decimals.")] = None,
    timezone: Annotated[str, _option("--timezone", "ZONE", "For times that state none, as in Europe/Berlin.")] = "UTC",
    sheet: Annotated[str | None, _option("--sheet", "NAME", "The sheet of a workbook to read.")] = None,
) -> None:
    """Import events, items or users. Every file is checked before anything is stored."""
    from nextpick.connectors.files.documents import import_documents
    from nextpick.connectors.files.events import import_events

    options = ImportOptions(
        mapping=mapped_columns(mapping or []),
        columns=tuple(name.strip() for name in columns.split(",")) if columns else (),
        ignore=tuple(ignore or ()),
        type=event_type,
        encoding=encoding,
        sheet=sheet,
        date_order=date_order,
        decimal=decimal,
        timezone=timezone,
        skip_bad_rows=skip_bad_rows,
        replace=replace,
        merge=merge,
    )
    with open_project(context) as project:
        log, now = project.log, time.time()
        with progress_bars() as progress:
            if what == "events":
                switch_threads_often()
                follow = _following(project)
                with collecting_seldom():
                    imported = import_events(
                        files, log, project.settings, options, now, progress, describe_file, follow
                    )
            else:
                subject, check = _SUBJECTS[what], partial(check_list_values, project.follower)
                imported = import_documents(
                    subject, files, log, project.follower, options, now, progress, describe_file, check=check
                )
        # Said first, since the records are stored whatever becomes of the checkpoint.
        _summarize(imported, what.removesuffix("s"))
        with progress_bars() as progress:
            project.follower.checkpoint(progress)
        remember_status(project)


def _following(project: "Project") -> Callable[[], None]:
    """Applies events to the state while later ones are being stored."""
    saved, has_failed = project.log.last_position(), False

    def follow() -> None:
        nonlocal saved, has_failed
        if has_failed:
            return
        try:
            project.follower.catch_up()
            if (position := project.log.last_position()) - saved >= _RECORDS_PER_CHECKPOINT:
                project.follower.checkpoint()
                saved = position
        except (Unavailable, OSError):
            # The log may still take the rest. The last checkpoint tries again, and reports it.
            has_failed = True

    return follow


def export_command(
    context: typer.Context,
    what: What,
    file: Annotated[Path, typer.Argument(help="Its ending chooses the format: .csv, .jsonl or .parquet.")],
) -> None:
    """Export events, items or users. Importing the file restores them."""
    from nextpick.connectors.files.export import export_documents, export_events
    from nextpick.connectors.files.report import counted

    with open_project(context) as project, progress_bars() as progress:
        if what == "events":
            count = export_events(file, project.log, progress)
        else:
            count = export_documents(_SUBJECTS[what], file, project.follower, progress)
    say(f"Exported {counted(count, what.removesuffix('s'))} to {file}.")


def mapped_columns(mapping: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in mapping:
        field, _, column = (part.strip() for part in pair.partition("="))
        if not field or not column or pairs.setdefault(field, column) != column:
            raise InvalidInput(f'--map "{pair}": give each field one column, as in --map user=CustomerID.')
    return pairs


def describe_file(report: "FileReport") -> None:
    pairs = (field if field == column else f"{field}={column}" for field, column in report.mapping.items())
    note(f"{report.name}: read {', '.join(pairs)}")
    if report.ignored:
        note(f"  Ignored: {', '.join(report.ignored)}")
    for sentence in report.notes:
        note(f"  {sentence}")


def _summarize(imported: "Imported", noun: str) -> None:
    from nextpick.connectors.files.report import counted

    for report in imported.files:
        if report.bad_rows:
            note(report.describe_bad_rows())
    for sentence in imported.notes:
        note(sentence)
    sentences = [f"Imported {counted(imported.stored, noun)}."]
    if imported.unchanged:
        sentences.append(f"Already stored: {imported.unchanged:,}.")
    if skipped := sum(report.bad_rows.total() for report in imported.files):
        sentences.append(f"Skipped {counted(skipped, 'bad row')}.")
    if imported.withdrawn:
        sentences.append(f"Made {counted(imported.withdrawn, 'missing item')} unavailable.")
    say(" ".join(sentences))
