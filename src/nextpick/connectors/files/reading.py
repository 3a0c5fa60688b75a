"""Opens a file of any format as a table."""

import fcntl
import gzip
import os
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from uuid import uuid4

from nextpick.connectors.files.formats.delimited import read_delimited
from nextpick.connectors.files.formats.json_records import DOCUMENT_BYTES, read_json
from nextpick.connectors.files.formats.parquet import read_parquet
from nextpick.connectors.files.formats.spreadsheet import read_spreadsheet
from nextpick.connectors.files.formats.text import LINE_CHARACTERS, text_blocks
from nextpick.connectors.files.options import ImportOptions, Kind
from nextpick.connectors.files.report import FileReport
from nextpick.connectors.files.table import Table, check_unpacked
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.times import MINUTE

# Real tables shrink some 5 to 30 times.
UNPACKED_RATIO = 200
_SCRATCH_PREFIX = "nextpick-import-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        _remove_abandoned()
        with TemporaryDirectory(prefix=_SCRATCH_PREFIX) as folder, _locked(Path(folder)):
            yield Path(folder)
    except OSError as error:
        raise Unavailable(f"A file could not be used: {error}. If the disk is full, free some or set TMPDIR.") from None


def _remove_abandoned() -> None:
    """An import that was killed leaves users' rows behind, where no erasure reaches."""
    for folder in Path(gettempdir()).glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):
            found = folder.lstat()
            # A new folder may not be locked yet.
            if found.st_uid == os.getuid() and found.st_mtime < time.time() - MINUTE:
                with _locked(folder):
                    shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def read_table(path: Path, scratch: Path, kind: Kind, options: ImportOptions) -> Table:
    """The content decides the format, since files are often misnamed."""
    table = Table(FileReport(str(path)), scratch)
    name, is_named_json = str(path), bool({".json", ".jsonl", ".ndjson"} & set(map(str.lower, path.suffixes[-2:])))
    if _signature(path).startswith(b"\x1f\x8b"):
        path = _unpacked(path, scratch)
    signature = _signature(path)
    if signature == b"PAR1":
        read_parquet(table, path)
    elif signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        read_spreadsheet(table, path, kind, options)
    else:
        longest_line = DOCUMENT_BYTES if is_named_json else LINE_CHARACTERS
        with closing(text_blocks(path, name, options.encoding, longest_line)) as blocks:
            first = next(blocks, "")
            if is_named_json or "".join(first[:100].split()).startswith(('{"', '[{"')):
                read_json(table, chain([first], blocks))
            else:
                read_delimited(table, chain([first], blocks), kind, options)
    if table.typed and options.columns:
        raise InvalidInput(f"{name} names its own columns, so --columns does not apply. Use --map instead.")
    if not table.height:
        table.report.check(skip_bad_rows=False)
    return table


def _signature(path: Path) -> bytes:
    if not path.is_file():
        cause = "is not a regular file" if path.exists() else "does not exist"
        raise InvalidInput(f"{path} {cause}. Give the path of a saved file.")
    try:
        with path.open("rb") as stream:
            return stream.read(4)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def _unpacked(path: Path, scratch: Path) -> Path:
    target, allowed = scratch / uuid4().hex, UNPACKED_RATIO * path.stat().st_size
    try:
        with gzip.open(path) as packed, target.open("wb") as unpacked:
            while chunk := packed.read(2**20):
                check_unpacked(packed.tell(), allowed, str(path), "Unpack it first.")
                unpacked.write(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInput(f"{path} is a damaged gzip file ({error}). Copy or export it again.") from None
    return target
