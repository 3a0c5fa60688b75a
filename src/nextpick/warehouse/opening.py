"""Finds a project's archive, and starts the engine that the settings choose."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextpick.control.project import Project
from nextpick.core.errors import InvalidInput
from nextpick.core.extras import needing_extra
from nextpick.core.warehouse_settings import WarehouseSettings
from nextpick.training.spark.session import is_on_this_machine, spark_session
from nextpick.warehouse.archive import Archive
from nextpick.warehouse.engine import Engine
from nextpick.warehouse.files import LocalFiles
from nextpick.warehouse.local import LocalEngine

SPARK_LOG = "warehouse-spark.log"
_SPARK_DEFAULTS = {
    # Shuffle files hold users' rows, and go only once Java has collected its references to them.
    "spark.cleaner.periodicGC.interval": "5min",
    # Past 32 paths, Spark would start a job with a task for each, only to learn their sizes.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "10000",
    # Otherwise a small batch that is cached is cut into 200 tasks.
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
}


def location_of(settings: WarehouseSettings, root: Path, project: str) -> Path | str:
    """A folder, or a URL on HDFS. It ends in the project's name, so projects can share a `path`."""
    if settings.path is None:
        raise InvalidInput('There is no warehouse yet. Under [warehouse] in nextpick.toml, set path = "warehouse".')
    if settings.is_on_hdfs:
        return f"{settings.path.rstrip('/')}/{project}"
    return (root / Path(settings.path).expanduser() / project).resolve()


def url_of(location: Path | str) -> str:
    return LocalFiles(location).url if isinstance(location, Path) else location


@contextmanager
def open_archive(project: Project, root: Path, *, streaming: bool = False, rows: bool = True) -> Iterator[Archive]:
    """Where no `rows` will be read or written, a folder needs no Spark."""
    settings = project.settings.warehouse
    location = location_of(settings, root, project.name)
    lock = project.control.lock(f"warehouse-{project.name}")
    if isinstance(location, Path):
        location.mkdir(mode=0o700, parents=True, exist_ok=True)
    if isinstance(location, Path) and not (streaming or (settings.uses_spark and rows)):
        yield Archive(LocalEngine(location), lock)
    else:
        with _spark_engine(project, location, streaming) as engine:
            yield Archive(engine, lock)


@contextmanager
def _spark_engine(project: Project, location: Path | str, streaming: bool) -> Iterator[Engine]:
    spark = project.settings.spark
    conf = _SPARK_DEFAULTS | spark.properties()
    if streaming and not ("PYSPARK_GATEWAY_PORT" in os.environ or conf.keys() & {"spark.jars", "spark.jars.packages"}):
        conf |= _connector()
    log = project.folder / SPARK_LOG
    with spark_session(f"nextpick warehouse: {project.name}", spark.master, conf, log) as session:
        from nextpick.warehouse.spark.engine import SparkEngine, require_shared
        from nextpick.warehouse.spark.hadoop_files import HadoopFiles

        if isinstance(location, Path) and not is_on_this_machine(session.sparkContext.master):
            require_shared(session, location)
        yield SparkEngine(
            session, LocalFiles(location) if isinstance(location, Path) else HadoopFiles(session, location)
        )


def _connector() -> dict[str, str]:
    with needing_extra("spark", "Spark"):
        import pyspark

    return {"spark.jars.packages": f"org.apache.spark:spark-sql-kafka-0-10_2.13:{pyspark.__version__}"}
