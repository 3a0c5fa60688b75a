"""The archive's files on HDFS, through the client that Spark carries."""

from typing import Any

from pyspark.sql import SparkSession

from nextpick.core.errors import Unavailable
from nextpick.warehouse.files import Part


class HadoopFiles:
    def __init__(self, spark: SparkSession, url: str) -> None:
        session: Any = spark
        self.url, self._java = url.rstrip("/"), session._jvm
        self._path_type = self._java.org.apache.hadoop.fs.Path
        self._system = self._path("").getFileSystem(session._jsc.hadoopConfiguration())

    def parts(self, folder: str) -> list[Part]:
        found = []
        for status in self._system.globStatus(self._path(f"{folder}/date=*/[^._]*.parquet")) or ():
            day, name = status.getPath().toString().split("/")[-2:]
            found.append(Part(f"{folder}/{day}/{name}", status.getLen(), status.getModificationTime() / 1000))
        return found

    def names(self, folder: str) -> list[str]:
        return [status.getPath().getName() for status in self._system.globStatus(self._path(f"{folder}/*")) or ()]

    def read(self, path: str) -> bytes | None:
        if not self._system.exists(self._path(path)):
            return None
        stream = self._system.open(self._path(path))
        try:
            return bytes(self._java.org.apache.commons.io.IOUtils.toByteArray(stream))
        finally:
            stream.close()

    def write(self, path: str, content: bytes) -> None:
        stream = self._system.create(self._path(f"{path}.new"))
        try:
            stream.write(content)
            stream.hsync()
        finally:
            stream.close()
        self.move(f"{path}.new", path)

    def make_folder(self, path: str) -> None:
        self._system.mkdirs(self._path(path))

    def make_durable(self, paths: list[str]) -> None:
        """A closed file is on its data nodes already, and the name node journals each rename."""

    def move(self, source: str, target: str) -> None:
        if self._system.exists(self._path(source)):
            self.make_folder(target.rpartition("/")[0])
            self.delete(target)
            if not self._system.rename(self._path(source), self._path(target)):
                raise Unavailable(f"HDFS refused to move a file to {self.url}/{target}. Check its permissions.")

    def delete(self, path: str) -> None:
        # This call passes by the trash, where an erased user's rows must not go.
        self._system.delete(self._path(path), True)

    def _path(self, path: str) -> Any:
        return self._path_type(f"{self.url}/{path}")
