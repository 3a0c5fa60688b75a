"""Finds the table in a grid of cells: under any title, above any footer, and without its empty rows.

A grid is a run of frames, each with a `line` number and a list of `cells` for every row.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import polars as pl

from nextpick.connectors.files.cells import unescape
from nextpick.connectors.files.mapping import listed, recognised
from nextpick.connectors.files.names import REQUIRED
from nextpick.connectors.files.options import ImportOptions, Kind
from nextpick.connectors.files.report import counted, empty_file
from nextpick.connectors.files.table import Table, check_width
from nextpick.core.errors import InvalidInput

HEAD_ROWS = 50
FOOT_ROWS = 10
FOOTER = re.compile(
    r"(?:(?:grand |sub)?totals?|sum|summe|gesamt|合计|总计):?$|```|\(?[0-9,]+ (?:rows?|records?)\b"
    r"|(?:total|exported|generated|printed|created|downloaded|source|notes?|page|end of|copyright|©|#):? ",
    re.IGNORECASE,
)
_DATUM = re.compile(r"[-+]?[0-9][0-9.,:/ TZ+-]*")
_EXAMPLES = {"event": "user,item,-,type,time", "item": "id,title,-,category", "user": "id,age,-,region"}


def find_header(rows: Sequence[Sequence[str]], kind: Kind, options: ImportOptions) -> int:
    """The index of the row that is most like a header."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    fields = [recognised(row, kind, options) for row in rows]
    complete = [index for index, found in enumerate(fields) if found >= set(REQUIRED[kind])]
    width = Counter(filled).most_common(1)[0][0]
    if complete:
        best = max(complete, key=lambda index: (filled[index], -index))
        if len(fields[best]) > 1:
            return next(index for index in complete if len(fields[index]) > 1 and 2 * filled[index] > filled[best])
        # One usual name could be a value that happens to read "product", so prefer a full row above it.
        width = filled[best]
    return next(index for index, count in enumerate(filled) if count >= width)


def fill_table(table: Table, grid: Iterable[pl.DataFrame], kind: Kind, options: ImportOptions) -> None:
    frames = filter(len, map(_without_empty_rows, grid))
    if (first := next(frames, None)) is None:
        raise empty_file(table.report.name)
    head = first["cells"].head(HEAD_ROWS).to_list()
    if options.columns:
        header = [name if name != "-" else "" for name in options.columns]
        start = int(recognised(head[0], kind, options) >= set(REQUIRED[kind]))
    else:
        start = find_header(head, kind, options) + 1
        header = head[start - 1]
        _refuse_data_as_header(table, header, head[0], kind, options)
        while not header[-1]:
            header = header[:-1]
    if above := start - (not options.columns):
        table.report.note(f'Skipped {counted(above, "row")} above the data, from "{listed(_filled(head[0]))}".')
    check_width(len(header), table.report.name)
    names = _names(table, header)
    for frame in _without_footer(table, chain([first.slice(start)], frames), len(header)):
        _add_rows(table, frame, header, names, options)


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell]


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    # Fixed-width exports pad with NULs.
    trimmed = frame.with_columns(pl.col("cells").list.eval(pl.element().str.strip_chars_end("\0").str.strip_chars()))
    return trimmed.filter(pl.col("cells").list.join("") != "")


def _refuse_data_as_header(
    table: Table, header: Sequence[str], first_row: Sequence[str], kind: Kind, options: ImportOptions
) -> None:
    fields = recognised(header, kind, options)
    if not fields >= set(REQUIRED[kind]) and any(_DATUM.fullmatch(cell) for cell in header):
        raise InvalidInput(
            f"{table.report.name} seems to have no header. Its first row is: {listed(first_row)}\n"
            f"Name its {counted(len(header), 'column')} in order with --columns, as in --columns {_EXAMPLES[kind]} "
            '("-" skips a column).'
        )


def _names(table: Table, header: Sequence[str]) -> dict[int, str]:
    """The names of the columns that have one, by position."""
    names = {position: unescape(name) for position, name in enumerate(header) if name}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InvalidInput(f'{table.report.name} has {count} columns named "{name[:60]}". Rename or remove one.')
    return names


def _without_footer(table: Table, frames: Iterator[pl.DataFrame], width: int) -> Iterator[pl.DataFrame]:
    last = next(frames)
    for frame in frames:
        yield last.head(-FOOT_ROWS)
        last = pl.concat([last.tail(FOOT_ROWS), frame])
    end = last.height
    while end > max(1, last.height - FOOT_ROWS):
        line, cells = last.row(end - 1)
        if not is_footer(cells, width):
            break
        table.report.note(f'Skipped {table.report.unit} {line} as a footer: "{listed(_filled(cells))}".')
        end -= 1
    yield last.head(end)


def is_footer(cells: Sequence[str], width: int) -> bool:
    label, *others = _filled(cells)
    if len(cells) == 1 < width and " " in label:
        return True
    is_first = cells[0] == label
    # A last item may well be titled "Total Recall", so only a leading label counts, with nothing but sums beside it.
    sums = all(re.fullmatch(r"\W*[0-9][0-9.,\s]*\W*", cell) for cell in others)
    return is_first and width > 1 and sums and bool(FOOTER.match(label))


def _add_rows(
    table: Table, frame: pl.DataFrame, header: list[str], names: dict[int, str], options: ImportOptions
) -> None:
    cells, width = pl.col("cells"), len(header)
    if (frame["cells"].list.len() != width).any():
        ragged = (cells.list.len() < width) | (cells.list.slice(width).list.join("") != "")
        expected = f"--columns names {width}" if options.columns else f"the header has {width}"
        detail = pl.format(
            f"it has {{}} cells, and {expected}: {{}}", cells.list.len(), cells.list.join(", ").str.head(80)
        )
        table.report.reject_all(frame.filter(ragged), "wrong number of cells", detail)
        frame = frame.filter(~ragged)
    columns = [frame["cells"].list.get(position) for position in range(width)]
    if not options.columns:
        # Files that were joined end to end repeat their header.
        is_data = pl.select(pl.any_horizontal(column != name for column, name in zip(columns, header, strict=True)))
        frame, columns = frame.filter(is_data.to_series()), [column.filter(is_data.to_series()) for column in columns]
        for position, column in enumerate(columns):
            if position not in names and (column != "").any():
                table.report.note(f"Column {position + 1} has no name, and was ignored.")
    table.add(frame["line"], {name: columns[position].replace("", None) for position, name in names.items()})
