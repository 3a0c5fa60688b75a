"""The archive's engine on Spark. Stored rows stay on the executors."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile

import polars as pl
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import broadcast, col

from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.training.spark.failures import explanation
from nextpick.warehouse.files import Files, Part
from nextpick.warehouse.tables import USER_EVENTS, Table

# About `FILE_BYTES` of events.
_FILE_ROWS = 3_000_000


class SparkEngine:
    def __init__(self, spark: SparkSession, files: Files) -> None:
        self.spark, self.files = spark, files

    def write_new(self, table: Table, rows: pl.DataFrame, unless_in: list[Part], draft: str) -> None:
        frame = self.sent(rows.unique(table.key, keep="first"))
        self.write(self.unseen(table, frame, unless_in), draft)

    def rewrite(self, table: Table, parts: list[Part], without: pl.DataFrame | None, draft: str) -> None:
        rows = self._read(table, parts)
        if without is not None:
            rows = rows.join(self.sent(without), col(table.key) == col("key"), "anti")
        self.write(rows, draft)

    def rows_in_slots(self, table: Table, parts: list[Part], slots: Collection[int]) -> pl.DataFrame:
        names = {"file": "_metadata.file_name", "key": table.key, "owner": table.owner, "arrival": table.arrival}
        rows = self._read(table, parts).where(f"slot IN ({', '.join(map(str, slots))})")
        return fetched(rows.select(*(col(source).alias(name) for name, source in names.items())))

    def query(self, sql: str, tables: Mapping[Table, list[Part]]) -> pl.DataFrame:
        for table, parts in tables.items():
            self._read(table, parts).createOrReplaceTempView(table.name)
        self.spark.sql(USER_EVENTS).createOrReplaceTempView("user_events")
        try:
            result = self.spark.sql(sql)
            if len(set(result.columns)) < len(result.columns):
                raise InvalidInput(f"Two of its columns have one name. It has: {', '.join(result.columns)}.")
            return fetched(result)
        except AnalysisException as error:
            raise InvalidInput(str(error).strip().partition("\n")[0].rstrip(";. ") + ".") from None
        except PySparkException as error:
            raise Unavailable(explanation(str(error))) from None

    def unseen(self, table: Table, rows: DataFrame, parts: list[Part]) -> DataFrame:
        if not parts:
            return rows
        # The batch's keys go to the files, so the stored keys, which are far more, are never shuffled.
        seen = self._read(table, parts).select(table.key).join(broadcast(rows.select(table.key)), table.key, "semi")
        return rows.join(seen, table.key, "anti").select(*rows.columns)

    def write(self, rows: DataFrame, draft: str) -> None:
        writer = rows.repartition("date").write.partitionBy("date").option("maxRecordsPerFile", _FILE_ROWS)
        writer.parquet(f"{self.files.url}/{draft}", compression="snappy")

    def sent(self, rows: pl.DataFrame) -> DataFrame:
        return self.spark.createDataFrame(rows.to_arrow(compat_level=pl.CompatLevel.oldest()))

    def _read(self, table: Table, parts: list[Part]) -> DataFrame:
        schema = f"{table.sql_columns}, `date` DATE"
        if not parts:
            return self.spark.range(0).selectExpr(
                *(f"CAST(NULL AS {kind}) AS `{name}`" for name, kind in (*table.columns, ("date", "DATE")))
            )
        reader = self.spark.read.schema(schema).option("basePath", f"{self.files.url}/{table.name}")
        # Whatever the cluster's settings say: a rewrite that skipped a file would lose its rows.
        reader = reader.options(ignoreCorruptFiles=False, ignoreMissingFiles=False, __globPaths__=False)
        return reader.parquet(*(f"{self.files.url}/{part.path}" for part in parts))


def require_shared(spark: SparkSession, folder: Path) -> None:
    """Executors would write to a folder of that name on their own disks, and Spark would report success."""
    context = spark.sparkContext
    with NamedTemporaryFile(prefix="_probe", dir=folder) as probe:
        paths = [str(folder / Path(probe.name).name)] * context.defaultParallelism
        if not all(context.parallelize(paths).map(os.path.exists).collect()):
            raise InvalidInput(
                f"Spark's workers do not see this machine's {folder}. Mount it there under the same name, and let "
                "their user in, or set a `path` on hdfs:// under [warehouse]."
            )


def fetched(rows: DataFrame) -> pl.DataFrame:
    return pl.DataFrame(rows.toArrow())
