"""The manifest of an array folder, which can be read without the numeric stack."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from nextpick.core.errors import NewerFormat, NextpickError

MANIFEST = "manifest.json"
# Format 1 always pads a field's vectors to one width. It is read as it is.
CHECKPOINT_FORMAT = 2


class Damaged(NextpickError):
    """The folder is incomplete or corrupt. The log can rebuild it."""


class Unreadable(Damaged):
    """The machine is at fault, as with a lack of memory or of permission, and the folder may be sound."""


class _Versioned(msgspec.Struct):
    format: int


class Manifest(_Versioned):
    """`digest` is a checksum of `about`, and of the arrays' types and shapes. A folder may have none."""

    about: dict[str, Any]
    checksums: dict[str, str]
    digest: str | None = None


def damaged(what: str, cause: Exception) -> Damaged:
    is_machine = isinstance(cause, OSError) and cause.errno not in (errno.ENOENT, errno.EIO)
    return (Unreadable if is_machine else Damaged)(f"{what}: {cause}")


def read_manifest(folder: Path, version: int) -> Manifest:
    try:
        text = (folder / MANIFEST).read_bytes()
        found = msgspec.json.decode(text, type=_Versioned).format
        if found > version:
            raise NewerFormat(f"{folder} has format {found}, and this release reads up to {version}. Upgrade nextpick.")
        return msgspec.json.decode(text, type=Manifest)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(f"{folder} has no readable manifest", error) from error


def manifest_checksum(folder: Path) -> str:
    """It tells one folder's contents from another's. It is empty if there is no manifest."""
    try:
        return xxhash.xxh3_64_hexdigest((folder / MANIFEST).read_bytes())
    except FileNotFoundError:
        return ""


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A folder to fill with synced files. It appears at `path` whole or not at all."""
    draft = path.with_name(f".{path.name}-{secrets.token_hex(4)}")
    draft.mkdir(parents=True)
    try:
        yield draft
        sync_folder(draft)
        draft.rename(path)
        sync_folder(path.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def numbered_folders(parent: Path) -> list[Path]:
    """The finished folders, highest number first."""
    found = (path for path in parent.glob("[0-9]*/") if path.name.isdecimal())
    return sorted(found, key=lambda path: int(path.name), reverse=True)


def remove_drafts(parent: Path) -> None:
    """Clear what a killed writer left. The caller holds the lock that writers take."""
    for draft in parent.glob(".*/"):
        shutil.rmtree(draft, ignore_errors=True)


def write_durably(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}-{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
