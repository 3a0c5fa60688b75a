"""Parquet files."""

from pathlib import Path

import msgspec
import polars as pl

from nextpick.connectors.files.cells import as_text
from nextpick.connectors.files.table import Table, batch_rows, check_unpacked, check_width
from nextpick.core.errors import InvalidInput
from nextpick.core.fields import FieldType

# An export lists its fields' types under this key of the file's metadata.
TYPES_KEY = "nextpick.field_types.v1"
# A list may be a vector, so it counts as many cells when batches are sized.
_CELLS_IN_A_LIST = 100
# A text that many rows repeat is stored once, so this is far above the ratio for gzip.
UNPACKED_RATIO = 2000
_PER_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
# The years 1 to 9999, in days since 1970.
_CALENDAR_DAYS = (-719_162, 2_932_896)
_CURE = "Split it, or use CSV or JSON Lines."


def read_parquet(table: Table, path: Path) -> None:
    table.typed = True
    table.report.unit = "row"
    try:
        with path.open("rb") as stream:
            stated = pl.read_parquet_metadata(stream).get(TYPES_KEY, "{}")
        table.stated_types = msgspec.json.decode(stated, type=dict[str, FieldType])
        rows = pl.scan_parquet(path, glob=False)
        dtypes = rows.collect_schema().dtypes()
        check_width(len(dtypes), table.report.name)
        width = sum(_CELLS_IN_A_LIST if dtype.is_nested() else 1 for dtype in dtypes)
        allowed, unpacked_size = UNPACKED_RATIO * path.stat().st_size, 0
        # A few bytes can stand for any number of equal rows, and a cell takes at least one to hold.
        check_unpacked(rows.select(pl.len()).collect().item() * len(dtypes), allowed, table.report.name, _CURE)
        for frame in rows.collect_batches(chunk_size=batch_rows(width)):
            unpacked_size += sum(_size(leaf) for column in frame for leaf in _leaves(column))
            check_unpacked(unpacked_size, allowed, table.report.name, _CURE)
            lines = pl.int_range(table.height + 1, table.height + frame.height + 1, eager=True)
            # pandas stores its row numbers under such names.
            columns = [column for column in frame if not column.name.startswith("__index_level_")]
            table.add(lines, {column.name: _plain(column, table.report.name) for column in columns})
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, msgspec.DecodeError) as error:
        raise InvalidInput(
            f"{table.report.name} cannot be read as Parquet ({str(error).splitlines()[0]}). Export it again."
        ) from None


def _leaves(column: pl.Series) -> list[pl.Series]:
    """The plain columns within lists and structs."""
    if column.dtype == pl.Struct:
        return [leaf for field in column.struct.unnest() for leaf in _leaves(field)]
    return _leaves(column.explode()) if column.dtype.is_nested() else [column]


def _size(leaf: pl.Series) -> int:
    """In bytes, with a text counted each time that it comes. The estimate of polars counts a shared one once."""
    if leaf.dtype in (pl.Categorical, pl.Enum):
        lengths = leaf.cat.len_bytes()
    elif leaf.dtype in (pl.String, pl.Binary):
        lengths = leaf.cast(pl.Binary).bin.size()
    else:
        return len(leaf) + int(leaf.estimated_size())
    return len(leaf) + int(lengths.cast(pl.Int64).sum())


def _beyond_calendar(leaf: pl.Series) -> pl.Series:
    """Databases write the date `infinity` as the largest number there is, at which polars panics."""
    if leaf.dtype != pl.Date and not isinstance(leaf.dtype, pl.Datetime):
        return pl.Series([], dtype=pl.Boolean)
    per_day = _PER_DAY[leaf.dtype.time_unit] if isinstance(leaf.dtype, pl.Datetime) else 1
    return ~(leaf.to_physical() // per_day).is_between(*_CALENDAR_DAYS)


def _plain(column: pl.Series, name: str) -> pl.Series:
    if column.dtype.is_nested():
        if any(_beyond_calendar(leaf).any() for leaf in _leaves(column)):
            raise InvalidInput(f'{name}: "{column.name}" holds a date outside the years 1 to 9999. Correct it.')
    elif (beyond := _beyond_calendar(column)).any():
        dates = as_text(column.clone().scatter(beyond.arg_true(), None), typed=True)
        return dates.fill_null(column.to_physical().cast(pl.String) + " (out of range)")
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype != pl.Binary:
        return column
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        # Bytes that are not text, such as a UUID.
        return column.bin.encode("hex")
