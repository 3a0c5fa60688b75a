"""The work on rows that polars does on one machine, and Spark on a cluster."""

from collections.abc import Collection, Mapping
from typing import Protocol

import polars as pl

from nextpick.warehouse.files import Files, Part
from nextpick.warehouse.tables import Table

FILE_BYTES = 128 * 2**20


class Engine(Protocol):
    """It writes only into `date=` folders under a `draft`, which the archive then publishes."""

    @property
    def files(self) -> Files: ...

    def write_new(self, table: Table, rows: pl.DataFrame, unless_in: list[Part], draft: str) -> None:
        """One row for each key that is not in those files."""

    def rewrite(self, table: Table, parts: list[Part], without: pl.DataFrame | None, draft: str) -> None:
        """The files' rows in few files, less those with a key that is in `without`."""

    def rows_in_slots(self, table: Table, parts: list[Part], slots: Collection[int]) -> pl.DataFrame:
        """Each row's `key`, `owner` and `arrival`, and the name of its `file`."""

    def query(self, sql: str, tables: Mapping[Table, list[Part]]) -> pl.DataFrame:
        """Raises InvalidInput if the fault is the query's."""
