"""Parquet files."""

from pathlib import Path

import msgspec
import polars as pl

from nextpick.connectors.files.table import Table, batch_rows, check_unpacked, check_width
from nextpick.core.errors import InvalidInput
from nextpick.core.fields import FieldType

# An export lists its fields' types under this key of the file's metadata.
TYPES_KEY = "nextpick.field_types.v1"
# A list may be a vector, so it counts as many cells when batches are sized.
_CELLS_IN_A_LIST = 100
# A text that many rows repeat is stored once, so this is far above the ratio for gzip.
UNPACKED_RATIO = 2000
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
            unpacked_size += sum(map(_size, frame))
            check_unpacked(unpacked_size, allowed, table.report.name, _CURE)
            lines = pl.int_range(table.height + 1, table.height + frame.height + 1, eager=True)
            # pandas stores its row numbers under such names.
            columns = [column for column in frame if not column.name.startswith("__index_level_")]
            table.add(lines, {column.name: _plain(column) for column in columns})
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, msgspec.DecodeError) as error:
        raise InvalidInput(
            f"{table.report.name} cannot be read as Parquet ({str(error).splitlines()[0]}). Export it again."
        ) from None


def _size(column: pl.Series) -> int:
    """In bytes, with a text counted each time that it comes. The estimate of polars counts a shared one once."""
    if column.dtype == pl.Struct:
        return sum(map(_size, column.struct.unnest()))
    if column.dtype.is_nested():
        return len(column) + _size(column.explode())
    if column.dtype in (pl.Categorical, pl.Enum):
        lengths = column.cat.len_bytes()
    elif column.dtype in (pl.String, pl.Binary):
        lengths = column.cast(pl.Binary).bin.size()
    else:
        return int(column.estimated_size())
    return int(lengths.cast(pl.Int64).sum())


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype != pl.Binary:
        return column
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        # Bytes that are not text, such as a UUID.
        return column.bin.encode("hex")
