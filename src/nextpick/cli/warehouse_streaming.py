"""Runs the warehouse's streaming job on the Kafka log's topic."""

import logging
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nextpick.cli.output import say
from nextpick.cli.serving.logs import log_to_standard_error
from nextpick.control.project import Project
from nextpick.core.backend_settings import expanded
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.extras import needing_extra
from nextpick.core.times import parse_duration
from nextpick.warehouse.opening import open_archive
from nextpick.warehouse.rounds import tend_follower

if TYPE_CHECKING:
    from nextpick.warehouse.spark.messages import Topic

# Left alone, Spark tries for four minutes before it says that no broker answers.
_PATIENCE = {
    "kafka.default.api.timeout.ms": "15000",
    "kafka.request.timeout.ms": "10000",
    "fetchOffset.numRetries": "1",
}

logger = logging.getLogger(__name__)


def stream_once(project: Project, root: Path) -> None:
    topic = topic_of(project)
    from nextpick.warehouse.spark.stream import round_from_topic

    with open_archive(project, root, streaming=True) as archive:
        if failures := round_from_topic(project, archive, topic, root):
            raise InvalidInput("\n".join(failures))
    say(f"{archive.files.url} is level with the topic {topic.name}.")


def stream_until_stopped(project: Project, root: Path) -> None:
    """A failure in the first round ends it: the likely cause is a setting. After a later one, Spark restarts."""
    topic, interval, rounds = topic_of(project), parse_duration(project.settings.warehouse.interval), 0
    from nextpick.warehouse.spark.stream import round_from_topic

    log_to_standard_error(project.settings.operations)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while True:
            try:
                with open_archive(project, root, streaming=True) as archive:
                    logger.info("Archiving the topic %s to %s.", topic.name, archive.files.url)
                    while True:
                        due = time.monotonic() + interval
                        for failure in round_from_topic(project, archive, topic, root):
                            logger.error("%s", failure)
                        tend_follower(project)
                        rounds += 1
                        time.sleep(max(0, due - time.monotonic()))
            except Unavailable as error:
                if not rounds:
                    raise
                logger.error("A round failed, and the next takes it up. %s", error)
                time.sleep(interval)


def topic_of(project: Project) -> "Topic":
    """The log's address in the words of Spark's connector, which uses Kafka's Java client."""
    from nextpick.backends.kafka.address import Address

    if (url := project.settings.backends.log) is None:
        raise InvalidInput("There is no topic to stream: [backends] has no `log`. Use `nextpick warehouse sync`.")
    with needing_extra("spark", "The streaming job"):
        from nextpick.warehouse.spark.messages import Topic

    address = Address.of(url)
    given = address.options
    same = ("bootstrap.servers", "security.protocol", "sasl.mechanism")
    java: dict[str, str] = {name: given[name] for name in same if name in given}
    if "sasl.username" in given:
        module = "plain.PlainLoginModule" if given.get("sasl.mechanism") == "PLAIN" else "scram.ScramLoginModule"
        login = f"username={_quoted(given['sasl.username'])} password={_quoted(given.get('sasl.password', ''))}"
        java["sasl.jaas.config"] = f"org.apache.kafka.common.security.{module} required {login};"
    if "ssl.ca.location" in given:
        java |= {"ssl.truststore.type": "PEM", "ssl.truststore.location": given["ssl.ca.location"]}
    own = {name: expanded(value) for name, value in project.settings.warehouse.kafka.items()}
    return Topic(
        address.topic(project.name), _PATIENCE | {f"kafka.{name}": value for name, value in java.items()} | own
    )


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
