"""Excel workbooks. Each is read by `sheets`, in a process of its own.

The reader allocates a sheet's whole rectangle, so one stray cell far from the table would abort this process.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from uuid import uuid4
from zipfile import BadZipFile, ZipFile, is_zipfile

import polars as pl

from nextpick.connectors.files.formats import sheets
from nextpick.connectors.files.formats.grid import fill_table
from nextpick.connectors.files.options import ImportOptions, Kind
from nextpick.connectors.files.table import Table, batch_rows
from nextpick.core.errors import TooLarge

UNPACKED_BYTES = 2**30
MEMORY_BYTES, MEMORY_PER_UNPACKED_BYTE = 2 * 2**30, 8


def read_spreadsheet(table: Table, path: Path, kind: Kind, options: ImportOptions) -> None:
    name, target = table.report.name, table.scratch / uuid4().hex
    table.report.unit = "row"
    memory = MEMORY_BYTES + MEMORY_PER_UNPACKED_BYTE * _unpacked_size(path, name)
    job = pickle.dumps(sheets.Job(path, name, kind, options, target, memory))
    # Each thread's stack counts as memory, so a machine with many cores would leave none for the cells.
    environment = os.environ | {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-m", sheets.__name__]
    reader = subprocess.run(command, input=job, capture_output=True, env=environment, check=False)
    if reader.returncode:
        raise TooLarge(
            f"{name} could not be read within {memory // 2**20:,} MiB of memory, the limit for its size. Delete any "
            "stray cells far below or beside the table (Ctrl+End goes to the last), or save the table as CSV."
        )
    chosen: str | Exception | None = pickle.loads(reader.stdout)
    if isinstance(chosen, Exception):
        raise chosen
    if chosen is not None:
        table.report.note(f'Read the sheet "{chosen}".')
    with target.open("rb") as stream:
        grid = pl.read_ipc(stream)
    width = len(grid["cells"][0]) if grid.height else 0
    fill_table(table, grid.iter_slices(batch_rows(width)), kind, options)


def _unpacked_size(path: Path, name: str) -> int:
    """As the archive states it. One that understates it meets the limit on memory."""
    if not is_zipfile(path):
        return path.stat().st_size
    try:
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except (BadZipFile, NotImplementedError, UnicodeError) as error:
        raise sheets.unreadable(name, error) from None
    if size > UNPACKED_BYTES:
        raise TooLarge(f"{name} unpacks to over {UNPACKED_BYTES:,} bytes, the limit for a workbook. Use CSV.")
    return size
