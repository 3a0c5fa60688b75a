"""Disk space that is kept for the day when there is none, since even to read a database SQLite makes side files."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

RESERVE_FILE = "reserve"
_BYTES = 2**20


def keep_reserve(root: Path) -> None:
    with suppress(OSError):
        if _held(root) < _BYTES and shutil.disk_usage(root).free > 4 * _BYTES:
            _fill(root)


@contextmanager
def drawing_on_reserve(root: Path) -> Iterator[None]:
    """If the disk is full, frees the reserve, and afterwards takes back as much as is left."""
    is_drawn = False
    with suppress(OSError):
        if shutil.disk_usage(root).free < _BYTES:
            os.truncate(root / RESERVE_FILE, 0)
            is_drawn = True
    try:
        yield
    finally:
        if is_drawn:
            with suppress(OSError):
                _fill(root)


def _held(root: Path) -> int:
    path = root / RESERVE_FILE
    return path.stat().st_size if path.exists() else 0


def _fill(root: Path) -> None:
    (root / RESERVE_FILE).touch(mode=0o600)
    (root / RESERVE_FILE).write_bytes(bytes(_BYTES))
