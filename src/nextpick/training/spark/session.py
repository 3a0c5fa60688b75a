"""Starts and stops Spark, and turns what goes wrong there into a short message with the cure."""

import os
import re
import shutil
import socket
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from nextpick.core.backend_settings import expanded
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.extras import needing_extra
from nextpick.training.spark.failures import explained

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

# Spark itself waits for ever for an executor.
PATIENCE, PATIENCE_KEY = 300, "spark.nextpick.executorWaitSeconds"
# spark-defaults.conf, spark-submit and `conf` all overrule these.
_DEFAULTS = {
    "spark.log.level": "ERROR",
    # It has no password.
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    # Our tasks are long on computing and short on data, so any free core will do.
    "spark.locality.wait": "0",
    "spark.python.daemon.module": "nextpick.training.spark.daemon",
}
# Only these go on Java's command line, where every user of the machine can read them.
_AT_LAUNCH = ("spark.master", "spark.driver.", "spark.jars", "spark.files", "spark.archives", "spark.kerberos.")
_ON_THIS_MACHINE = re.compile(r"local(\[.*\])?|spark://(127\.0\.0\.1|localhost):\d+")


@contextmanager
def spark_session(
    name: str, master: str | None, conf: Mapping[str, str], log: Path | None = None
) -> Iterator["SparkSession"]:
    """With no `master`, it is the one that spark-submit was given, or else this machine.

    Spark's own output goes to the file `log`, or else to standard error. A session that is already running in this
    process is used as it is, and left running.
    """
    # pyspark imports pandas for its own checks. Our data never passes through it.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    with needing_extra("spark", "Spark"):
        import pyarrow  # noqa: F401
        from pyspark.sql import SparkSession

    log = None if _is_submitted() else log
    with explained(log), ExitStack() as running:
        spark = SparkSession.getActiveSession() or running.enter_context(_started(name, master, conf, log))
        # A failure is read while Java, which holds its text, is still running.
        with explained(log), _watched(spark.sparkContext):
            yield spark


def is_on_this_machine(master: str | None) -> bool:
    return bool(master and _ON_THIS_MACHINE.fullmatch(master))


@contextmanager
def _started(name: str, master: str | None, conf: Mapping[str, str], log: Path | None) -> Iterator["SparkSession"]:
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    given = {"spark.app.name": name, **conf} | ({"spark.master": expanded(master)} if master else {})
    _require_master(given.get("spark.master", ""))
    with _java({key: value for key, value in given.items() if key.startswith(_AT_LAUNCH)}, log), explained(log):
        settings = SparkConf().setAll(list(given.items())).setIfMissing("spark.master", "local[*]")
        for key, value in _DEFAULTS.items():
            settings.setIfMissing(key, value)
        if is_on_this_machine(settings.get("spark.master", "")):
            settings.setIfMissing("spark.driver.host", "127.0.0.1")
        context = SparkContext(conf=settings)
        try:
            # Left alone, executors run whichever python3 they find, which seldom has nextpick.
            context.pythonExec = settings.get("spark.pyspark.python", os.environ.get("PYSPARK_PYTHON", sys.executable))
            spark = SparkSession(context)
            try:
                yield spark
            finally:
                spark.stop()
        finally:
            context.stop()


@contextmanager
def _java(conf: Mapping[str, str], log: Path | None) -> Iterator[None]:
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    if _is_submitted():
        SparkContext._ensure_initialized()
        yield
        return
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(Path(home, "bin", "java") if home else "java"):
        where = f"JAVA_HOME is {home}, which has no bin/java" if home else "there is no `java` on the PATH"
        raise InvalidInput(f"Spark needs Java, and {where}. Install Java 17 or 21, and set JAVA_HOME to its folder.")
    # Spark's 1 GB is too little for a model on its way through. With a local master, it holds the executors too.
    # Any setting of spark.driver.memory overrules this variable.
    os.environ.setdefault(
        "SPARK_DRIVER_MEMORY", "4g" if conf.get("spark.master", "local").startswith("local") else "2g"
    )
    with ExitStack() as files:
        output = files.enter_context(log.open("wb")) if log else 2
        settings = SparkConf().setAll(list(conf.items()))
        gateway = launch_gateway(settings, {"stdout": output, "stderr": output})  # type: ignore[no-untyped-call]
    SparkContext._ensure_initialized(gateway=gateway)
    try:
        yield
    finally:
        SparkContext._gateway = SparkContext._jvm = SparkContext._active_spark_context = None
        gateway.shutdown()
        # Java ends when its input does.
        gateway.proc.communicate()


def _is_submitted() -> bool:
    """Whether spark-submit started Java, and Java started us."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _require_master(master: str) -> None:
    """Spark would try for a minute, and then say only that its context had stopped."""
    if not master.startswith("spark://"):
        return
    for address in master.removeprefix("spark://").split(","):
        with suppress(OSError, ValueError):
            parts = urlsplit(f"//{address}")
            socket.create_connection((parts.hostname, parts.port or 0), timeout=5).close()
            return
    raise Unavailable(
        f"No Spark master answers at {master}. Start it, or correct --master or `master` under [spark]. "
        "Its address is at the top of its web page, such as spark://host:7077."
    )


@contextmanager
def _watched(context: "SparkContext") -> Iterator[None]:
    from py4j.protocol import Py4JError

    patience, ended, starved = float(context.getConf().get(PATIENCE_KEY, str(PATIENCE))), threading.Event(), 0.0

    def watch() -> None:
        nonlocal starved
        with suppress(Py4JError, OSError):
            status = context._jsc.sc().statusTracker()
            while starved < patience and not ended.wait(1):
                # The driver is listed as an executor too.
                starved = starved + 1 if len(status.getExecutorInfos()) < 2 and len(status.getActiveJobIds()) else 0
            while not ended.wait(0.5):
                context.cancelAllJobs()

    watcher = threading.Thread(target=watch, daemon=True)
    if not (context.master or "").startswith("local"):
        watcher.start()
    try:
        yield
    except Exception:
        if starved < patience:
            raise
        raise Unavailable(
            f"Spark gave this job no executor in {patience:g} seconds. Check that {context.master} has workers with "
            f"free cores and with the memory that spark.executor.memory asks for. To wait longer, set {PATIENCE_KEY}."
        ) from None
    finally:
        ended.set()
        if watcher.is_alive():
            watcher.join()
