"""A run on Spark: its session and its folder, and the ways in which work is handed to executors."""

import pickle
import socket
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, Any, TypeVar, cast

import xxhash
from filelock import FileLock

from nextpick.core.backend_settings import expanded
from nextpick.core.errors import InvalidInput
from nextpick.core.settings import Settings
from nextpick.core.times import DAY
from nextpick.training.spark.session import is_on_this_machine, spark_session

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark import RDD
    from pyspark.sql import DataFrame, SparkSession

_Piece = TypeVar("_Piece")
_Result = TypeVar("_Result")

_PREFIX = "nextpick-run-"
# A folder this old was left by a machine that died.
_ABANDONED_AFTER = 2 * DAY


class Cluster:
    def __init__(self, spark: "SparkSession", folder: Any, files: Any) -> None:
        self.spark, self.context = spark, spark.sparkContext
        self._folder, self._files = folder, files

    @property
    def slots(self) -> int:
        """How many tasks can run at once."""
        return max(1, self.context.defaultParallelism // self.threads)

    @property
    def threads(self) -> int:
        """Of one task."""
        return int(self.context.getConf().get("spark.task.cpus", "1"))

    def path(self, name: str) -> str:
        return f"{self._folder.toString()}/{name}"

    def shuffle_into(self, partitions: int) -> None:
        self.spark.conf.set("spark.sql.shuffle.partitions", partitions)
        # It would run each stage as a job of its own, and join partitions that are small in bytes but not in work.
        self.spark.conf.set("spark.sql.adaptive.enabled", False)

    def append(self, name: str, table: "pa.Table") -> None:
        """Adds a Parquet file. It goes through Hadoop, which knows the cluster's file systems and credentials."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(table, content := pa.BufferOutputStream(), row_group_size=100_000)
        output = self._files.create(_hadoop_path(self.spark, self.path(f"{name}/{token_hex(8)}.parquet")))
        try:
            output.write(content.getvalue().to_pybytes())
        finally:
            output.close()

    def read(self, name: str, schema: "pa.Schema") -> "DataFrame":
        from pyspark.sql.pandas.types import from_arrow_schema

        return self.spark.read.schema(from_arrow_schema(schema)).parquet(self.path(name))

    def table_of(self, parts: "RDD[Mapping[str, Any]]", schema: str) -> "DataFrame":
        """Each part has an array for each column. Spark's own way would make a Python object of every value."""

        def unpacked(batches: Iterable["pa.RecordBatch"]) -> Iterator["pa.RecordBatch"]:
            import pyarrow as pa

            for batch in batches:
                for part in batch.column(0):
                    yield pa.RecordBatch.from_pydict(pickle.loads(part.as_py()))

        packed = self.spark.createDataFrame(parts.map(lambda part: (pickle.dumps(part),)), "part binary")
        return packed.mapInArrow(unpacked, schema)

    def together(self, *works: Callable[[], Any]) -> list[Any]:
        """Their results. Spark runs their jobs side by side, and the first failure ends them all."""
        with ThreadPoolExecutor(len(works)) as pool:
            futures = [pool.submit(work) for work in works]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            finally:
                while wait(futures, 0.2).not_done:
                    self.context.cancelAllJobs()
        return [future.result() for future in futures]


def on_one_executor(pieces: "RDD[_Piece]", work: Callable[[Iterator[_Piece]], _Result]) -> _Result:
    gathered = pieces.map(lambda piece: (0, piece)).partitionBy(1, int).values()
    # Java holds three copies of a task's result, and a large catalog's states would fill an executor's usual heap.
    (packed,) = gathered.mapPartitions(lambda each: [zlib.compress(pickle.dumps(work(iter(each))), 1)]).collect()
    return cast(_Result, pickle.loads(zlib.decompress(packed)))


def for_executors(settings: Settings) -> Settings:
    """Only what the engine reads, since other tables may hold passwords."""
    return Settings(
        preset=settings.preset,
        top_rating=settings.top_rating,
        events=settings.events,
        fields=settings.fields,
        training=settings.training,
        text=settings.text,
    )


@contextmanager
def cluster_for(settings: Settings, project: Path, job: str) -> Iterator[Cluster]:
    """The run's files end with it. It waits for the project's last run of the same job, whose folder it takes."""
    own, name, log = settings.spark, f"nextpick {job}", project / f"spark-{job}.log"
    with FileLock(log.with_suffix(".lock")), spark_session(name, own.master, own.properties(), log) as spark:
        from py4j.protocol import Py4JError

        if not (own.folder or is_on_this_machine(spark.sparkContext.master)):
            raise InvalidInput(
                "Spark needs a folder that every worker can read and write. "
                'Set it under [spark] in nextpick.toml, such as folder = "hdfs://namenode:8020/nextpick".'
            )
        root = _hadoop_path(spark, expanded(own.folder) if own.folder else f"file:{project.resolve() / 'spark'}")
        files = root.getFileSystem(spark.sparkContext._jsc.hadoopConfiguration())
        owner = xxhash.xxh3_64_hexdigest(f"{socket.gethostname()}:{project.resolve()}:{job}".encode(errors="replace"))
        folder = _hadoop_path(spark, f"{files.makeQualified(root).toString()}/{_PREFIX}{owner}")
        _begin(spark, files, folder)
        try:
            spark.sparkContext.setCheckpointDir(f"{folder.toString()}/checkpoints")
            yield Cluster(spark, folder, files)
        except BaseException:
            with suppress(Py4JError, OSError):
                files.delete(folder, True)
            raise
        files.delete(folder, True)
    log.unlink(missing_ok=True)


def _begin(spark: "SparkSession", files: Any, folder: Any) -> None:
    from py4j.protocol import Py4JJavaError

    files.delete(folder, True)
    files.mkdirs(folder)
    # Java does this even if Python is killed.
    files.deleteOnExit(folder)
    # On a plain file system, workers may run as another user, and the parent folder is the guard.
    if files.getScheme() != "file":
        files.setPermission(folder, _hadoop(spark).permission.FsPermission("700"))
    for other in files.listStatus(folder.getParent()):
        idle = time.time() - other.getModificationTime() / 1000
        if other.getPath().getName().startswith(_PREFIX) and idle > _ABANDONED_AFTER:
            # It may be another user's.
            with suppress(Py4JJavaError):
                files.delete(other.getPath(), True)


def _hadoop_path(spark: "SparkSession", path: str) -> Any:
    return _hadoop(spark).Path(path)


def _hadoop(spark: "SparkSession") -> Any:
    java: Any = spark.sparkContext._jvm
    return java.org.apache.hadoop.fs
