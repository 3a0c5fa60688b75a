"""A standalone Spark master and two workers of one core each, from the `pyspark` package."""

import json
import os
import signal
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from testbed.packages import LIGHT_JAVA, from_debian, program
from testbed.server import Server, free_port

# Checking the classes that it loads is a good part of the time that Spark takes to start.
QUICK_JAVA = (*LIGHT_JAVA, "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote")


def home() -> Path:
    return Path(find_spec("pyspark").origin).parent


class Spark(Server):
    name = "spark"

    @classmethod
    def is_installed(cls) -> bool:
        return bool(program("java") and find_spec("pyspark"))

    @classmethod
    def install(cls) -> None:
        if not find_spec("pyspark"):
            raise SystemExit("Spark comes with the extra `spark`. Run `uv sync --all-extras`, and run this again.")
        from_debian("default-jre-headless")

    def __init__(self, workers: int = 2) -> None:
        super().__init__()
        self.web_port, self._count = free_port(), workers

    @property
    def url(self) -> str:
        return f"spark://127.0.0.1:{self.port}"

    def launch(self) -> None:
        self.master = self._daemon("master.Master", "--port", self.port, "--webui-port", self.web_port)
        self.wait_until(super().is_ready)
        self.workers = []
        for _ in range(self._count):
            self.add_worker()

    def is_ready(self) -> bool:
        return self.status().get("aliveworkers") == len(self.workers)

    def status(self) -> dict[str, Any]:
        """What the master's web page shows."""
        address = f"http://127.0.0.1:{self.web_port}/json/"
        # While the master starts, the page is not JSON.
        with suppress(OSError, ValueError), build_opener(ProxyHandler({})).open(address, timeout=10) as reply:
            return json.load(reply)
        return {}

    def add_worker(self) -> None:
        port = free_port()
        places = ("--webui-port", port, "--work-dir", self.folder / f"worker-{port}")
        self.workers.append(self._daemon("worker.Worker", "--cores", 1, "--memory", "4g", *places, self.url))

    def kill_worker(self) -> None:
        """With its executors, and no warning. Their Python processes end when they do."""
        worker = self.workers.pop()
        self._processes.remove(worker)
        os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()

    def _daemon(self, kind: str, *arguments: object):
        java = ("java", "-Xmx256m", *QUICK_JAVA, "-Dspark.master.rest.enabled=false", "-cp", f"{home()}/jars/*")
        return self.spawn(
            *java,
            f"org.apache.spark.deploy.{kind}",
            *("--host", "127.0.0.1", *arguments),
            SPARK_HOME=str(home()),
            SPARK_SCALA_VERSION="2.13",
            SPARK_LOCAL_IP="127.0.0.1",
            SPARK_LOCAL_DIRS=str(self.folder),
        )


SERVER = Spark
