"""Passes on the messages that could not be stored, unchanged but for headers that give the cause."""

from collections.abc import Sequence
from functools import cached_property, partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import NewTopic  # type: ignore[attr-defined]

from nextpick.connectors.files.report import counted
from nextpick.connectors.inputs.bookmark import Bookmark
from nextpick.connectors.inputs.kafka.cluster import TIMEOUT, Cluster
from nextpick.connectors.inputs.rejects import Reject, keep
from nextpick.control.project import Project
from nextpick.core.errors import NotFound, Unavailable

# Sending these again cannot help: the message is too large for the topic, or has no key and the topic is compacted.
_REFUSED_FOR_GOOD = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.INVALID_RECORD)


class DeadLetters:
    """With no topic, or where the topic will not take one, they are kept in the project's folder."""

    def __init__(self, project: Project, bookmark: Bookmark, cluster: Cluster, topic: str | None) -> None:
        self._project, self._bookmark, self._cluster, self._topic = project, bookmark, cluster, topic

    def send(self, letters: Sequence[tuple[Message, str]]) -> None:
        """They are durable when it returns."""
        left = self._produce(self._topic, letters) if self._topic and letters else letters
        rejects = [
            Reject(_place(message), cause, (message.value() or b"").decode(errors="backslashreplace"))
            for message, cause in left
        ]
        keep(self._project, self._bookmark, rejects, "bad message")
        if sent := len(letters) - len(left):
            self._bookmark.warn(f'Sent {counted(sent, "bad message")} to the topic "{self._topic}", with the cause.')

    def _produce(self, topic: str, letters: Sequence[tuple[Message, str]]) -> list[tuple[Message, str]]:
        errors: dict[int, KafkaError | None] = {}

        def delivered(index: int, error: KafkaError | None, _: Message) -> None:
            errors[index] = error

        for index, (message, cause) in enumerate(letters):
            headers = [*(message.headers() or ()), ("nextpick-cause", cause), ("nextpick-source", _place(message))]
            try:
                self._producer.produce(
                    topic,
                    message.value(),
                    message.key(),
                    headers=headers,
                    on_delivery=partial(delivered, index),
                )
            except KafkaException as failure:
                errors[index] = failure.args[0]
        if self._producer.flush(2 * TIMEOUT):
            raise Unavailable(f'The dead-letter topic "{topic}" did not answer.')
        for error in filter(None, errors.values()):
            if error.code() not in _REFUSED_FOR_GOOD:
                raise Unavailable(f'The dead-letter topic "{topic}" cannot be written: {error.str()}.')
        return [letters[index] for index in sorted(errors) if errors[index]]

    @cached_property
    def _producer(self) -> Producer:
        topic = str(self._topic)
        try:
            self._cluster.describe(topic)
        except NotFound:
            try:
                self._cluster.admin.create_topics([NewTopic(topic, 1)], request_timeout=TIMEOUT)[topic].result()
            except KafkaException as failure:
                cause = failure.args[0].str()
                raise Unavailable(f'The dead-letter topic "{topic}" could not be made: {cause}. Create it.') from None
        return Producer(self._cluster.settings | {"acks": "all", "message.timeout.ms": int(1000 * TIMEOUT)})


def _place(message: Message) -> str:
    return f"{message.topic()}, partition {message.partition()}, offset {message.offset()}"
