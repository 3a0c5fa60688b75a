"""Compiles with numba, and chooses where the machine code is kept for the next start."""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash

_PACKAGE = Path(__file__).parents[1]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function, **options: Any) -> _Function:
    folder = cache_folder(_PACKAGE)
    if folder is not None:
        numba.config.CACHE_DIR = folder  # type: ignore[attr-defined]
    return cast(_Function, numba.njit(cache=folder is not None, **options)(function))


@cache
def cache_folder(package: Path) -> str | None:
    """An empty name is numba's own choice, beside the source. None means that nowhere can be written.

    numba notices a change only in a kernel's own file, so after an upgrade it would keep old copies of the kernels
    that this one calls. Each installed build therefore has a folder of its own.
    """
    record = next(package.parent.glob("nextpick-*.dist-info/RECORD"), None)
    if record is None and os.access(package, os.W_OK):
        return os.environ.get("NUMBA_CACHE_DIR", "")
    build = xxhash.xxh3_64_hexdigest(record.read_bytes()) if record else "clone"
    for place in (_usual_place, _temporary_place):
        # RuntimeError is for a user who has no home.
        with suppress(OSError, RuntimeError):
            folder = place() / f"kernels-{build}"
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return str(folder)
    return None


def _usual_place() -> Path:
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(named).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nextpick"


def _temporary_place() -> Path:
    folder = Path(tempfile.gettempdir()) / f"nextpick-cache-{os.geteuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    # Whoever can write here can run code as this user.
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise PermissionError(folder)
    return folder
