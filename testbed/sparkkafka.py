"""Spark's connector for Kafka, from Maven Central at pyspark's version. It is a library, so there is nothing to run."""

from importlib.metadata import version
from pathlib import Path

from testbed.packages import HOME, from_maven
from testbed.server import Server

# Spark brings the rest of what the connector needs.
_NOT_IN_SPARK = ("spark-sql-kafka", "spark-token-provider-kafka", "kafka-clients", "commons-pool2")


def _folder() -> Path:
    return HOME / f"spark-kafka-{version('pyspark')}"


class SparkKafka(Server):
    name = "sparkkafka"

    @classmethod
    def is_installed(cls) -> bool:
        return _folder().is_dir()

    @classmethod
    def install(cls) -> None:
        from_maven(_folder(), f"org.apache.spark:spark-sql-kafka-0-10_2.13:{version('pyspark')}")

    @property
    def url(self) -> str:
        """The value for `spark.jars`."""
        return ",".join(str(jar) for jar in sorted(_folder().iterdir()) if jar.name.startswith(_NOT_IN_SPARK))

    def launch(self) -> None:
        pass

    def is_ready(self) -> bool:
        return True


SERVER = SparkKafka
