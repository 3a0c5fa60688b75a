"""Reads rows from the lines of a log: JSON Lines, or delimited text under a header."""

import csv
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from nextpick.connectors.files.cells import unescape
from nextpick.connectors.files.formats.delimited import SEPARATORS
from nextpick.connectors.files.formats.grid import HEAD_ROWS, is_footer
from nextpick.connectors.files.mapping import listed, recognised
from nextpick.connectors.files.names import REQUIRED, folded
from nextpick.connectors.inputs.conversion import KINDS, import_options
from nextpick.connectors.inputs.logs.cursors import LINE_BYTES, Layout
from nextpick.connectors.inputs.rows import json_object
from nextpick.core.errors import InvalidInput
from nextpick.core.input_settings import FileInput
from nextpick.core.settings import Settings

# A quote that is still open after so many lines was never meant to span them.
QUOTED_LINES = 1000


class Parsed(NamedTuple):
    """What the next `lines` lines are: a row, a bad row with its cause, a new header, or nothing."""

    lines: int = 1
    cells: dict[str, Any] | None = None
    cause: str | None = None
    layout: Layout | None = None


class LineReader:
    def __init__(self, spec: FileInput, settings: Settings) -> None:
        self._spec, self._kind = spec, KINDS[spec.holds]
        self._options = replace(import_options(spec, settings, spec.encoding), columns=spec.columns)
        if b"a\n".decode(spec.encoding, "replace") != "a\n":
            raise InvalidInput(f"A file in {spec.encoding} cannot be followed. Have it written as UTF-8.")
        csv.field_size_limit(max(csv.field_size_limit(), LINE_BYTES))

    def layout(self, lines: Sequence[bytes], name: str, earlier: Layout | None) -> tuple[Layout, int] | None:
        """From a file's first lines, with how many come before its rows. None if they are all blank.

        A file that was truncated under its writer has no header, and goes on in the `earlier` layout.
        """
        texts = [line.decode(self._spec.encoding, "replace").lstrip("\ufeff").strip() for line in lines[:HEAD_ROWS]]
        if not any(texts):
            return None
        if "\0" in texts[0][:4]:
            raise InvalidInput(f"{name} seems to be UTF-16, which cannot be followed. Have it written as UTF-8.")
        if self._spec.columns:
            width = len(self._spec.columns)
            separator = max(SEPARATORS, key=lambda each: sum(len(_loosely(text, each)) == width for text in texts))
            return self._under(["" if each == "-" else each for each in self._spec.columns], separator, name), 0
        for index, text in enumerate(texts):
            if text.startswith("{"):
                return Layout(), 0
            separator = max(SEPARATORS, key=lambda each: (len(self._fields(cells := _loosely(text, each))), len(cells)))
            cells = _loosely(text, separator)
            if self._is_header(cells) and (not earlier or len(self._fields(cells)) > 1 or cells == [*earlier.header]):
                return self._under(cells, separator, name), index + 1
        if earlier:
            return earlier, 0
        first = max((_loosely(next(filter(None, texts)), separator) for separator in SEPARATORS), key=len)
        raise InvalidInput(
            f"{name} is not JSON Lines, and has no header that names {' and '.join(REQUIRED[self._kind])}. It starts: "
            f"{listed(first)}. Name those columns with the setting map, or all of them with columns."
        )

    def parse(self, lines: Sequence[bytes], at: int, layout: Layout, *, more_may_come: bool) -> Parsed | None:
        """None if a quoted cell runs on past the last line."""
        if len(lines[at]) >= LINE_BYTES:
            return Parsed(cause=f"The line is over {LINE_BYTES:,} bytes, which is the limit.")
        try:
            if not (text := self._text(lines[at])).strip():
                return Parsed()
            if not layout.separator:
                return Parsed(cells=json_object(text))
            if '"' not in text or layout.separator == "::":
                return self._row(text.split(layout.separator), layout)
            return self._quoted_row(lines, at, layout, more_may_come)
        except InvalidInput as error:
            return Parsed(cause=str(error))

    def _quoted_row(self, lines: Sequence[bytes], at: int, layout: Layout, more_may_come: bool) -> Parsed | None:
        texts = (self._text(lines[index]) for index in range(at, min(at + QUOTED_LINES, len(lines))))
        reader = csv.reader(texts, delimiter=layout.separator, skipinitialspace=True, strict=True)
        try:
            return self._row(next(reader), layout)._replace(lines=reader.line_num)
        except csv.Error as error:
            if "end of data" in str(error) and more_may_come and reader.line_num < QUOTED_LINES:
                return None
        if layout.separator == "\t":
            # Most writers of TSV quote nothing.
            return self._row(self._text(lines[at]).split("\t"), layout)
        raise InvalidInput('A quote is out of place. Put the whole cell in quotes, and write each quote in it as "".')

    def _row(self, written: list[str], layout: Layout) -> Parsed:
        cells, header = [cell.rstrip("\0").strip() for cell in written], layout.header
        if not any(cells):
            return Parsed()
        if len({*cells} & {*header} - {""}) >= min(2, len(header)) and self._is_header(cells):
            # A writer that starts again writes its header again, perhaps with other columns.
            return Parsed() if self._spec.columns else Parsed(layout=self._under(cells, layout.separator, "The header"))
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise InvalidInput(f"It has {len(cells)} cells, and the header has {len(header)}.")
        if self._kind != "event" and is_footer(cells, len(header)):
            raise InvalidInput(f'It looks like a row of totals. If it is not, write its first cell as \'"{cells[0]}".')
        return Parsed(cells={name: cell or None for name, cell in zip(header, cells, strict=False) if name})

    def _under(self, cells: list[str], separator: str, name: str) -> Layout:
        while not cells[-1] and not self._spec.columns:
            cells = cells[:-1]
        # The settings may spell a column in another case, as the importer's options may.
        named = {
            folded(each): each for each in (*self._spec.ignore, *(self._spec.only or ()), *self._spec.map.values())
        }
        header = tuple(
            cell if cell in named.values() else named.get(folded(cell), cell) for cell in map(unescape, cells)
        )
        if twice := [column for column in header if column and header.count(column) > 1]:
            raise InvalidInput(
                f'{name} has two columns named "{twice[0][:60]}". Name them all with the setting columns.'
            )
        if absent := [column for column in self._spec.map.values() if column not in header]:
            raise InvalidInput(f'{name} has no column "{absent[0]}", which map names (it has: {listed(header)}).')
        if self._kind == "event" and not (self._spec.type or self._fields(header) & {"type", "rating", "tag"}):
            raise InvalidInput(
                f'{name} has no column for the type of event. Give one for all rows, as in type = "view", or name '
                "the column with map.type."
            )
        return Layout(separator, header)

    def _text(self, line: bytes) -> str:
        try:
            return line.decode(self._spec.encoding).removeprefix("\ufeff")
        except UnicodeError:
            raise InvalidInput(f"It is not {self._spec.encoding} text. Name its encoding in the settings.") from None

    def _fields(self, cells: Sequence[str]) -> set[str]:
        return recognised(cells, self._kind, self._options)

    def _is_header(self, cells: Sequence[str]) -> bool:
        return self._fields(cells) >= set(REQUIRED[self._kind])


def _loosely(text: str, separator: str) -> list[str]:
    if separator == "::":
        return [cell.strip() for cell in text.split(separator)]
    rows = csv.reader(text.splitlines(), delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]
