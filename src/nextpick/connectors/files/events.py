"""Imports events: checks every file first, then appends in time order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

import polars as pl

from nextpick.connectors.files.event_rows import EventRows
from nextpick.connectors.files.gorse_exports import from_gorse
from nextpick.connectors.files.moments import seconds
from nextpick.connectors.files.options import ImportOptions
from nextpick.connectors.files.reading import read_table, scratch_folder
from nextpick.connectors.files.report import FileReport, Imported
from nextpick.connectors.files.table import CHUNK_RECORDS, Table
from nextpick.connectors.files.timeline import Timeline
from nextpick.core.errors import InvalidInput
from nextpick.core.progress import Progress, silently
from nextpick.core.records import Event
from nextpick.core.settings import Settings
from nextpick.storage.log import EventLog


def import_events(
    paths: Sequence[Path],
    log: EventLog,
    settings: Settings,
    options: ImportOptions,
    now: float,
    progress: Progress = silently,
    on_checked: Callable[[FileReport], None] = lambda report: None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Imported:
    """Running an interrupted import again finishes it.

    `on_checked` hears of each file before anything is stored. `meanwhile` is called as each chunk is being stored.
    """
    if options.replace or options.merge:
        raise InvalidInput("--replace and --merge do not apply to events, which are only ever added.")
    imported = Imported([])
    with scratch_folder() as scratch:
        timeline = Timeline(scratch)
        for file, path in enumerate(paths):
            stage = f"Checking {path.name}"
            progress(stage, 0, None)
            table, own_options = from_gorse(read_table(path, scratch, "event", options), "event", options, settings)
            for rows in EventRows(table, settings, own_options):
                timeline.add(rows, file)
                progress(stage, table.report.rows, table.height)
            progress(stage, table.height, table.height)
            on_checked(table.report)
            table.report.check(skip_bad_rows=options.skip_bad_rows)
            _check_ids(table, timeline, file, options)
            imported.files.append(table.report)
        chunks = (_events(chunk, now) for bucket in timeline for chunk in bucket.iter_slices(CHUNK_RECORDS))
        # The database works without the GIL, so this thread gets on with the chunks before and after.
        with ThreadPoolExecutor(1, "store") as storer:
            following = next(chunks, None)
            while events := following:
                storing = storer.submit(log.append, events)
                meanwhile()
                following, stored = next(chunks, None), storing.result()
                imported.stored += stored
                imported.unchanged += len(events) - stored
                progress("Storing events", imported.stored + imported.unchanged, timeline.height)
    return imported


def _check_ids(table: Table, timeline: Timeline, file: int, options: ImportOptions) -> None:
    """An "id" column that really holds orders or users would silently drop most events as duplicates."""
    report = table.report
    if "id" in report.mapping and not options.skip_bad_rows and (reused := timeline.reused_id(file)):
        identity, first, second = reused
        raise InvalidInput(
            f'{report.place(second)}: the id "{identity}" is also on {report.unit} {first}, for a different event. '
            f'If "{report.mapping["id"]}" does not identify events, use --ignore {report.mapping["id"]}. '
            "To keep only the earliest event of each id, use --skip-bad-rows."
        )


def _events(rows: pl.DataFrame, now: float) -> list[Event]:
    before = [rows[field].to_list() for field in ("id", "type", "user", "item")]
    after = [rows[field].to_list() for field in ("value", "price", "basket", "recommendation", "text")]
    return list(map(Event, *before, seconds(rows["time"]).fill_null(now).to_list(), repeat(now), *after))
