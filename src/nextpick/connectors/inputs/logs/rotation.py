"""Finds the parts of a log: the current file, and those that it was rotated to."""

import glob
import os
import re
import stat
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from nextpick.core.backend_settings import expanded
from nextpick.core.errors import InvalidInput
from nextpick.core.input_settings import FileInput

# A rotated file that has been quiet for so many seconds has no writer left.
SETTLE = 300.0
_STAMP = r"[._-][0-9][0-9._:T-]*"


class Part(NamedTuple):
    """A `stray` has only the inode of a file that was read, so it is ours only if its content says so."""

    path: Path
    file: BinaryIO
    status: os.stat_result
    is_current: bool = False
    stray: bool = False

    @property
    def version(self) -> tuple[int, int]:
        return self.status.st_size, self.status.st_mtime_ns

    @property
    def is_quiet(self) -> bool:
        return time.time() - self.status.st_mtime > SETTLE


class Parts:
    def __init__(self, spec: FileInput) -> None:
        self.path = _absolute(spec.path)
        self._pattern = None if spec.rotated is None else str(self.path.parent / expanded(spec.rotated))
        name, stem, suffix = map(re.escape, (self.path.name, self.path.stem, self.path.suffix))
        self._usual = re.compile(rf"(?:{name}{_STAMP}|{stem}{_STAMP}{suffix})(?:\.gz)?")
        # Files that were current stay open, so that one can be read to its end wherever it goes, deleted or not.
        self._held: dict[int, BinaryIO] = {}
        self._opened: list[BinaryIO] = []

    def look(self, inodes: Collection[int]) -> list[Part]:
        """The oldest first. Their files are open until the next look."""
        self._close_opened()
        found: dict[int, Part] = {}
        # The current file is opened first: if it is renamed just after, the listing finds the same inode.
        if current := self._open(self.path):
            found[current.status.st_ino] = current._replace(is_current=True)
            if current.status.st_ino not in self._held:
                self._held[current.status.st_ino] = os.fdopen(os.dup(current.file.fileno()), "rb", buffering=0)
        for path, stray in self._others(inodes):
            if part := self._open(path):
                found.setdefault(part.status.st_ino, part._replace(stray=stray))
        for inode, held in list(self._held.items()):
            if inode not in found or found[inode].stray:
                self._opened.append(file := os.fdopen(os.dup(held.fileno()), "rb"))
                found[inode] = Part(self.path, file, os.fstat(file.fileno()))
        return sorted(found.values(), key=lambda part: (part.is_current, part.status.st_mtime_ns))

    def let_go(self, part: Part) -> None:
        """Call it once the part is read to its end."""
        if not part.is_current and time.time() - part.status.st_ctime > SETTLE and part.status.st_ino in self._held:
            self._held.pop(part.status.st_ino).close()

    def close(self) -> None:
        self._opened += self._held.values()
        self._close_opened()

    def _others(self, inodes: Collection[int]) -> list[tuple[Path, bool]]:
        named = [Path(name) for name in glob.glob(self._pattern)] if self._pattern else []  # noqa: PTH207
        strays = []
        with os.scandir(self.path.parent) as entries:
            for entry in entries:
                if self._pattern is None and self._usual.fullmatch(entry.name):
                    named.append(Path(entry))
                elif entry.inode() in inodes and entry.is_file() and os.access(entry, os.R_OK):
                    strays.append(Path(entry))
        return [(path, False) for path in named] + [(path, True) for path in strays]

    def _open(self, path: Path) -> Part | None:
        with suppress(FileNotFoundError):
            # Opening a pipe would wait for its writer.
            if stat.S_ISREG(path.stat().st_mode):
                self._opened.append(file := path.open("rb"))
                return Part(path, file, os.fstat(file.fileno()))
            if path == self.path:
                raise InvalidInput(f"{path} is not a regular file. Give the path of the log itself.")
        return None

    def _close_opened(self) -> None:
        while self._opened:
            self._opened.pop().close()


def _absolute(written: str) -> Path:
    if not (path := Path(expanded(written)).expanduser()).is_absolute():
        raise InvalidInput(f'The path "{written}" would depend on where nextpick is started. Give it in full.')
    return path
