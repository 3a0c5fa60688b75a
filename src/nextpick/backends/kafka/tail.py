"""The messages of a topic that are not yet stored."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence

from confluent_kafka import Consumer, KafkaException, TopicPartition

from nextpick.backends.kafka.messages import Message, message_of
from nextpick.backends.kafka.ordering import Mark
from nextpick.backends.kafka.topic import Topic, client, unavailable

# Up to this many messages that others have stored, reading past them is quicker than a seek.
_READ_PAST = 500
_MOST_AT_ONCE = 50_000
_CONSUMING = {
    # Required, but never joined: the offsets are in the mark.
    "group.id": "nextpick",
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 5,
    "fetch.error.backoff.ms": 50,
    "queued.max.messages.kbytes": 16_384,
}


class Tail:
    """For one thread at a time."""

    def __init__(self, topic: Topic, partitions: Collection[int], mark: Mark) -> None:
        self._topic, self.generation = topic, mark.generation
        self.partitions = frozenset(partitions)
        self._consumer = client(Consumer, topic.address, **_CONSUMING)
        self._held: dict[int, list[Message]] = {partition: [] for partition in partitions}
        self._next = {partition: mark.floor(partition) for partition in partitions}
        self._assign()

    def fetch(self, mark: Mark, wait: float) -> Iterable[Sequence[Message]]:
        """Each partition's messages from its floor on. It waits for up to so long, unless something new arrives."""
        floors = {partition: mark.floor(partition) for partition in self._held}
        if sum(max(0, floor - self._next[partition]) for partition, floor in floors.items()) > _READ_PAST:
            self._next = {partition: max(floor, self._next[partition]) for partition, floor in floors.items()}
            self._assign()
        try:
            first = self._consumer.poll(wait)
            fetched = [first, *self._consumer.consume(_MOST_AT_ONCE, 0)] if first is not None else []
        except KafkaException as error:
            raise unavailable(self._topic.address, error.args[0]) from None
        # The client retries by itself after an error that it reports.
        for message in (message_of(each) for each in fetched if not each.error()):
            if message.offset >= self._next[message.partition]:
                self._held[message.partition].append(message)
                self._next[message.partition] = message.offset + 1
        for partition, held in self._held.items():
            del held[: bisect_left(held, floors[partition], key=lambda message: message.offset)]
        return self._held.values()

    def close(self) -> None:
        self._consumer.close()

    def _assign(self) -> None:
        self._consumer.assign([TopicPartition(self._topic.name, *place) for place in self._next.items()])
