"""The manifest of an array folder, which can be read without the numeric stack."""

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


class Damaged(NextpickError):
    """The folder is incomplete or corrupt. The log can rebuild it."""


class _Versioned(msgspec.Struct):
    format: int


class Manifest(_Versioned):
    about: dict[str, Any]
    checksums: dict[str, str]


def read_manifest(folder: Path, version: int) -> Manifest:
    try:
        text = (folder / MANIFEST).read_bytes()
        found = msgspec.json.decode(text, type=_Versioned).format
        if found > version:
            raise NewerFormat(f"{folder} has format {found}, and this release reads up to {version}. Upgrade nextpick.")
        return msgspec.json.decode(text, type=Manifest)
    except (OSError, msgspec.DecodeError) as error:
        raise Damaged(f"{folder} has no readable manifest: {error}") from error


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
    return sorted(parent.glob("[0-9]*/"), key=lambda path: (len(path.name), path.name), reverse=True)


def remove_drafts(parent: Path) -> None:
    """Clear what a killed writer left. The caller holds the lock that writers take."""
    for draft in parent.glob(".*/"):
        shutil.rmtree(draft, ignore_errors=True)


def write_durably(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}-{os.getpid()}")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
