"""Reads nextpick.toml. An error names the line and the key."""

import math
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
from msgspec import inspect

from nextpick.cli.settings_meanings import first_mistake
from nextpick.core.errors import InvalidInput, did_you_mean
from nextpick.core.settings import Settings
from nextpick.core.times import DURATION

SETTINGS_FILE = "nextpick.toml"

_Key: TypeAlias = tuple[str, ...]
_KINDS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a [list]",
    "object": "a table",
}


def load_settings(path: Path) -> Settings:
    try:
        text = path.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InvalidInput(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(_syntax_fault(path, text, error)) from None
    if (fault := _fault(document)) is not None:
        key = _culprit(document, fault)
        cause = _reworded(fault, key)
    elif mistake := first_mistake(settings := msgspec.convert(document, Settings)):
        key, cause = mistake
    else:
        return settings
    raise InvalidInput(f'{path}, line {_line_of(key, text)}, "{".".join(key)}": {cause}')


def _fault(document: dict[str, Any]) -> str | None:
    if any(isinstance(value, float) and not math.isfinite(value) for _, value in _entries(document)):
        return "Expected a finite number"
    try:
        msgspec.convert(document, Settings)
    except (msgspec.ValidationError, InvalidInput) as error:
        return str(error)
    return None


def _entries(table: dict[str, Any], parent: _Key = ()) -> Iterator[tuple[_Key, Any]]:
    """Every key in the file's order, each table before its contents."""
    for name, value in table.items():
        yield (*parent, name), value
        if isinstance(value, dict):
            yield from _entries(value, (*parent, name))


def _culprit(document: dict[str, Any], fault: str) -> _Key:
    """The key that brings the fault when the keys are added one at a time. msgspec's paths omit a mapping's keys."""
    so_far: dict[str, Any] = {}
    tables: dict[_Key, dict[str, Any]] = {(): so_far}
    culprit: _Key = ()
    for key, value in _entries(document):
        if isinstance(value, dict):
            value = tables[key] = {}
        tables[key[:-1]][key[-1]] = value
        # A table that is still being filled may show the fault and then lose it, as with a missing key.
        culprit = (culprit or key) if _fault(so_far) == fault else ()
    return culprit


def _line_of(key: _Key | None, text: str) -> int:
    """Where the key starts or, for None, the statement that cannot be read. tomllib keeps no positions."""
    lines = text.split("\n")
    complete = 0
    for end in range(1, len(lines) + 1):
        with suppress(ValueError, RecursionError):
            if any(found == key for found, _ in _entries(tomllib.loads("\n".join(lines[:end])))):
                break
            complete = end
    return complete + 1


def _syntax_fault(path: Path, text: str, error: Exception) -> str:
    """Only the start of the line is quoted, since a value may be a password."""
    found = re.search(r"at line ([0-9]+)", str(error))
    noticed, number = int(found[1]) if found else None, _line_of(None, text)
    line = text.split("\n")[number - 1]
    cause = "It is nested too deeply" if isinstance(error, RecursionError) else str(error)
    cure = "" if noticed == number else " Is a bracket or a quote left open?"
    if unseen := re.search(r"[\u00a0\u200b-\u200f\u2018\u2019\u201c-\u201e\u3000\ufeff\uff01-\uff5e\0]", line):
        cure = f" It has the character U+{ord(unseen[0]):04X}. Retype it with plain spaces, quotes and signs."
    elif re.search("twice|Cannot overwrite", cause):
        cure = " The file has this already. Keep one, and put a heading's lines under the first."
    elif "\\" in line:
        cure = " Put text that has a backslash in single quotes."
    start = line.partition("=")[0].strip()[:60]
    return f"{path}, line {number}: this is not valid TOML. {cause}.{cure} The line starts: {start}"


def _reworded(fault: str, key: _Key) -> str:
    cause = fault.split(" - at `$")[0].rstrip(".")
    if cause.startswith("Object contains unknown field"):
        known = _choices(key[:-1])
        return f"there is no such setting.{did_you_mean(key[-1], known)} The settings here are {', '.join(known)}."
    if cause.startswith("Invalid enum value") and (known := _choices(key)):
        return f"{cause.removeprefix('Invalid enum value ')} is not one of {', '.join(known)}."
    if missing := re.fullmatch(r"Object missing required field `(.*)`", cause):
        return f'this table needs the setting "{missing[1]}".'
    if cause.endswith(repr(DURATION)):
        return 'Expected a duration, such as "30s", "5m", "12h" or "7d".'
    return re.sub(r"`(\w+)(?: \| null)?`", lambda kind: _KINDS.get(kind[1], kind[0]), cause) + "."


def _choices(key: _Key) -> list[str]:
    """The names that a table takes, or the values that a key takes."""
    kind = inspect.type_info(Settings)
    for name in key:
        if isinstance(kind, inspect.DictType):
            kind = kind.value_type
        elif isinstance(kind, inspect.StructType):
            kind = next((field.type for field in kind.fields if field.encode_name == name), inspect.AnyType())
    if isinstance(kind, inspect.StructType):
        return [field.encode_name for field in kind.fields]
    return [str(value) for value in kind.values] if isinstance(kind, inspect.LiteralType) else []
