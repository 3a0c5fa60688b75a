"""HDFS, as one name node and one data node, from Maven Central."""

import json
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

from testbed.packages import HOME, LIGHT_JAVA, from_maven
from testbed.server import Server, free_port

VERSION = "3.5.0"
JARS = HOME / f"hadoop-{VERSION}"
_JAVA = ("java", "-Xmx384m", *LIGHT_JAVA, "-cp", f".:{JARS}/*")
_NAME_NODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
_LOGGING = """
log4j.rootLogger=WARN,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
"""


class Hdfs(Server):
    name = "hdfs"

    @classmethod
    def is_installed(cls) -> bool:
        return JARS.is_dir()

    @classmethod
    def install(cls) -> None:
        parts = ("common", "hdfs-client", "hdfs")
        from_maven(JARS, *(f"org.apache.hadoop:hadoop-{part}:{VERSION}" for part in parts))

    @property
    def url(self) -> str:
        return f"hdfs://127.0.0.1:{self.port}"

    def prepare(self) -> None:
        self.web_port = free_port()
        settings = {
            "fs.defaultFS": self.url,
            "hadoop.tmp.dir": self.folder / "data",
            "dfs.replication": 1,
            "dfs.namenode.http-address": f"127.0.0.1:{self.web_port}",
            "dfs.namenode.safemode.extension": 0,
            "dfs.datanode.hostname": "127.0.0.1",
            **{f"dfs.datanode.{kind}address": f"127.0.0.1:{free_port()}" for kind in ("", "ipc.", "http.")},
        }
        listed = "".join(
            f"<property><name>{key}</name><value>{value}</value></property>" for key, value in settings.items()
        )
        (self.folder / "hdfs-site.xml").write_text(f"<configuration>{listed}</configuration>")
        (self.folder / "log4j.properties").write_text(_LOGGING)
        # The jars come without web pages, but the servers insist on their folders.
        for pages in ("hdfs", "datanode", "static"):
            (self.folder / "webapps" / pages).mkdir(parents=True)
        self.run(*_JAVA, _NAME_NODE, "-format", "-nonInteractive")

    def launch(self) -> None:
        self.spawn(*_JAVA, _NAME_NODE)
        self.spawn(*_JAVA, "org.apache.hadoop.hdfs.server.datanode.DataNode")

    def is_ready(self) -> bool:
        address = f"http://127.0.0.1:{self.web_port}/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
        with suppress(OSError), build_opener(ProxyHandler({})).open(address, timeout=5) as reply:
            return any(bean["CapacityTotal"] and bean["FSState"] == "Operational" for bean in json.load(reply)["beans"])
        return False


SERVER = Hdfs
