"""The formats of an export. `free` names the columns whose type an import has to infer or be told."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import polars as pl

from nextpick.connectors.files.cells import escape, escape_exactly, json_cell, tidy, whole
from nextpick.connectors.files.document_rows import NO_GENRES
from nextpick.connectors.files.formats.grid import FOOTER
from nextpick.connectors.files.formats.parquet import TYPES_KEY
from nextpick.connectors.files.inference import column_type
from nextpick.connectors.files.mapping import keeps_its_name
from nextpick.connectors.files.report import FileReport
from nextpick.connectors.files.table import Table
from nextpick.core.errors import InvalidInput
from nextpick.core.fields import FieldType, as_list

Row: TypeAlias = dict[str, Any]
# A column with no type is always empty.
Columns: TypeAlias = Mapping[str, FieldType | None]

_DTYPES: dict[FieldType | None, pl.DataType] = {
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "list": pl.List(pl.String),
    "vector": pl.List(pl.Float64),
    "point": pl.Struct({"lat": pl.Float64, "lon": pl.Float64}),
}


def writer_for(path: Path) -> Callable[[Path, Iterator[list[Row]], Columns, set[str]], None]:
    writers = {".csv": _write_csv, ".jsonl": _write_json_lines, ".parquet": _write_parquet}
    if path.suffix.lower() not in writers:
        raise InvalidInput(f"{path} names no format to export. End it with .csv, .jsonl or .parquet.")
    return writers[path.suffix.lower()]


def _write_json_lines(path: Path, batches: Iterator[list[Row]], columns: Columns, free: set[str]) -> None:
    empty = {name: None for name, kind in columns.items() if kind is None}
    with path.open("wb") as stream:
        for batch in batches:
            batch[0] |= empty
            empty = {}
            stream.write(msgspec.json.Encoder().encode_lines(batch))


def _write_parquet(path: Path, batches: Iterator[list[Row]], columns: Columns, free: set[str]) -> None:
    def column(name: str, batch: list[Row]) -> pl.Series:
        values = [row.get(name) for row in batch]
        if columns[name] == "list":
            values = [None if value is None else as_list(value) for value in values]
        series = pl.Series(name, values, dtype=_DTYPES.get(columns[name], pl.String))
        # Other dates stay ISO text, since one field may hold both days and moments.
        is_event_time = columns[name] == "date" and name == "time" and name not in free
        return series.str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_zone="UTC") if is_event_time else series

    parts: list[Path] = []
    for batch in chain([[]], batches):
        parts.append(path.with_name(f"part-{len(parts)}"))
        pl.DataFrame([column(name, batch) for name in columns]).write_parquet(parts[-1], compression="lz4")
    types = {name: kind for name, kind in columns.items() if kind and name in free}
    pl.scan_parquet(parts, glob=False).sink_parquet(path, metadata={TYPES_KEY: msgspec.json.encode(types).decode()})


def _write_csv(path: Path, batches: Iterator[list[Row]], columns: Columns, free: set[str]) -> None:
    # Staged first, because the header states a type only where an import would infer another.
    table = Table(FileReport(path.name), path.parent)
    for batch in batches:
        cells = {
            name: pl.Series([_cell(row.get(name), name, kind) for row in batch], dtype=pl.String)
            for name, kind in columns.items()
        }
        table.add(pl.int_range(len(batch), eager=True), cells)
    header = [
        f"{name}:{kind}" if kind and name in free and not _is_inferred(table, name, kind) else name
        for name, kind in columns.items()
    ]
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write(_csv_lines([pl.Series([escape(name)]) for name in header]))
        for _, cells in table.batches(list(columns)):
            stream.write(_csv_lines(list(cells.values())))


def _is_inferred(table: Table, name: str, kind: FieldType) -> bool:
    return keeps_its_name(name) and column_type(table, name) == kind


def _csv_lines(columns: list[pl.Series]) -> str:
    # Any separator that an import might take for the file's own is quoted.
    quoted = [
        pl.when(column.str.contains('[",;|\t\n]'))
        .then('"' + column.str.replace_all('"', '""') + '"')
        .otherwise(column.fill_null(""))
        for column in columns
    ]
    return str(pl.select(pl.concat_str(quoted, separator=",").str.join("\n")).item()) + "\n"


def _cell(value: Any, name: str, kind: FieldType | None) -> str | None:
    if not isinstance(value, str):
        return None if value is None else json_cell(whole(value))
    misread = (
        (name == "id" and (value == "id" or FOOTER.match(value)))
        or (kind == "list" and (value == NO_GENRES or value.startswith("[") or not {"|", ",", ";"}.isdisjoint(value)))
        or tidy(value) != value
    )
    return escape_exactly(value) if misread else escape(value)
