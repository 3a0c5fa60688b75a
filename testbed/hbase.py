"""HBase in standalone mode, from Maven Central: a master, a region server and ZooKeeper in one process."""

import shutil

from testbed.packages import HOME, LIGHT_JAVA, from_maven
from testbed.server import Server, free_port

VERSION = "2.6.4-hadoop3"
JARS = HOME / f"hbase-{VERSION}"
_OPENED = ("java.nio", "sun.nio.ch", "java.lang", "java.lang.reflect", "java.util", "jdk.internal.misc")
# Checking the bytecode of so many classes only slows the start.
_QUICK = ("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-Dzookeeper.admin.enableServer=false")
_LOGGING = """log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%r %p %c{1} %m%n
"""


class HBase(Server):
    name = "hbase"

    @classmethod
    def is_installed(cls) -> bool:
        return JARS.is_dir()

    @classmethod
    def install(cls) -> None:
        from_maven(JARS, f"org.apache.hbase:hbase-server:{VERSION}")

    @property
    def url(self) -> str:
        return f"hbase://127.0.0.1:{self.port}"

    def prepare(self) -> None:
        settings = {
            "hbase.rootdir": (self.folder / "data").as_uri(),
            "hbase.tmp.dir": self.folder / "tmp",
            "hbase.unsafe.stream.capability.enforce": "false",
            "hbase.wal.provider": "filesystem",
            # The usual local file system buffers the write-ahead log, so a kill would lose acknowledged writes.
            "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
            "hbase.zookeeper.quorum": "127.0.0.1",
            "hbase.zookeeper.property.clientPort": free_port(),
            "hbase.master.port": self.port,
            "hbase.regionserver.port": free_port(),
            "hbase.master.hostname": "localhost",
            "hbase.unsafe.regionserver.hostname": "localhost",
            "hbase.master.ipc.address": "127.0.0.1",
            "hbase.regionserver.ipc.address": "127.0.0.1",
            "hbase.master.info.port": -1,
            "hbase.regionserver.info.port": -1,
            "hbase.master.wait.on.regionservers.maxtostart": 1,
            "hbase.regionserver.msginterval": 200,
            "hbase.procedure.remote.dispatcher.delay.msec": 5,
            "hbase.hfile.compaction.discharger.interval": 500,
            "hbase.regionserver.handler.count": 8,
            "hbase.hregion.memstore.mslab.enabled": "false",
        }
        properties = "".join(
            f"<property><name>{name}</name><value>{value}</value></property>" for name, value in settings.items()
        )
        (self.folder / "hbase-site.xml").write_text(f"<configuration>{properties}</configuration>")
        (self.folder / "log4j.properties").write_text(_LOGGING)

    def launch(self) -> None:
        # The sessions of a killed process would hold the new one up until they expired.
        shutil.rmtree(self.folder / "tmp", ignore_errors=True)
        (self.folder / "output.log").write_bytes(b"")
        opened = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED]
        java = ("java", "-Xmx512m", *LIGHT_JAVA, *opened, *_QUICK)
        self.spawn(*java, "-cp", f"{self.folder}:{JARS}/*", "org.apache.hadoop.hbase.master.HMaster", "start")

    def is_ready(self) -> bool:
        return b"Master has completed initialization" in (self.folder / "output.log").read_bytes()


SERVER = HBase
