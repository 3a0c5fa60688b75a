"""The cluster that an input names: how to reach it, and what it says of a topic."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient

from nextpick.core.backend_settings import expanded
from nextpick.core.checks import Check
from nextpick.core.errors import InvalidInput, NotFound, Unavailable
from nextpick.core.input_settings import KafkaInput

TIMEOUT = 10.0

# librdkafka reports each retry. What matters reaches `error_cb`, and is said once.
_silent = logging.Logger(__name__, logging.CRITICAL + 1)


class Topic(NamedTuple):
    """`id` differs once a topic is deleted and made again."""

    id: str
    partitions: list[int]


class Cluster:
    def __init__(self, spec: KafkaInput) -> None:
        scheme, _, rest = expanded(spec.url).partition("://")
        self.brokers, _, self.topic = rest.partition("/")
        if scheme != "kafka" or not self.brokers or not self.topic or {"@", "?", "/"} & {*self.brokers, *self.topic}:
            raise InvalidInput("Write url as kafka://host:9092/topic. Credentials go in options, as sasl.username.")
        if spec.dead_letters == self.topic:
            raise InvalidInput("dead_letters names the topic that is read. Give it a topic of its own.")
        options = {name: expanded(value) if isinstance(value, str) else value for name, value in spec.options.items()}
        own: dict[str, Any] = {"bootstrap.servers": self.brokers, "logger": _silent, "error_cb": self._hear}
        self.settings: dict[str, Any] = {"client.id": "nextpick", **options, **own}
        self._last_error: KafkaError | None = None
        with self.speaking():
            self.admin = AdminClient(self.settings)

    @contextmanager
    def speaking(self) -> Iterator[None]:
        """Turns the library's failures into ours."""
        try:
            yield
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() == KafkaError._INVALID_ARG:
                raise InvalidInput(f"In options: {error.str()}.") from None
            # A refused login shows only as a timeout here.
            self.admin.poll(0)
            cause = (self._last_error or error).str() if error.code() < 0 else error.str()
            raise Unavailable(f"Kafka at {self.brokers} cannot be used: {cause}.") from None

    def describe(self, name: str) -> Topic:
        with self.speaking():
            try:
                found = self.admin.describe_topics(TopicCollection([name]), request_timeout=TIMEOUT)[name].result()
            except KafkaException as failure:
                if failure.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
                raise NotFound(
                    f'Kafka at {self.brokers} has no topic "{name}". Create it, or check its name.'
                ) from None
        self.admin.poll(0)
        self._last_error = None
        return Topic(str(found.topic_id), sorted(partition.id for partition in found.partitions))

    def show_offsets(self, group: str, offsets: list[TopicPartition]) -> None:
        """It may be refused. A consumer's own commit would keep it from closing for as long as the cluster is down."""
        with suppress(KafkaException):
            request = [ConsumerGroupTopicPartitions(group, offsets)]
            self.admin.alter_consumer_group_offsets(request, request_timeout=TIMEOUT)[group].result()

    def _hear(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error


def topic_checks(spec: KafkaInput) -> Iterator[Check]:
    cluster = Cluster(spec)
    yield Check("topic", "ok", f'"{cluster.topic}", with partitions: {len(cluster.describe(cluster.topic).partitions)}')
    if spec.dead_letters:
        try:
            cluster.describe(spec.dead_letters)
        except NotFound:
            cure = "Create it, unless this account may: it is then made for the first bad message."
            yield Check("dead letters", "warning", f'There is no topic "{spec.dead_letters}".', cure)
        else:
            yield Check("dead letters", "ok", f'"{spec.dead_letters}"')
