"""A file's rows, staged on disk so that they can be read several times in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import polars as pl

from nextpick.connectors.files.report import FileReport
from nextpick.core.errors import TooLarge
from nextpick.core.fields import FieldType

COLUMNS = 2000
# A packed file of any size may unpack to this.
UNPACKED_BYTES = 2**30
_BATCH_ROWS, _BATCH_CELLS = 200_000, 2_000_000
# Each append holds the log's write lock, and a running server waits for it.
CHUNK_RECORDS = 10_000
# How many items or users are Python objects at once. One may hold an article, or a vector of thousands of numbers.
DOCUMENT_ROWS = 5000


@dataclass
class Table:
    """In a `typed` table (JSON, Parquet) text is exact, and a Binary column holds JSON values.

    In any other, every cell is text as someone wrote it. `point_is_usual` says that 1.234 can be taken for
    a fraction when nothing in the file says otherwise.
    """

    report: FileReport
    scratch: Path
    typed: bool = False
    point_is_usual: bool = True
    columns: list[str] = field(default_factory=list)
    stated_types: dict[str, FieldType] = field(default_factory=dict)
    height: int = 0
    _parts: list[tuple[Path, dict[str, str]]] = field(default_factory=list)

    def add(self, lines: pl.Series, cells: dict[str, pl.Series]) -> None:
        self.columns = list(dict.fromkeys([*self.columns, *cells]))
        check_width(len(self.columns), self.report.name)
        if lines.is_empty():
            return
        # Stored under their positions: polars reads a name such as "*" or "^a$" as a pattern.
        stored = {name: str(position) for position, name in enumerate(cells)}
        path = self.scratch / f"{uuid4().hex}.parquet"
        frame = pl.DataFrame({"line": lines.cast(pl.Int64)} | {stored[name]: cells[name] for name in cells})
        frame.write_parquet(path, compression="lz4", statistics=False)
        self._parts.append((path, stored))
        self.height += len(lines)

    def batches(self, columns: list[str]) -> Iterator[tuple[pl.Series, dict[str, pl.Series]]]:
        """Line numbers, with the cells of these columns."""
        for path, stored in self._parts:
            wanted = {stored[name] for name in columns if name in stored}
            frame = pl.read_parquet(path, columns=["line", *wanted], glob=False)
            absent = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
            yield frame["line"], {name: frame[stored[name]] if name in stored else absent for name in columns}

    def cells(self, column: str) -> Iterator[pl.Series]:
        return (cells[column] for _, cells in self.batches([column]))


def batch_rows(width: int) -> int:
    return min(_BATCH_ROWS, _BATCH_CELLS // max(width, 1))


def check_unpacked(size: int, allowed: int, name: str, cure: str) -> None:
    if size > (limit := max(UNPACKED_BYTES, allowed)):
        raise TooLarge(f"{name} unpacks to over {limit:,} bytes, the limit for its size. {cure}")


def check_width(width: int, name: str) -> None:
    if width > COLUMNS:
        raise TooLarge(f"{name} has more than {COLUMNS:,} columns, which is the limit. Is it a table with a header?")
