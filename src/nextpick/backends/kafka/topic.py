"""Makes, measures and removes a project's topic."""

from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec  # type: ignore[attr-defined]

from nextpick.backends.kafka.address import Address
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.times import DAY

PARTITIONS = 12
# An erased user's messages are gone within the sum of these.
RETENTION, SEGMENT = 7 * DAY, DAY
LARGEST_MESSAGE = 32 * 2**20
_WAIT = 3.0


def unavailable(address: Address, cause: object) -> Unavailable:
    said = cause.str() if isinstance(cause, KafkaError) else cause
    return Unavailable(f"Kafka at {address.shown} cannot be used: {said}. Try again; `nextpick doctor` names the cure.")


def client(kind: Any, address: Address, **options: Any) -> Any:
    try:
        return kind(address.options | options)
    except KafkaException as error:
        raise InvalidInput(
            f"The options in the URL of Kafka at {address.shown} are wrong: {error.args[0].str()}."
        ) from None


class Topic:
    def __init__(self, address: Address, project: str) -> None:
        self.address, self.name = address, address.topic(project)

    def ensure(self) -> list[int]:
        """Makes it, unless it is there. Returns its partitions."""
        admin = client(AdminClient, self.address)
        try:
            cluster = admin.list_topics(timeout=_WAIT)
            if found := cluster.topics.get(self.name):
                return list(found.partitions)
            copies = min(3, len(cluster.brokers))
            settings = {
                "min.insync.replicas": max(1, copies - 1),
                "retention.ms": int(RETENTION * 1000),
                "segment.ms": int(SEGMENT * 1000),
                "max.message.bytes": LARGEST_MESSAGE,
                "message.timestamp.type": "LogAppendTime",
                "cleanup.policy": "delete",
            }
            wanted = NewTopic(
                self.name, PARTITIONS, copies, config={key: str(value) for key, value in settings.items()}
            )
            admin.create_topics([wanted], request_timeout=4 * _WAIT)[self.name].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise unavailable(self.address, error.args[0]) from None
        return list(range(PARTITIONS))

    def ends(self) -> dict[int, int]:
        """The next offset of each partition."""
        admin = client(AdminClient, self.address)
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        asked = {TopicPartition(self.name, partition): latest for partition in self.ensure()}
        try:
            found = admin.list_offsets(asked, request_timeout=_WAIT)
            return {place.partition: end.result().offset for place, end in found.items()}
        except KafkaException as error:
            raise unavailable(self.address, error.args[0]) from None

    def remove(self) -> None:
        admin = client(AdminClient, self.address)
        try:
            admin.delete_topics([self.name], request_timeout=4 * _WAIT)[self.name].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise unavailable(self.address, error.args[0]) from None
