"""A program that writes a workbook's table as a grid, within a limit on memory. It takes a pickled `Job`."""

import pickle
import resource
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import fastexcel
import polars as pl

from nextpick.connectors.files.formats.grid import HEAD_ROWS
from nextpick.connectors.files.mapping import listed, recognised
from nextpick.connectors.files.names import REQUIRED
from nextpick.connectors.files.options import ImportOptions, Kind
from nextpick.core.errors import InvalidInput


class Job(NamedTuple):
    path: Path
    name: str
    kind: Kind
    options: ImportOptions
    target: Path
    memory: int


def unreadable(name: str, error: BaseException) -> InvalidInput:
    cause = str(error).partition("\n")[0]
    return InvalidInput(
        f"{name} cannot be read as a workbook ({cause}). "
        "If it is a zip archive, unpack it. Otherwise save it again as .xlsx or .csv."
    )


def _outcome(job: Job) -> str | Exception | None:
    """The sheet's name, if it had to be chosen."""
    try:
        # As bytes, so that the format is told from the content and not from the file's name.
        workbook = fastexcel.read_excel(job.path.read_bytes())
        sheet = _choose_sheet(workbook, job)
        with job.target.open("wb") as stream:
            _grid(workbook, sheet).write_ipc(stream)
    except (InvalidInput, OSError) as error:
        return error
    except MemoryError:
        raise
    except BaseException as error:  # noqa: BLE001 (the reader panics at some damage, and has no public type for that)
        return unreadable(job.name, error)
    return sheet if job.options.sheet is None and len(workbook.sheet_names) > 1 else None


def _choose_sheet(workbook: fastexcel.ExcelReader, job: Job) -> str:
    sheets, kind, options = workbook.sheet_names, job.kind, job.options
    if options.sheet is not None and options.sheet not in sheets:
        raise InvalidInput(f'{job.name} has no sheet "{options.sheet}" (it has: {listed(sheets)}).')
    if options.sheet is not None or len(sheets) == 1:
        return options.sheet or sheets[0]
    heads = {sheet: _grid(workbook, sheet, HEAD_ROWS)["cells"].to_list() for sheet in sheets}
    filled = [sheet for sheet in sheets if heads[sheet]] or sheets[:1]
    fitting = [
        sheet for sheet in filled if any(recognised(row, kind, options) >= set(REQUIRED[kind]) for row in heads[sheet])
    ] or filled
    if len(fitting) > 1:
        raise InvalidInput(
            f"{job.name} has several sheets that could hold {kind}s: {listed(fitting)}. Name one with --sheet."
        )
    return fitting[0]


def _grid(workbook: fastexcel.ExcelReader, sheet: str, rows: int | None = None) -> pl.DataFrame:
    frame = workbook.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes="string").to_polars()
    if frame.is_empty():
        return pl.DataFrame(schema={"line": pl.Int64, "cells": pl.List(pl.String)})
    # A workbook stores a day as its midnight.
    cells = pl.all().fill_null("").str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1")
    return frame.select(line=pl.int_range(1, pl.len() + 1), cells=pl.concat_list(cells))


def _main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A stricter limit may be in force.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (job.memory, job.memory))
    pickle.dump(_outcome(job), sys.stdout.buffer)


if __name__ == "__main__":
    _main()
