"""Converts a table of items or users to documents, each column by its field's type."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

from nextpick.connectors.files.cells import EXACT, MISSING, as_text, as_values, is_missing, tidy, unescape, whole
from nextpick.connectors.files.mapping import Source
from nextpick.connectors.files.moments import parse_moments, seconds, time_style
from nextpick.connectors.files.names import folded
from nextpick.connectors.files.numbers import decimal_marks, parse_numbers
from nextpick.connectors.files.options import ImportOptions
from nextpick.connectors.files.table import DOCUMENT_ROWS, Table
from nextpick.core import limits
from nextpick.core.fields import FieldType
from nextpick.core.times import format_time

NO_GENRES = "(no genres listed)"
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "ja", "wahr", "oui", "是", "in stock"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "nein", "falsch", "non", "否", "out of stock"), False)

# Which cells give a time of day, by what a bare number means in their column.
_TIMED = {
    "unix": r":|^-?[0-9]+([.,][0-9]+)?$",
    "serial": r":|^[0-9]+[.,]0*[1-9][0-9]*$",
    "compact": r":|^[0-9]{14}$",
    "year": ":",
}


class DocumentRows:
    """Iterating gives each row's line and document. A value that cannot be read is left for `core.intake` to refuse."""

    def __init__(
        self, table: Table, sources: Mapping[str, Source], types: Mapping[str, FieldType], options: ImportOptions
    ) -> None:
        self._table, self._sources, self._types = table, sources, types
        columns = {kind: [s.column for f, s in sources.items() if types.get(f) == kind] for kind in set(types.values())}
        coordinates = [name for s in sources.values() if s.longitude for name in (s.column, s.longitude)]
        self._marks = decimal_marks(table, columns.get("number", []), options)
        self._styles = {column: time_style(table, column, options, years=True) for column in columns.get("date", [])}
        self._piped = {column for column in columns.get("list", []) if _has_pipes(table, column)}
        self._columns = [*(source.column for source in sources.values()), *coordinates]

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for lines, cells in self._table.batches(self._columns):
            for start in range(0, len(lines), DOCUMENT_ROWS):
                part = {name: column.slice(start, DOCUMENT_ROWS) for name, column in cells.items()}
                columns = [self._values(field, source, part) for field, source in self._sources.items()]
                for line, *values in zip(lines.slice(start, DOCUMENT_ROWS), *columns, strict=True):
                    yield line, dict(zip(self._sources, values, strict=True))

    def _values(self, field: str, source: Source, batch: dict[str, pl.Series]) -> list[Any]:
        cells, typed = batch[source.column], self._table.typed
        if source.longitude:
            pairs = zip(self._degrees(cells), self._degrees(batch[source.longitude]), strict=True)
            return [None if lat is None and lon is None else {"lat": lat, "lon": lon} for lat, lon in pairs]
        kind = None if field == "id" else self._types.get(field)
        if kind in ("number", "boolean", "date"):
            text = as_text(cells, typed=typed)
            return _or_as_written(self._scalars(text, kind, source.column), text)
        values = as_values(cells) if typed else cells.to_list()
        if kind == "vector":
            return [_vector(value) if isinstance(value, str) else value for value in values]
        if kind == "list" and (not typed or source.column != field):
            separators = "[|,;]" if folded(source.column) == "genres" else r"\|" if source.column in self._piped else ""
            return [_list(value, separators) if isinstance(value, str) else value for value in values]
        if typed:
            return values
        read = unescape if field == "id" else _point if kind == "point" else _text
        return [None if value is None else read(value) for value in values]

    def _scalars(self, text: pl.Series, kind: FieldType, column: str) -> list[Any]:
        if kind == "number":
            return [whole(number) for number in parse_numbers(text, self._marks[column])]
        if kind == "boolean":
            return [_BOOLEANS.get(word) for word in text.str.strip_chars().str.to_lowercase()]
        style = self._styles[column]
        timed = text.str.contains(_TIMED[style.numerals])
        # A day is the same day in every time zone.
        moments = parse_moments(text, style).zip_with(timed, parse_moments(text, style._replace(timezone="UTC")))
        return [
            None if moment is None else format_time(moment)[: None if has_clock else 10]
            for moment, has_clock in zip(seconds(moments), timed, strict=True)
        ]

    def _degrees(self, cells: pl.Series) -> list[Any]:
        # No coordinate reaches a thousand, so either mark is a decimal one.
        text = as_text(cells, typed=self._table.typed)
        return _or_as_written(parse_numbers(text.str.replace(",", "."), "point").to_list(), text)


def _or_as_written(values: list[Any], text: pl.Series) -> list[Any]:
    return [
        None if missing else _Unread(written) if value is None else value
        for value, written, missing in zip(values, text, is_missing(text), strict=True)
    ]


class _Unread:
    """Fits no type, so that `core.fields` cannot read 1.5 its own way in a column of decimal commas."""

    def __init__(self, written: str) -> None:
        self._written = written

    def __repr__(self) -> str:
        return repr(self._written)


def _has_pipes(table: Table, column: str) -> bool:
    texts = (as_text(cells, typed=True) for cells in table.cells(column))
    return any((text.str.contains("|", literal=True) & ~text.str.contains(r"""^(\[|'")""")).any() for text in texts)


def _text(cell: str) -> str:
    return unescape(cell if cell.startswith(EXACT) else tidy(cell))


def _list(cell: str, separators: str) -> Any:
    if cell == NO_GENRES:
        return None
    if cell.startswith("["):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell)
        # pandas writes lists as Python does. Python's parser takes hundreds of bytes for each value.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell) if len(cell) <= limits.TEXT_LENGTH else cell
    if not separators or cell.startswith(EXACT):
        return _text(cell)
    return [member.strip() for member in re.split(separators, _text(cell)) if member.strip()]


def _vector(cell: str) -> Any:
    """As JSON, NumPy or PostgreSQL write one. It has a single kind of separator, so 0,5 0,2 is not four numbers."""
    if cell.strip().lower() in MISSING:
        return None
    numbers = unescape(cell).strip("[]{}() ")
    try:
        return list(map(float, numbers.split(next((mark for mark in "|;," if mark in numbers), None))))
    except ValueError:
        return cell


def _point(cell: str) -> Any:
    if pair := re.fullmatch(r"\(?(-?[0-9.]+)\s*[,; ]\s*(-?[0-9.]+)\)?", unescape(cell)):
        return {"lat": pair[1], "lon": pair[2]}
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(cell)
    return cell
