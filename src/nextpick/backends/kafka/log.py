"""Every write goes to Kafka, and is read from there into PostgreSQL, which gives all workers one order.

A topic alone could not drop a repeated event, find a user's records, or erase them.
"""

from collections.abc import Sequence
from threading import Lock

from nextpick.backends.kafka.address import Address
from nextpick.backends.kafka.sending import Sender
from nextpick.backends.kafka.sequencer import Sequencer
from nextpick.backends.kafka.topic import Topic, unavailable
from nextpick.backends.postgres.log import Erasure, PostgresLog
from nextpick.core.errors import Unavailable
from nextpick.core.records import Merge, Record
from nextpick.storage.breaker import Breaker


class KafkaLog(PostgresLog):
    """Reads never touch Kafka. It is first connected to by a write."""

    def __init__(self, url: str, database: str, project: str) -> None:
        super().__init__(database, project)
        self._topic = Topic(Address.of(url), project)
        self._sequencer = Sequencer(self._topic, self)
        self._sender: Sender | None = None
        self._failure: Unavailable | None = None
        self._connecting, self._breaker = Lock(), Breaker(self._connected)

    def append(self, records: Sequence[Record]) -> int:
        return self._write(records) if records else 0

    def merge(self, merge: Merge) -> Merge | None:
        # Once Kafka's copy has been refused, the second try stores nothing either, and finds what is in the way.
        return None if self.append([merge]) else super().merge(merge)

    def erase(self, user: str, time: float, *, also_item: bool) -> None:
        """Through the topic, so that it comes after every record of the user's that is still there."""
        self._write([Erasure(user, time, also_item)])

    def destroy(self) -> None:
        self._topic.remove()
        super().destroy()

    def close(self) -> None:
        self._breaker.close()
        with self._connecting:
            if self._sender:
                self._sender.close()
        self._sequencer.close()
        super().close()

    def _write(self, records: Sequence[Record | Erasure]) -> int:
        while True:
            before = self._sequencer.mark()
            with self._breaker.guarding():
                sender = self._connected()
                sent = sender.send(records)
            if any(offset < before.read.get(partition, 0) for partition, offset in sent.first_offsets.items()):
                # The topic was made again, or lost its end. The mark would pass for having stored this list.
                self._sequencer.start_again(before.generation)
            elif (after := self._sequencer.settle(sent, before, sender.partitions)).generation == before.generation:
                if (shortfall := after.shortfalls.get(sent.name)) is None:
                    return len(records)
                if shortfall.stored is None:
                    raise unavailable(self._topic.address, "the records of one list arrived minutes apart")
                return shortfall.stored

    def _connected(self) -> Sender:
        earlier = self._failure
        with self._connecting:
            if self._sender is None or self._sender.is_closed:
                if self._failure and self._failure is not earlier:
                    # It failed while this thread waited, and each in the queue must not wait as long again.
                    raise Unavailable(str(self._failure))
                try:
                    self._sender = Sender(self._topic)
                except Unavailable as error:
                    self._failure = error
                    raise
            return self._sender
