"""The backup's file: a ZIP of the folder's files, each with its checksum, and a list of them."""

import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec
from msgspec import Struct

from nextpick.core.errors import InvalidInput, NewerFormat, Unavailable
from nextpick.core.progress import Progress
from nextpick.storage.manifests import sync_folder

FORMAT = 1
CONTENTS_FILE = "nextpick-backup.json"

_CONTENTS_BYTES = 64 * 2**20
_PART = r"[\w-][\w.-]*"
# All else in a data folder is its owner's, and a backup must not be able to overwrite it.
_PATH = re.compile(rf"nextpick\.toml|control\.db|projects(/{_PART}){{2,6}}", re.ASCII)


class _Versioned(Struct, frozen=True):
    format: int


class Contents(_Versioned, frozen=True):
    """`projects` gives the last position of each one's log, and `files` the size of each file."""

    created: float
    projects: dict[str, int]
    files: dict[str, int]


def pack(folder: Path, file: Path, created: float, projects: dict[str, int], progress: Progress) -> Contents:
    """Empties the folder as it goes, to spare the disk."""
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    contents = Contents(FORMAT, created, projects, {name: path.stat().st_size for name, path in paths.items()})
    done, total = 0, sum(contents.files.values())
    with open(file, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        with ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr(CONTENTS_FILE, msgspec.json.encode(contents))
            for name, path in paths.items():
                progress("Compressing", done, total)
                archive.write(path, name)
                path.unlink()
                done += contents.files[name]
        stream.flush()
        os.fsync(stream.fileno())
    return contents


def contents_of(file: Path) -> Contents:
    with _opened(file) as archive:
        return _checked_contents(archive, file)


def is_backup(file: Path) -> bool:
    try:
        with _opened(file) as archive:
            return CONTENTS_FILE in archive.namelist()
    except InvalidInput:
        return False


def unpack(file: Path, folder: Path, progress: Progress) -> Contents:
    """Into an empty folder, durably. Only plain files are made, whatever the archive calls them."""
    with _opened(file) as archive:
        contents = _checked_contents(archive, file)
        done, total = 0, sum(contents.files.values())
        if total > (free := shutil.disk_usage(folder).free):
            raise Unavailable(
                f"The backup needs {total / 1e6:,.0f} MB, and the folder's disk has {free / 1e6:,.0f} MB free. "
                "Free some space, or choose another --dir."
            )
        for name, size in contents.files.items():
            progress("Unpacking and checking", done, total)
            for parent in reversed(Path(name).parents):
                (folder / parent).mkdir(mode=0o700, exist_ok=True)
            (folder / name).touch(mode=0o600, exist_ok=False)
            with archive.open(name) as packed, (folder / name).open("wb") as stream:
                shutil.copyfileobj(packed, stream)
                if stream.tell() != size:
                    raise BadZipFile(f"{name} is cut short")
                stream.flush()
                os.fsync(stream.fileno())
            done += size
    for made in {parent for name in contents.files for parent in Path(name).parents}:
        sync_folder(folder / made)
    return contents


def _checked_contents(archive: ZipFile, file: Path) -> Contents:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    if sizes.pop(CONTENTS_FILE, _CONTENTS_BYTES) >= _CONTENTS_BYTES:
        raise BadZipFile(f"it has no {CONTENTS_FILE}")
    text = archive.read(CONTENTS_FILE)
    if (found := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
        raise NewerFormat(f"{file} has format {found}, and this release reads up to {FORMAT}. Upgrade nextpick.")
    contents = msgspec.json.decode(text, type=Contents)
    for name in sizes:
        if not _PATH.fullmatch(name):
            raise InvalidInput(f"{file} holds the path {name[:200]!r}, which no backup has. Nothing was restored.")
    if sizes != contents.files:
        raise BadZipFile("its files are not those that it lists")
    return contents


@contextmanager
def _opened(file: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(file) as archive:
            yield archive
    # The last two are for a damaged header, which may seem to name a cipher or an impossible place.
    except (BadZipFile, zlib.error, EOFError, msgspec.DecodeError, RuntimeError, ValueError) as error:
        raise InvalidInput(f"{file} is damaged, or is not a backup: {error}. Use another copy.") from None
