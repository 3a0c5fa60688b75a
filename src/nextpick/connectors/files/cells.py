"""Cells as text or as values, and the escapes that let a CSV file carry any text.

There are two escapes. An apostrophe before =, +, - or @ keeps a spreadsheet from running the cell. An apostrophe
before a JSON string, as in '" padded "', marks text that must be taken exactly as it is.
"""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

LARGEST_EXACT_INTEGER = 2**53
EXACT = "'\""
# What people and databases write for a missing number, date or boolean. In a text field these stay text.
MISSING = ["", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "null", "none", "nil", "nat", "\\n"]

_FORMULA = re.compile(r"'*[=+\-@]")
# East Asian spreadsheets run the full-width signs too. And one that splits at semicolons or tabs sees no quotes
# around a cell after the first, so for it a new cell starts at each of those, and at each line break.
_SIGN = r"[=+\-@＝＋－＠]"
_HIDDEN_FORMULA = re.compile(rf'^[＝＋－＠]|[;\t\n][ "]*{_SIGN}')
_SEMICOLON_BEFORE_SIGN = re.compile(rf';(?=[ "]*{_SIGN})')
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")


def escape(text: str) -> str:
    if (
        not text
        or text != text.strip()
        or text.startswith(EXACT)
        or _CONTROL.search(text)
        or _HIDDEN_FORMULA.search(text)
    ):
        return escape_exactly(text)
    return f"'{text}" if _FORMULA.match(text) else text


def escape_exactly(text: str) -> str:
    return "'" + json_cell(text)


def json_cell(value: Any) -> str:
    return _SEMICOLON_BEFORE_SIGN.sub(r"\\u003b", msgspec.json.encode(value).decode())


def unescape(cell: str) -> str:
    if cell.startswith(EXACT):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(cell[1:], type=str)
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def tidy(text: str) -> str:
    """Without the differences that no reader can see: accents stored apart from letters, and no-break spaces."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def as_text(cells: pl.Series, *, typed: bool) -> pl.Series:
    """Whole numbers become their digits, and dates become ISO 8601."""
    dtype = cells.dtype
    if dtype == pl.String:
        if typed or not (escaped := cells.str.starts_with("'")).any():
            return cells
        return cells.replace({cell: unescape(cell) for cell in cells.filter(escaped).unique()})
    if isinstance(dtype, pl.Datetime):
        if dtype.time_zone:
            return cells.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        return cells.dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    if dtype.is_float():
        return cells.cast(pl.String).str.strip_suffix(".0")
    if dtype == pl.Binary or dtype.is_nested():
        return pl.Series([_text_of(value) for value in as_values(cells)], dtype=pl.String)
    return cells.cast(pl.String)


def as_values(cells: pl.Series) -> list[Any]:
    """The JSON values of a typed table's column."""
    if cells.dtype == pl.Binary:
        values = msgspec.json.decode(b"[" + b",".join(cells.fill_null(b"null").to_list()) + b"]")
    elif cells.dtype.is_temporal():
        values = as_text(cells, typed=True).to_list()
    elif cells.dtype.is_float() or cells.dtype.is_decimal():
        # Through text, so that a single-precision 0.1 does not become 0.10000000149.
        values = cells.cast(pl.String).cast(pl.Float64).to_list()
    else:
        values = msgspec.to_builtins(cells.to_list())
    return [whole(value) for value in values]


def whole(value: Any) -> Any:
    """7.0 as 7, and anything else as it is."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= LARGEST_EXACT_INTEGER
    return int(value) if is_whole else value


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def by_distinct(text: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert each distinct value once: most columns repeat a few."""
    distinct = text.drop_nulls().unique()
    converted = convert(distinct)
    if distinct.is_empty():
        return pl.repeat(None, len(text), dtype=converted.dtype, eager=True)
    return text.replace_strict(distinct, converted, default=None, return_dtype=converted.dtype)


def _text_of(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
