"""What an import has to say: how it read each file, what it left out, and what it stored."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from nextpick.core.errors import InvalidInput

EXAMPLES = 10


@dataclass
class FileReport:
    """`unit` is what the file's places are counted in: lines, rows or records. `rows` counts the good ones.

    The last file of a replacing import says how many items that import is `withdrawing`.
    """

    name: str
    unit: str = "line"
    mapping: dict[str, str] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rows: int = 0
    withdrawing: int | None = None
    bad_rows: Counter[str] = field(default_factory=Counter)
    _examples: list[tuple[int, str]] = field(default_factory=list)

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def reject(self, line: int, cause: str, detail: str, count: int = 1) -> None:
        """Count bad rows under a short cause, and keep the detail of the earliest."""
        self.bad_rows[cause] += count
        self._examples = sorted([*self._examples, (line, detail)])[:EXAMPLES]

    def reject_all(self, rows: pl.DataFrame, cause: str, detail: pl.Expr) -> None:
        """Reject rows that have a `line` column."""
        for index, (line, text) in enumerate(rows.head(EXAMPLES).select("line", detail=detail).iter_rows()):
            self.reject(line, cause, text, 0 if index else rows.height)

    def describe_bad_rows(self) -> str:
        total = self.bad_rows.total()
        causes = ", ".join(f"{cause}: {count:,}" for cause, count in self.bad_rows.most_common(EXAMPLES))
        lines = [f"{self.name} has {counted(total, 'bad row')} ({causes})."]
        lines += [f"  {self.unit} {line}: {detail}" for line, detail in self._examples]
        if total > len(self._examples):
            lines.append(f"  and {total - len(self._examples):,} more")
        return "\n".join(lines)

    def check(self, *, skip_bad_rows: bool) -> None:
        """Refuse a file that has nothing to import, or that has bad rows which may not be skipped."""
        if self.bad_rows and not self.rows:
            raise InvalidInput(f"{self.describe_bad_rows()}\nIt has no good row, so nothing was imported.")
        if self.bad_rows and not skip_bad_rows:
            raise InvalidInput(
                f"{self.describe_bad_rows()}\n"
                "Nothing was imported. Correct the file, or leave these rows out with --skip-bad-rows."
            )
        if not self.rows:
            raise empty_file(self.name)


@dataclass
class Imported:
    """`unchanged` counts what was already stored, and `withdrawn` the items that --replace made unavailable."""

    files: list[FileReport]
    stored: int = 0
    unchanged: int = 0
    withdrawn: int = 0
    notes: list[str] = field(default_factory=list)


def empty_file(name: str) -> InvalidInput:
    return InvalidInput(f"{name} is empty: it has no rows of data. Check the export that made it.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
