"""How far a file has been read. A file is known by its content, since names and inodes are both used again."""

import gzip
import os
import zlib
from collections.abc import Iterable, Sequence
from typing import BinaryIO, cast

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

LINE_BYTES = 32 * 2**20
# A packed file that is still being written ends early.
UNFINISHED = (EOFError, zlib.error, gzip.BadGzipFile)
_MARK_BYTES = 4096


class Layout(Struct, frozen=True):
    """JSON Lines have no separator."""

    separator: str = ""
    header: tuple[str, ...] = ()


class Cursor(Struct, frozen=True):
    """`head` and `tail` are hashes of the first and the last bytes between `start` and `offset`.

    `chain` is a hash of every line so far. `finished` is the size and time at which no byte was left to read.
    """

    start: int = 0
    offset: int = 0
    line: int = 0
    head: str = ""
    tail: str = ""
    chain: str = ""
    layout: Layout | None = None
    inode: int = 0
    finished: tuple[int, int] | None = None
    is_current: bool = False


def chained(chain: str, line: bytes) -> str:
    """Stored ids rest on this: it must never change."""
    return xxh3_128_hexdigest(chain.encode() + line.rstrip(b"\r\n"))


class Tape:
    """An open file, plain or gzipped, that is read onwards from the best of the known cursors."""

    def __init__(self, file: BinaryIO) -> None:
        self._descriptor = file.fileno()
        self.is_packed = os.pread(self._descriptor, 2, 0) == b"\x1f\x8b"
        file.seek(0)
        self._stream = cast(BinaryIO, gzip.GzipFile(fileobj=file)) if self.is_packed else file
        self.cursor, self._head, self._tail = Cursor(), b"", b""

    def find(self, known: Iterable[Cursor]) -> Cursor | None:
        """Goes to the furthest cursor that this file has the content of, or else to its first byte."""
        for cursor in sorted(known, key=lambda cursor: -cursor.offset):
            if cursor.offset > cursor.start and (marks := self._marks(cursor)):
                self.cursor, (self._head, self._tail) = cursor, marks
                self._stream.seek(cursor.offset)
                return cursor
        start = self._past_hole()
        self.cursor = Cursor(start, start)
        self._stream.seek(start)
        return None

    def is_short_copy(self, cursor: Cursor) -> bool:
        """Whether it starts as the cursor's file does, and ends before the cursor: a copy that is being made."""
        is_long = cursor.offset - cursor.start > _MARK_BYTES
        same_start = is_long and xxh3_64_hexdigest(self._read(cursor.start, _MARK_BYTES)) == cursor.head
        return same_start and not self._read(cursor.offset - 1, 1)

    def rewind(self) -> None:
        self._stream.seek(self.cursor.offset)

    def line(self) -> bytes:
        return self._stream.readline(LINE_BYTES)

    def advance(self, lines: Sequence[bytes], chain: str, layout: Layout | None) -> bool:
        """False if the file was truncated meanwhile, so that these lines may be of two files."""
        taken, before = b"".join(lines), self.cursor
        self._head, self._tail = (self._head + taken)[:_MARK_BYTES], (self._tail + taken)[-_MARK_BYTES:]
        after = replace(
            before,
            offset=before.offset + len(taken),
            line=before.line + len(lines),
            head=xxh3_64_hexdigest(self._head),
            tail=xxh3_64_hexdigest(self._tail),
            chain=chain,
            layout=layout,
        )
        if not self.is_packed and not all(self._marks(each) for each in (before, after) if each.line):
            return False
        self.cursor = after
        return True

    def _marks(self, cursor: Cursor) -> tuple[bytes, bytes] | None:
        size = min(cursor.offset - cursor.start, _MARK_BYTES)
        if xxh3_64_hexdigest(head := self._read(cursor.start, size)) != cursor.head:
            return None
        tail = self._read(cursor.offset - size, size)
        return (head, tail) if xxh3_64_hexdigest(tail) == cursor.tail else None

    def _past_hole(self) -> int:
        """A writer that does not append goes on at its old offset after a truncation, which leaves NULs before it."""
        start = 0
        while block := self._read(start, 2**16):
            if rest := block.lstrip(b"\0"):
                return start + len(block) - len(rest)
            start += len(block)
        return start

    def _read(self, offset: int, size: int) -> bytes:
        if not self.is_packed:
            return os.pread(self._descriptor, size, offset)
        self._stream.seek(offset)
        return self._stream.read(size)
