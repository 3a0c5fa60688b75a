"""Rate limits that hold across the processes of one machine, in a file of fixed size that they all map."""

import fcntl
import mmap
import os
import weakref
from contextlib import suppress
from pathlib import Path
from threading import Lock

from xxhash import xxh3_64_intdigest

_FORMAT = 1
_ROWS, _SLOTS_PER_ROW = 8192, 4
_BYTES = _ROWS * _SLOTS_PER_ROW * 16
# Callers read the clock before they get the lock, so their times arrive a little out of order.
_CLOCK_SLACK = 1.0
_ROUNDING = 1e-4


class Buckets:
    """Token buckets. A slot holds the hash of a bucket's name, and the time when that bucket will be full again.

    A full bucket needs no slot, so nothing is ever cleaned up. In a crowded row, the fullest bucket gives way.
    """

    def __init__(self, folder: Path, name: str) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self._file = os.open(folder / f"{name}.v{_FORMAT}", os.O_RDWR | os.O_CREAT, 0o600)
        weakref.finalize(self, os.close, self._file)
        # On a full disk, each process counts for itself until its next start.
        memory = memoryview(mmap.mmap(self._file if _written_out(self._file) else -1, _BYTES))
        self._names, self._full_at = memory.cast("Q")[::2], memory.cast("d")[1::2]
        self._lock = Lock()

    def take(self, name: str, rate: float, burst: float, now: float, count: int = 1) -> float:
        """0 if `count` tokens were taken, and otherwise the seconds until they can be."""
        code = xxh3_64_intdigest(name.encode(errors="replace"))
        first = code % _ROWS * _SLOTS_PER_ROW
        row, depth = range(first, first + _SLOTS_PER_ROW), burst / rate
        with self._lock:
            fcntl.flock(self._file, fcntl.LOCK_EX)
            try:
                for slot in row:
                    if self._names[slot] == code:
                        owed = max(self._full_at[slot] - now, 0.0)
                        break
                else:
                    slot, owed = min(row, key=self._full_at.__getitem__), 0.0
                if owed > depth + _CLOCK_SLACK:
                    # The clock was set back, or the limit raised.
                    owed = 0.0
                owed += min(count, burst) / rate
                if owed > depth + _ROUNDING:
                    return owed - depth
                self._names[slot], self._full_at[slot] = code, now + owed
                return 0.0
            finally:
                fcntl.flock(self._file, fcntl.LOCK_UN)


def _written_out(file: int) -> bool:
    """Whether there was room. Touching a hole in a mapped file would kill the process when the disk is full."""
    fcntl.flock(file, fcntl.LOCK_EX)
    try:
        with suppress(OSError):
            if os.fstat(file).st_size >= _BYTES or os.pwrite(file, bytes(_BYTES), 0) == _BYTES:
                return True
        os.ftruncate(file, 0)
        return False
    finally:
        fcntl.flock(file, fcntl.LOCK_UN)
