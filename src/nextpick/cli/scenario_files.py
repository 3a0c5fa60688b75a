"""A scenario in a file."""

import re
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import tomli_w

from nextpick.core.errors import InvalidInput, TooLarge, refusals_about

if TYPE_CHECKING:
    from nextpick.ranking.scenario import Scenario

# The control characters that TOML allows as they are, and that a terminal would act on.
_ESCAPES = {code: f"\\u{code:04x}" for code in range(0x80, 0xA0)}


def load_scenario(path: Path) -> tuple[str, "Scenario"]:
    """With its name."""
    from nextpick.control.scenario_documents import read_scenario

    if not (document := load_document(path, "a scenario")):
        # Most likely a failed redirection, which must not wipe the live rules.
        raise InvalidInput(f'{path} is empty. For a scenario with every default, give it a "description".')
    if not isinstance(name := document.get("name", path.stem), str):
        raise InvalidInput(f'{path}: "name" must be text, in quotes.')
    with refusals_about(path):
        return name, read_scenario(document)


def load_document(path: Path, noun: str) -> dict[str, Any]:
    """JSON or TOML, by the file's name."""
    from nextpick.control.scenario_documents import DOCUMENT_BYTES, read_toml

    with path.open("rb") as file:
        content = file.read(2 * DOCUMENT_BYTES + 1)
    if len(content) > 2 * DOCUMENT_BYTES:
        raise TooLarge(f"{path} is over the limit of {2 * DOCUMENT_BYTES // 2**20} MiB for {noun}'s file.")
    is_json = path.suffix.lower() == ".json"
    try:
        text = content.decode("utf-8-sig")
        document = msgspec.json.decode(text, type=dict[str, Any]) if is_json else read_toml(text)
    except UnicodeDecodeError as error:
        number = error.object[: error.start].count(b"\n") + 1
        raise InvalidInput(f"{path}, line {number}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        # Quoted with escapes, since the cause is often a character that cannot be seen.
        place = re.search(r"at line ([0-9]+)", str(error))
        line = f" The line is {text.split(chr(10))[int(place[1]) - 1][:60]!r}." if place else ""
        if offset := re.search(r"\(byte ([0-9]+)\)", str(error)):
            number = text.encode().count(b"\n", 0, int(offset[1])) + 1
            line = f" That is on line {number}."
        raise InvalidInput(f"{path} is not {noun} in {'JSON' if is_json else 'TOML'}: {error}.{line}") from None
    return document


def as_toml(document: dict[str, Any]) -> str:
    """Line ends are escaped if any text holds a carriage return, which a multi-line string would lose."""
    from nextpick.control.scenario_documents import without_nulls

    settings = without_nulls(document)
    heading = f"# Version {settings.pop('version')}\n"
    readable = tomli_w.dumps(settings, multiline_strings=True)
    text = readable if tomllib.loads(readable) == settings else tomli_w.dumps(settings)
    return heading + text.translate(_ESCAPES)
