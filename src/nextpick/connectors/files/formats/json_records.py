"""JSON Lines, which is streamed, and JSON, which is read whole."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from nextpick.connectors.files.formats.text import with_plain_line_ends
from nextpick.connectors.files.table import Table, batch_rows, check_width
from nextpick.core.errors import InvalidInput, TooLarge
from nextpick.core.json_size import check_containers

DOCUMENT_BYTES, DOCUMENT_CONTAINERS = 256 * 2**20, 10_000_000
# An array, an object spread over lines, or an object that starts with a list of objects, such as {"items": [{...
_DOCUMENT = re.compile(r'\s*(\[|\{[ \t]*[\r\n]|\{\s*"[^"]*"\s*:\s*\[\s*\{)')
_UNREADABLE = (msgspec.DecodeError, RecursionError)


def read_json(table: Table, blocks: Iterator[str]) -> None:
    table.typed = True
    first = next(blocks, "")
    if _DOCUMENT.match(first):
        table.report.unit = "record"
        add_records(table, dict(enumerate(_document(chain([first], blocks), table.report.name), 1)))
        return
    line = 0
    for block in chain([first], blocks):
        numbered = {}
        for text in with_plain_line_ends(block).split("\n"):
            line += 1
            if len(text) > DOCUMENT_CONTAINERS:
                check_containers(text.encode(), table.report.place(line), DOCUMENT_CONTAINERS)
            try:
                if text and not text.isspace():
                    numbered[line] = msgspec.json.decode(text)
            except _UNREADABLE as error:
                table.report.reject(line, "not JSON", f"{_cause(error, text.encode())}: {text[:80]}")
        add_records(table, numbered)


def _document(blocks: Iterator[str], name: str) -> list[Any]:
    content = bytearray()
    for block in blocks:
        content += block.encode()
        if len(content) > DOCUMENT_BYTES:
            raise TooLarge(f"{name} is over {DOCUMENT_BYTES:,} bytes, the limit for JSON. Use JSON Lines.")
    check_containers(content, name, DOCUMENT_CONTAINERS)
    try:
        document = msgspec.json.decode(content)
    except _UNREADABLE as error:
        line = content.count(b"\n", 0, _offset(error, content)) + 1
        raise InvalidInput(
            f"{name}, line {line}: {_cause(error, content)}. It takes an array of objects, or one object a line."
        ) from None
    if isinstance(document, list):
        if len(document) > DOCUMENT_CONTAINERS:
            raise TooLarge(f"{name} has over {DOCUMENT_CONTAINERS:,} records, the limit for JSON. Use JSON Lines.")
        return document
    lists = [value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    return lists[0] if len(lists) == 1 else [document]


def _offset(error: Exception, content: bytes | bytearray) -> int:
    found = re.search(r"\(byte ([0-9]+)\)", str(error))
    return int(found[1]) if found else len(content)


def _cause(error: Exception, content: bytes | bytearray) -> str:
    # Python's json module writes these unless told not to.
    if content.startswith((b"NaN", b"Infinity"), _offset(error, content)):
        return "NaN and Infinity are not JSON, so write null in their place"
    return str(error)


def add_records(table: Table, numbered: dict[int, Any]) -> None:
    records = {}
    for line, record in numbered.items():
        if isinstance(record, dict):
            records[line] = record
        else:
            table.report.reject(line, "not an object", 'it is not an object such as {"id": "007"}.')
    names = dict.fromkeys(chain.from_iterable(records.values()))
    check_width(len(names), table.report.name)
    lines, objects, step = list(records), list(records.values()), batch_rows(len(names))
    for start in range(0, len(lines), step):
        batch = objects[start : start + step]
        cells = {name: _column([record.get(name) for record in batch]) for name in names}
        table.add(pl.Series(lines[start : start + step]), cells)


def _column(values: list[Any]) -> pl.Series:
    if set(map(type, values)) <= {str, type(None)}:
        return pl.Series(values, dtype=pl.String)
    return pl.Series([None if value is None else msgspec.json.encode(value) for value in values], dtype=pl.Binary)
