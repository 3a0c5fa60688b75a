"""Finds the cause in the pages of stack traces that Spark gives for a failure."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextpick.core.errors import Unavailable

_LONGEST_CAUSE = 300
# The last exception on each line.
_CAUSE = re.compile(r".*(?<![\w.$])([\w.$]*(?:Exception|Error|errors\.\w+)(?:: .*|$))", re.MULTILINE)
_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")
_CURES = {
    "JAVA_GATEWAY_EXITED": "Java did not start. Check that it is Java 17 or 21, and the spark.driver.* settings.",
    "Could not parse Master URL|Master must": "Give a master such as spark://host:7077, yarn or local[*].",
    "No module named|Cannot run program|PYTHON_VERSION_MISMATCH|Extra positional arguments|Can't get attribute": (
        "Install this nextpick, with the extra `spark`, on every worker, and name its Python in spark.pyspark.python."
    ),
    "OutOfMemoryError|MemoryError|exited unexpectedly": (
        "Raise spark.executor.memory or spark.driver.memory, or run fewer tasks on each machine."
    ),
    "spark.driver.maxResultSize": "Raise spark.driver.maxResultSize, and spark.driver.memory with it.",
    "masters are unresponsive|stopped SparkContext|SparkContext was shut down": (
        "Check that the master is running, and that it has the same version of Spark as pyspark here."
    ),
    "UnknownHostException|ConnectException|SafeModeException": "Check the address, and that the server there is up.",
    "No FileSystem for scheme|ClassNotFoundException": "Add the missing connector to spark.jars.packages.",
    "AccessControlException|Permission denied|Mkdirs failed": "Choose a folder that this user may write to.",
    "FILE_NOT_EXIST|FileNotFoundException": "Choose a folder that every worker sees, such as one on hdfs://.",
}
_USUAL_CURE = "Check the cluster and the executors' logs, and run it again."


@contextmanager
def explained(log: Path | None) -> Iterator[None]:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JError, PySparkException) as error:
        raise Unavailable(explanation(_text(error)) + (f" Spark's own output is in {log}." if log else "")) from error


def explanation(trace: str) -> str:
    """The last exception that a trace names is the first that happened."""
    cause = (_CAUSE.findall(trace) or trace.strip().splitlines() or ["no cause was given"])[-1]
    cure = next((cure for signs, cure in _CURES.items() if re.search(signs, trace)), _USUAL_CURE)
    return f"Spark failed: {_PASSWORD.sub('', cause)[:_LONGEST_CAUSE].rstrip('. ')}. {cure}"


def _text(error: Exception) -> str:
    from py4j.protocol import Py4JError

    try:
        return str(error)
    except (Py4JError, OSError):
        # The text is fetched from Java, which has ended.
        return "Java ended unexpectedly"
