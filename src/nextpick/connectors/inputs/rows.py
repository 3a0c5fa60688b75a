"""Shows the importer a few rows from a stream as if they were a file, and words its messages for the settings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from nextpick.connectors.files.report import FileReport
from nextpick.connectors.files.table import Table
from nextpick.core.errors import InvalidInput
from nextpick.core.input_settings import Reading
from nextpick.core.json_size import check_containers

ABSENT: Any = object()

_AS_SETTINGS = [
    (r"--map (\w+)=('[^']*'|\S*\w)", lambda found: f'map.{found[1]} = "{found[2].strip(chr(39))}"'),
    (r"--ignore (?!to\b)('[^']*'|\S*\w)", lambda found: f'ignore = ["{found[1].strip(chr(39))}"]'),
    (r"--(date-order|decimal|type) (dmy|mdy|point|comma|purchase|view)\b", r'--\1 = "\2"'),
    (r"(?<!\S)--(map|ignore|type|columns|decimal|timezone|encoding)\b", r"the setting \1"),
    (r"--date-order", "the setting date_order"),
]


def for_settings(message: str) -> str:
    """The importer's messages name its options as the command line spells them."""
    for pattern, replacement in _AS_SETTINGS:
        message = re.sub(pattern, replacement, message)  # type: ignore[call-overload]
    return message


def json_object(content: bytes | str) -> dict[str, Any]:
    check_containers(content.encode() if isinstance(content, str) else content, "It")
    try:
        row = msgspec.json.decode(content)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidInput(f"It is not JSON: {error}.") from None
    if not isinstance(row, dict):
        raise InvalidInput('It is not one JSON object, such as {"id": "007"}.')
    return row


def at_path(row: Mapping[str, Any], path: str) -> Any:
    """The value of a column, or of a path such as `order.lines.0.sku`, or ABSENT. Below a null, all is null."""
    if path in row:
        return row[path]
    value: Any = row
    for step in path.split("."):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None if value is None else ABSENT
    return value


def chosen_cells(row: Mapping[str, Any], reading: Reading) -> dict[str, Any]:
    """The row's columns that are read. A path becomes a column, in place of the object that it leads into."""
    named = [*reading.map.values(), *(reading.only or ())]
    cells = {path: value for path in named if (value := at_path(row, path)) is not ABSENT}
    if reading.only is not None:
        return cells
    left_out = {*reading.ignore, *(path.partition(".")[0] for path in named if path not in row)}
    return {name: value for name, value in row.items() if name not in left_out} | cells


@dataclass
class EveryFault(FileReport):
    """A file's report keeps a few examples. An input has to account for each row."""

    causes: dict[int, str] = field(default_factory=dict)

    def place(self, line: int) -> str:
        return self.name

    def reject(self, line: int, cause: str, detail: str, count: int = 1) -> None:
        self.causes.setdefault(line, for_settings(detail))

    def reject_all(self, rows: pl.DataFrame, cause: str, detail: pl.Expr) -> None:
        for line, text in rows.select("line", detail=detail).iter_rows():
            self.reject(line, cause, text)


class HeldTable(Table):
    """It stays in memory."""

    def __init__(self, report: FileReport, *, typed: bool, point_is_usual: bool = True) -> None:
        super().__init__(report, Path(), typed, point_is_usual)
        self._held: list[tuple[pl.Series, dict[str, pl.Series]]] = []

    def add(self, lines: pl.Series, cells: dict[str, pl.Series]) -> None:
        self.columns = list(dict.fromkeys([*self.columns, *cells]))
        self._held.append((lines, cells))
        self.height += len(lines)

    def batches(self, columns: list[str]) -> Iterator[tuple[pl.Series, dict[str, pl.Series]]]:
        for lines, cells in self._held:
            absent = pl.repeat(None, len(lines), dtype=pl.String, eager=True)
            yield lines, {name: cells.get(name, absent) for name in columns}
