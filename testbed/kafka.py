"""One Kafka broker in KRaft mode, from Maven Central."""

import base64
import os

from testbed.packages import HOME, LIGHT_JAVA, from_maven
from testbed.server import Server, free_port

VERSION = "4.4.0"
JARS = HOME / f"kafka-{VERSION}"
_JAVA = ("java", "-Xmx512m", *LIGHT_JAVA, "-cp", f"{JARS}/*")


class Kafka(Server):
    name = "kafka"

    @classmethod
    def is_installed(cls) -> bool:
        return JARS.is_dir()

    @classmethod
    def install(cls) -> None:
        from_maven(JARS, f"org.apache.kafka:kafka_2.13:{VERSION}")

    @property
    def url(self) -> str:
        return f"kafka://127.0.0.1:{self.port}"

    def prepare(self) -> None:
        controller = f"127.0.0.1:{free_port()}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"PLAINTEXT://127.0.0.1:{self.port},CONTROLLER://{controller}",
            "controller.listener.names": "CONTROLLER",
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            # A killed broker may register again only once its session has run out.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 2**22,
        }
        (self.folder / "server.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        cluster = base64.urlsafe_b64encode(b"\0" + os.urandom(15)).decode().rstrip("=")
        self.run(*_JAVA, "kafka.tools.StorageTool", "format", "-t", cluster, "-c", "server.properties")

    def launch(self) -> None:
        self.spawn(*_JAVA, "kafka.Kafka", "server.properties")

    def is_ready(self) -> bool:
        from confluent_kafka import KafkaException
        from confluent_kafka.admin import AdminClient

        if not super().is_ready():
            return False
        try:
            admin = AdminClient({"bootstrap.servers": f"127.0.0.1:{self.port}", "log_level": 0})
            return bool(admin.list_topics(timeout=2).brokers)
        except KafkaException:
            return False


SERVER = Kafka
