"""One OpenSearch node, from conda-forge."""

import shutil
from contextlib import suppress
from pathlib import Path

import httpx

from testbed.packages import HOME, LIGHT_JAVA, from_conda_forge, from_debian, program
from testbed.server import Server, free_port

VERSION = "2.19.1"
PACKAGE = HOME / f"opensearch-{VERSION}"
_PROGRAMS = PACKAGE / "libexec" / "opensearch"


class OpenSearch(Server):
    name, instead_of_root = "opensearch", "nobody"

    @classmethod
    def is_installed(cls) -> bool:
        return (_PROGRAMS / "plugins").is_dir()

    @classmethod
    def install(cls) -> None:
        if not program("java"):
            from_debian("default-jre-headless")
        # Its one dependency is a JDK, which conda-forge does not have for every processor.
        from_conda_forge(PACKAGE, "--no-deps", f"opensearch={VERSION}")
        (_PROGRAMS / "plugins").mkdir(exist_ok=True)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def prepare(self) -> None:
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "path.data": self.folder / "data",
            "path.logs": self.folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        config = self.folder / "config"
        self.run("mkdir", config, "tmp")
        shutil.copyfile(_PROGRAMS / "config" / "log4j2.properties", config / "log4j2.properties")
        (config / "opensearch.yml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
        (config / "jvm.options").write_text("\n".join(("-Xms512m", "-Xmx512m", *LIGHT_JAVA)))

    def launch(self) -> None:
        self.spawn(
            _PROGRAMS / "bin" / "opensearch",
            OPENSEARCH_JAVA_HOME=str(Path(program("java")).resolve().parents[1]),
            OPENSEARCH_PATH_CONF=str(self.folder / "config"),
            OPENSEARCH_TMPDIR=str(self.folder / "tmp"),
        )

    def is_ready(self) -> bool:
        with suppress(httpx.HTTPError):
            asked = {"wait_for_status": "yellow", "timeout": "1s"}
            return httpx.get(f"{self.url}/_cluster/health", params=asked, trust_env=False).is_success
        return False


SERVER = OpenSearch
