"""CSV, TSV and their kin, MovieLens `::` files among them."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import polars as pl
from msgspec.structs import replace

from nextpick.connectors.files.formats.grid import HEAD_ROWS, fill_table, find_header
from nextpick.connectors.files.formats.text import LINE_CHARACTERS, with_plain_line_ends
from nextpick.connectors.files.mapping import recognised
from nextpick.connectors.files.options import ImportOptions, Kind
from nextpick.connectors.files.report import FileReport, empty_file
from nextpick.connectors.files.table import Table
from nextpick.core.errors import InvalidInput, TooLarge

SEPARATORS = (",", "\t", ";", "::", "|")
_SAMPLE_CHARACTERS = 2**18
# More than the limit on columns: a spreadsheet may pad each row with empty cells, to its own 16,384.
_ROW_CELLS = 20_000
_MOVIELENS: dict[tuple[Kind, int], str] = {
    ("event", 3): "user,item,rating",
    ("event", 4): "user,item,rating,time",
    ("item", 3): "id,title,genres",
    ("user", 5): "id,gender,age,occupation,zip:text",
}


def read_delimited(table: Table, blocks: Iterator[str], kind: Kind, options: ImportOptions) -> None:
    csv.field_size_limit(max(csv.field_size_limit(), LINE_CHARACTERS))
    first = next(blocks, "")
    if not first.strip():
        raise empty_file(table.report.name)
    samples = {separator: _sample(first[:_SAMPLE_CHARACTERS], separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda separator: _fitness(samples[separator], kind, options))
    if separator == "::" and not options.columns:
        options = replace(options, columns=_movielens_columns(samples[separator], kind))
    # Where the comma marks decimals, programs separate cells with something else.
    table.point_is_usual = separator in (",", "::")
    fill_table(table, _grid(chain([first], blocks), separator, table.report), kind, options)


def _sample(text: str, separator: str) -> list[list[str]]:
    lines = io.StringIO(text, newline=None)
    rows = (
        (line.split(separator) for line in lines)
        if separator == "::"
        else csv.reader(lines, delimiter=separator, skipinitialspace=True)
    )
    return list(islice((row[:_ROW_CELLS] for row in rows if "".join(row).strip()), HEAD_ROWS))


def _fitness(rows: list[list[str]], kind: Kind, options: ImportOptions) -> tuple[int, ...]:
    if not rows:
        return ()
    header = options.columns or rows[find_header(rows, kind, options)]
    regular = sum(len(row) == len(header) for row in rows)
    if options.columns:
        return regular, len(rows[0])
    return len(recognised(header, kind, options)), 2 * regular >= len(rows), len(header)


def _movielens_columns(rows: list[list[str]], kind: Kind) -> tuple[str, ...]:
    shape = _MOVIELENS.get((kind, len(rows[0])))
    if shape is None or not rows[0][0].strip().isdigit():
        return ()
    if kind == "event":
        ratings = sum(bool(re.fullmatch(r"(10|[0-9])(\.[0-9]+)?", row[2].strip())) for row in rows if len(row) > 2)
        shape = shape if 2 * ratings > len(rows) else "user,item,tag,time" if len(rows[0]) == 4 else ""
    return tuple(shape.split(",")) if shape else ()


def _grid(blocks: Iterator[str], separator: str, report: FileReport) -> Iterator[pl.DataFrame]:
    line = 1
    for block in blocks:
        if separator == "::" or '"' not in block:
            texts = pl.Series(with_plain_line_ends(block).split("\n"))
            for index in (texts.str.len_bytes() >= _ROW_CELLS).arg_true():
                _check_cells(texts[index].count(separator) + 1, report, line + index)
            cells = texts.str.split(separator)
            yield pl.DataFrame({"line": pl.int_range(line, line + len(cells), eager=True), "cells": cells})
            line += len(cells)
        else:
            frame, line = _quoted_rows(block, blocks, line, separator, report)
            yield frame


def _check_cells(count: int, report: FileReport, line: int) -> None:
    if count > _ROW_CELLS:
        raise TooLarge(f"{report.place(line)} has over {_ROW_CELLS:,} cells, which is the limit. Is it a table?")


def _quoted_rows(
    block: str, later: Iterator[str], first_line: int, separator: str, report: FileReport
) -> tuple[pl.DataFrame, int]:
    """The block's rows and the next line's number. A quoted cell that runs on draws in the later blocks it needs."""
    pending = deque(io.StringIO(block, newline=""))
    taken: list[str] = []

    def lines() -> Iterator[str]:
        with suppress(StopIteration):
            while True:
                if not pending:
                    pending.extend(io.StringIO(next(later), newline=""))
                taken.append(pending.popleft())
                yield taken[-1]

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    starts: list[int] = []
    cells: list[str] = []
    while pending:
        line = first_line + reader.line_num
        taken.clear()
        try:
            row = next(reader)
        except csv.Error:
            if separator == "\t":
                # Most writers of TSV quote nothing, so a quote that breaks the rules of CSV is plain text.
                for number, text in enumerate(taken, line):
                    starts += [number] * (text.count("\t") + 1)
                    cells += text.split("\t")
                continue
            cure = 'Put the whole cell in quotes, and write each quote inside it twice ("").'
            if first_line + reader.line_num > line + 1:
                # Skipping this row would drop the good rows that the quote swallowed.
                raise InvalidInput(f"{report.place(line)}: a quote is opened and not closed. {cure}") from None
            report.reject(line, "misplaced quote", f"a quote is out of place. {cure}")
        else:
            _check_cells(len(row), report, line)
            starts += [line] * len(row)
            cells += row
    flat = pl.DataFrame({"line": starts, "cells": cells}, schema={"line": pl.Int64, "cells": pl.String})
    return flat.group_by("line", maintain_order=True).agg("cells"), first_line + reader.line_num
