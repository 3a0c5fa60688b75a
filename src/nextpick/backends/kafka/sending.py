"""Sends a list of records to the topic, and waits until Kafka has them all."""

import secrets
import time
from collections.abc import Sequence
from threading import Event, Lock, Thread
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer

from nextpick.backends.kafka.messages import outgoing
from nextpick.backends.kafka.topic import LARGEST_MESSAGE, Topic, client, unavailable
from nextpick.backends.postgres.log import Erasure
from nextpick.core.errors import TooLarge
from nextpick.core.records import Record

_PRODUCING = {
    "enable.idempotence": True,
    "acks": "all",
    "linger.ms": 0,
    "compression.type": "lz4",
    # The Java client's choice of partition, so that other producers' topics line up with this one.
    "partitioner": "murmur2_random",
    "message.max.bytes": LARGEST_MESSAGE,
    "message.timeout.ms": 10_000,
}


class Sent(NamedTuple):
    name: str
    first_offsets: dict[int, int]
    last_offsets: dict[int, int]


class _Delivery:
    def __init__(self, size: int) -> None:
        self.sent, self.over, self._awaited = Sent(secrets.token_hex(8), {}, {}), Event(), size
        self.failure: Any = None

    def report(self, error: Any, message: Any) -> None:
        self._awaited -= 1
        if error:
            self.failure = error
        elif (offset := message.offset()) is None:
            # A repeat that the broker knew, with no offset given: stored or not, it cannot be waited for.
            self.failure = "it did not say where it put a record"
        else:
            self.sent.first_offsets.setdefault(message.partition(), offset)
            self.sent.last_offsets[message.partition()] = offset
        if self.failure or not self._awaited:
            self.over.set()


class Sender:
    """After a failure it sends nothing more, and what it had yet to deliver is dropped. Make another."""

    def __init__(self, topic: Topic) -> None:
        self._topic, self.partitions = topic, topic.ensure()
        self._producer = client(Producer, topic.address, **_PRODUCING, error_cb=self._note)
        self._closed, self._waiting, self._listing = Event(), set[_Delivery](), Lock()
        self._reports = Thread(target=self._collect_reports, name="kafka", daemon=True)
        self._reports.start()

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def send(self, records: Sequence[Record | Erasure]) -> Sent:
        delivery = _Delivery(len(records))
        with self._listing:
            if self.is_closed:
                raise unavailable(self._topic.address, "the connection was lost")
            self._waiting.add(delivery)
        try:
            for place, record in enumerate(records):
                self._queue(outgoing(record, delivery.sent.name, place, len(records)), delivery)
            delivery.over.wait()
        except KafkaException as error:
            delivery.failure = error.args[0]
        finally:
            with self._listing:
                self._waiting.discard(delivery)
        if not delivery.failure:
            return delivery.sent
        if isinstance(delivery.failure, KafkaError) and delivery.failure.code() == KafkaError.MSG_SIZE_TOO_LARGE:
            raise TooLarge(f"A record is too large for the topic {self._topic.name}. Raise its max.message.bytes.")
        self._give_up(delivery.failure)
        raise unavailable(self._topic.address, delivery.failure)

    def close(self) -> None:
        self._give_up("the project was closed")
        self._reports.join()

    def _queue(self, message: dict[str, Any], delivery: _Delivery) -> None:
        while not delivery.failure:
            try:
                self._producer.produce(self._topic.name, **message, on_delivery=delivery.report)
            except BufferError:
                time.sleep(0.01)
            else:
                return

    def _note(self, error: Any) -> None:
        if error.fatal() or error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._give_up(error)

    def _give_up(self, cause: object) -> None:
        with self._listing:
            self._closed.set()
            for delivery in self._waiting:
                if not delivery.over.is_set():
                    delivery.failure = cause
                    delivery.over.set()

    def _collect_reports(self) -> None:
        while not self.is_closed:
            try:
                self._producer.poll(0.1)
            except KafkaException as error:
                self._give_up(error.args[0])
        self._producer.purge()
        self._producer.poll(0)
