"""The archive's engine on one machine, with no Spark and no Java."""

import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.warehouse.engine import FILE_BYTES
from nextpick.warehouse.files import LocalFiles, Part
from nextpick.warehouse.tables import USER_EVENTS, Table


class LocalEngine:
    def __init__(self, folder: Path) -> None:
        self.files = LocalFiles(folder)

    def write_new(self, table: Table, rows: pl.DataFrame, unless_in: list[Part], draft: str) -> None:
        with self._explained():
            rows = rows.unique(table.key, keep="first", maintain_order=True)
            if unless_in:
                stored = self._scan(table, unless_in).select(table.key)
                seen = stored.join(rows.lazy().select(table.key), table.key, "semi").collect(engine="streaming")
                rows = rows.join(seen, table.key, "anti")
            for (day,), of_day in rows.partition_by("date", as_dict=True, include_key=False).items():
                self._write(of_day.lazy(), draft, str(day))

    def rewrite(self, table: Table, parts: list[Part], without: pl.DataFrame | None, draft: str) -> None:
        with self._explained():
            for bundle in _bundles(parts):
                rows = self._scan(table, bundle)
                if without is not None:
                    rows = rows.filter(~pl.col(table.key).is_in(without["key"].implode()))
                if rows.select(pl.len()).collect().item():
                    self._write(rows, draft, bundle[0].day)

    def rows_in_slots(self, table: Table, parts: list[Part], slots: Collection[int]) -> pl.DataFrame:
        with self._explained():
            rows = pl.scan_parquet(self._paths(parts), glob=False, hive_partitioning=False, include_file_paths="file")
            file = pl.col("file").str.split("/").list.last()
            return (
                rows.filter(pl.col("slot").is_in(list(slots)))
                .select(file, key=table.key, owner=table.owner, arrival=table.arrival)
                .collect(engine="streaming")
            )

    def query(self, sql: str, tables: Mapping[Table, list[Part]]) -> pl.DataFrame:
        context = pl.SQLContext({table.name: self._dated(table, parts) for table, parts in tables.items()})
        context.register("user_events", context.execute(USER_EVENTS))
        try:
            return context.execute(sql).collect(engine="streaming")
        except pl.exceptions.PolarsError as error:
            raise InvalidInput(_first_line(error)) from None

    def _paths(self, parts: list[Part]) -> list[Path]:
        return [self.files.folder / part.path for part in parts]

    def _scan(self, table: Table, parts: list[Part]) -> pl.LazyFrame:
        return pl.scan_parquet(self._paths(parts), glob=False, hive_partitioning=False, schema=table.schema)

    def _dated(self, table: Table, parts: list[Part]) -> pl.LazyFrame:
        if not parts:
            return table.empty().lazy()
        folder = self.files.folder / table.name
        return pl.scan_parquet(folder, glob=False, hive_schema={"date": pl.Date}, hidden_file_prefix=(".", "_"))

    def _write(self, rows: pl.LazyFrame, draft: str, day: str) -> None:
        # Every Hive reads Snappy with no native library.
        path = self.files.folder / draft / f"date={day}" / f"{uuid.uuid4().hex}.parquet"
        rows.sink_parquet(path, compression="snappy", mkdir=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except pl.exceptions.PolarsError as error:
            raise Unavailable(
                f"The archive in {self.files.folder} cannot be used: {_first_line(error)} Check the space on its disk. "
                "If a file is damaged, delete that folder, and `nextpick warehouse sync` writes it again."
            ) from None


def _bundles(parts: list[Part]) -> Iterator[list[Part]]:
    bundle: list[Part] = []
    size = 0
    for part in sorted(parts):
        if bundle and (part.day != bundle[0].day or size + part.size > FILE_BYTES):
            yield bundle
            bundle, size = [], 0
        bundle.append(part)
        size += part.size
    if bundle:
        yield bundle


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".") + "."
