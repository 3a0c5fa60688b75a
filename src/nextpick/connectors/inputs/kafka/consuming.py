"""Reads every partition of a topic, from offsets that are kept with the project.

A consumer group's offsets would not go back with a restored backup, and a copy of the project would share them and
take half the messages. They are committed too, but only so that Kafka's own tools can show the lag.
"""

import time
from collections.abc import Generator, Sequence
from contextlib import closing

from confluent_kafka import OFFSET_INVALID, Consumer, KafkaError, KafkaException, Message, TopicPartition
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from nextpick.connectors.files.report import counted
from nextpick.connectors.inputs.bookmark import BEAT, Bookmark
from nextpick.connectors.inputs.conversion import Converted, Converter, Row
from nextpick.connectors.inputs.kafka.cluster import TIMEOUT, Cluster, Topic
from nextpick.connectors.inputs.kafka.dead_letters import DeadLetters
from nextpick.connectors.inputs.rows import json_object
from nextpick.control.project import Project
from nextpick.core.errors import InvalidInput
from nextpick.core.input_settings import KafkaInput
from nextpick.core.intake import checked_id
from nextpick.core.records import Deletion

BATCH_MESSAGES = 5000
_BATCH_WAIT = 0.2


class Offsets(Struct):
    """`next` is the first message of each partition that is not yet stored."""

    topic_id: str
    next: dict[int, int]


def follow_topic(project: Project, spec: KafkaInput, bookmark: Bookmark) -> Generator[bool]:
    converter, cluster = Converter(project, spec), Cluster(spec)
    dead_letters = DeadLetters(project, bookmark, cluster, spec.dead_letters)
    settings = {"group.id": f"nextpick.{project.name}.{bookmark.name}"} | cluster.settings
    # Messages that expire unread raise an error, after which the next start says how many they were.
    settings |= {"enable.auto.commit": False, "enable.partition.eof": True, "auto.offset.reset": "error"}
    while True:
        topic = cluster.describe(cluster.topic)
        with cluster.speaking(), closing(Consumer(settings)) as consumer:
            offsets, ends = _resume(consumer, cluster, topic, bookmark)
            consumer.assign(_listed(cluster.topic, offsets))
            behind = {partition for partition, end in ends.items() if offsets.next[partition] < end}
            described = time.monotonic()
            while True:
                polled = consumer.consume(BATCH_MESSAGES, _BATCH_WAIT)
                messages = _advance(offsets, polled)
                converted = _convert(messages, converter, project, spec)
                bookmark.check_turn()
                stored = converter.store(converted)
                dead_letters.send([(messages[number], cause) for number, cause in sorted(converted.causes.items())])
                bookmark.advance(
                    offsets,
                    ", ".join(f"{partition}:{offset}" for partition, offset in offsets.next.items()),
                    counted(_lag(consumer, cluster.topic, offsets), "message"),
                    stored=stored,
                    duplicates=len(converted.records) - stored,
                    rejected=len(converted.causes),
                )
                # An open transaction puts the end of what can be read before the end of the partition.
                behind -= {message.partition() for message in polled if message.error()}
                behind = {partition for partition in behind if offsets.next[partition] < ends[partition]}
                yield not behind
                # This finds new partitions, and an outage, which the consumer would wait through in silence.
                if time.monotonic() - described > BEAT:
                    if cluster.describe(cluster.topic) != topic:
                        break
                    cluster.show_offsets(settings["group.id"], _listed(cluster.topic, offsets))
                    described = time.monotonic()


def _resume(consumer: Consumer, cluster: Cluster, topic: Topic, bookmark: Bookmark) -> tuple[Offsets, dict[int, int]]:
    """Where each partition is to be read from, and where it now ends."""
    saved = bookmark.position(Offsets)
    if saved and saved.topic_id != topic.id:
        bookmark.warn(f'"{cluster.topic}" is not the topic that was read before, so it is read from its start.')
    before = saved.next if saved and saved.topic_id == topic.id else {}
    from_end = saved is None and cluster.settings.get("auto.offset.reset") in ("latest", "largest", "end")
    offsets, ends = Offsets(topic.id, {}), {}
    for partition in topic.partitions:
        first, ends[partition] = consumer.get_watermark_offsets(TopicPartition(cluster.topic, partition), TIMEOUT)
        offset = before.get(partition, ends[partition] if from_end else first)
        if offset < first:
            lost = counted(first - offset, "message")
            bookmark.warn(f"Partition {partition} dropped {lost} that had not been read. Raise the topic's retention.")
        offsets.next[partition] = offset if first <= offset <= ends[partition] else first
    return offsets, ends


def _advance(offsets: Offsets, polled: Sequence[Message]) -> list[Message]:
    """The true messages. The others mark the end of a partition."""
    messages = []
    for message in polled:
        if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        offsets.next[message.partition() or 0] = (message.offset() or 0) + (not error)
        if not error:
            messages.append(message)
    return messages


def _convert(messages: Sequence[Message], converter: Converter, project: Project, spec: KafkaInput) -> Converted:
    now, rows, others = time.time(), {}, Converted()
    for number, message in enumerate(messages):
        try:
            if (value := message.value()) is None:
                others.records[number] = _deletion(message, project, spec, now)
            else:
                rows[number] = _row(message, value)
        except InvalidInput as error:
            others.causes[number] = str(error)
    converted = converter.convert(rows, now)
    converted.records |= others.records
    converted.causes |= others.causes
    return converted


def _row(message: Message, value: bytes) -> Row:
    sent = max(message.timestamp()[1], 0) / 1000
    place = f"{message.topic()}/{message.partition()}/{message.offset()}/".encode()
    # Stored ids rest on this: it must never change. Ids that rise with time keep the log's index quick to write.
    return Row(json_object(value), f"{min(int(sent), 2**32 - 1):08x}k{xxh3_128_hexdigest(place + value)[:20]}", sent)


def _deletion(message: Message, project: Project, spec: KafkaInput, now: float) -> Deletion:
    if spec.holds == "events" or not (key := message.key()):
        raise InvalidInput("The message has no value.")
    if spec.holds == "users" or project.settings.preset == "people":
        # Read again, it would erase a user who has since come back.
        raise InvalidInput("A tombstone does not erase a user. Use DELETE /v1/users/{id}, or `nextpick users erase`.")
    return Deletion("item", checked_id(key.decode(errors="backslashreplace")), now)


def _listed(topic: str, offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(topic, partition, offset) for partition, offset in offsets.next.items()]


def _lag(consumer: Consumer, topic: str, offsets: Offsets) -> int:
    ends = ((place, consumer.get_watermark_offsets(place, cached=True)[1]) for place in _listed(topic, offsets))
    return sum(max(end - place.offset, 0) for place, end in ends if end != OFFSET_INVALID)
