"""What `nextpick doctor` asks of Kafka."""

from collections.abc import Iterator
from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]

from nextpick.backends.kafka.address import Address
from nextpick.backends.kafka.topic import RETENTION, SEGMENT, client
from nextpick.core.checks import Check
from nextpick.core.times import DAY

_WAIT = 5.0


def checks(url: str) -> Iterator[Check]:
    address, faults = Address.of(url), list[Any]()
    admin = client(AdminClient, address, error_cb=faults.append)
    try:
        cluster = admin.list_topics(timeout=_WAIT)
    except KafkaException as error:
        admin.poll(0)
        cure = "Start it, or correct `log` under [backends]: its hosts, its login and its security.protocol."
        yield Check("Kafka", "failed", f"{address.shown}: {(faults or error.args)[0].str()}", cure)
        return
    yield Check("Kafka", "ok", f"{address.shown} has {len(cluster.brokers)} broker(s)")
    try:
        yield _version(admin, min(cluster.brokers))
        for name, topic in sorted(cluster.topics.items()):
            if name.startswith(f"{address.prefix}."):
                copies = min(len(partition.replicas) for partition in topic.partitions.values())
                yield from _topic(f"Kafka topic {name}", _settings(admin, "topic", name), copies)
    except KafkaException as error:
        cure = "Let this user describe the settings of the cluster and of its topics."
        yield Check("Kafka's settings", "warning", error.args[0].str(), cure)


def _settings(admin: Any, kind: str, name: object) -> dict[str, Any]:
    (asked,) = admin.describe_configs([ConfigResource(kind, str(name))], request_timeout=_WAIT).values()
    return {key: entry.value for key, entry in asked.result().items()}


def _version(admin: Any, broker: int) -> Check:
    """The client cannot ask for a version. Kafka 4 dropped the setting that named it."""
    protocol = _settings(admin, "broker", broker).get("inter.broker.protocol.version")
    if protocol and int(protocol.split(".")[0]) < 3:
        return Check("Kafka's version", "warning", protocol, "Upgrade to Kafka 3 or later.")
    return Check("Kafka's version", "ok", protocol or "4 or later")


def _topic(subject: str, settings: dict[str, Any], copies: int) -> Iterator[Check]:
    kept, policy = int(settings["retention.ms"]), settings["cleanup.policy"]
    longest = (kept + int(settings["segment.ms"])) / 1000
    if "compact" in policy:
        yield Check(
            subject, "failed", "It is compacted, which keeps one event for each user", "Set cleanup.policy=delete."
        )
    if kept < 0 or longest > RETENTION + SEGMENT:
        found = f"An erased user's messages stay {'for ever' if kept < 0 else f'for up to {longest / DAY:.0f} days'}"
        yield Check(subject, "warning", found, "Set retention.ms=604800000 and segment.ms=86400000, or less.")
    if copies < 2 or int(settings["min.insync.replicas"]) < 2:
        cure = "Give it three replicas on three brokers, and min.insync.replicas=2."
        yield Check(subject, "warning", f"It has {copies} replica(s), and one is enough for a write", cure)
    else:
        yield Check(subject, "ok", f"It has {copies} replicas")
