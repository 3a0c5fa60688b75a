import json
import time

import pytest

from nextpick.core.errors import InvalidInput, NotFound, Unavailable
from tests.cli.servers import eventually


class Topic:
    def __init__(self, server, name):
        from confluent_kafka import Producer
        from confluent_kafka.admin import AdminClient

        self.name, self.url = name, f"{server}/{name}"
        self.settings = {"bootstrap.servers": server.removeprefix("kafka://"), "log_level": 0}
        self.admin, self.producer = AdminClient(self.settings), Producer(self.settings)

    def create(self, partitions=2, **config):
        from confluent_kafka.admin import NewTopic

        self.admin.create_topics([NewTopic(self.name, partitions, config=config)])[self.name].result()
        eventually(lambda: self.admin.list_topics(self.name).topics[self.name].partitions)
        return self

    def send(self, *values, partition=0, **message):
        for value in values:
            content = json.dumps(value) if isinstance(value, dict) else value
            self.producer.produce(self.name, content, partition=partition, **message)
        assert not self.producer.flush(60)

    def read(self, count):
        from confluent_kafka import Consumer, TopicPartition

        consumer = Consumer(self.settings | {"group.id": "test"})
        consumer.assign([TopicPartition(self.name, 0, 0)])
        found = consumer.consume(count, 60)
        consumer.close()
        return found


def view(item):
    return {"type": "view", "user": "ann", "item": str(item)}


@pytest.fixture
def topic(server_url, unique_name):
    return Topic(server_url("kafka"), unique_name).create()


def test_nested_messages_become_events_that_a_replay_does_not_double(declare, topic):
    order = {"event": "add_to_cart", "context": {"user": {"id": 7}}, "lines": [{"sku": "007", "price": "2.50"}]}
    topic.send(order, order, timestamp=(sent := int(time.time()) - 60) * 1000)
    topic.send(order | {"lines": [{"sku": "b"}], "ts": "2026-01-31T09:00:00Z", "event_id": "e1"}, partition=1)
    mapping = {"user": "context.user.id", "item": "lines.0.sku", "price": "lines.0.price"}
    source = declare("kafka", url=topic.url, map=mapping).run()
    assert (source.standing().place, source.standing().lag, source.faults()) == ("0:2, 1:1", "0 messages", [])
    source.lose_position()
    found = sorted((e.type, e.user, e.item, e.price, e.time, e.id == "e1") for e in source.run().events())
    assert found == [("cart", "7", "007", 2.5, sent, False)] * 2 + [("cart", "7", "b", None, 1769850000, True)]


def test_each_bad_message_goes_to_the_dead_letter_topic_with_its_cause(declare, topic, server_url):
    topic.send(b"\xff", view("a"), view("b") | {"type": "veiw"}, None, view("c"), key="k", headers={"trace": "t"})
    dead = Topic(server_url("kafka"), f"{topic.name}.dead")
    source = declare("kafka", url=topic.url, dead_letters=dead.name)
    assert [fault.verdict for fault in source.faults()] == ["warning"]
    assert (source.run().seen(), source.standing().rejected) == (["a", "c"], 3)
    letters = dead.read(3)
    assert (letters[0].key(), letters[0].value()) == (b"k", b"\xff")
    for letter, offset, cause in zip(letters, (0, 2, 3), ("not JSON", "Did you mean", "no value"), strict=True):
        headers = {name: value.decode() for name, value in letter.headers()}
        assert cause in headers.pop("nextpick-cause")
        assert headers == {"trace": "t", "nextpick-source": f"{topic.name}, partition 0, offset {offset}"}


def test_a_message_too_large_for_the_dead_letter_topic_is_kept_in_the_folder(declare, topic, server_url):
    dead = Topic(server_url("kafka"), f"{topic.name}.dead").create(1, **{"max.message.bytes": "1000"})
    topic.send("x" * 2000, view("a"))
    source = declare("kafka", url=topic.url, dead_letters=dead.name).run()
    assert (source.seen(), source.rejected()[0]["content"]) == (["a"], "x" * 2000)


def test_a_tombstone_deletes_an_item_and_erases_no_user(declare, topic):
    topic.send({"id": "a", "name": "Pear"}, {"id": "b", "name": "Fig"})
    topic.send(None, key="a")
    assert declare("kafka", url=topic.url, holds="items").run().items() == {"b": {"title": "Fig"}}
    topic.send({"id": "a", "price": 1}, {"id": "a", "size": 2})
    topic.send(None, key="b")
    topic.send({"id": "b"})
    assert declare("kafka", url=topic.url, holds="items").run().items() == {"a": {"price": 1, "size": 2}, "b": {}}
    (users := declare("kafka", url=topic.url, holds="users", only=["id"])).lose_position()
    assert users.run().users() == {"a": {}, "b": {}}
    assert "users erase" in users.rejected()[0]["cause"]


def test_offsets_wait_for_the_append(declare, topic, monkeypatch):
    def refuse(records):
        raise Unavailable("The disk is full.")

    topic.send(view("a"))
    source = declare("kafka", url=topic.url)
    with monkeypatch.context() as patch:
        patch.setattr(source.project.log, "append", refuse)
        with pytest.raises(Unavailable):
            source.run()
    assert source.run().seen() == ["a"]


def test_a_new_partition_is_read_and_the_group_shows_how_far(declare, topic, monkeypatch):
    from confluent_kafka import ConsumerGroupTopicPartitions
    from confluent_kafka.admin import NewPartitions

    def shown():
        (found,) = topic.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(topic.name)]).values()
        return {place.partition: place.offset for place in found.result().topic_partitions}

    monkeypatch.setattr("nextpick.connectors.inputs.kafka.consuming.BEAT", 0.2)
    with (source := declare("kafka", url=topic.url, options={"group.id": topic.name})).following():
        eventually(lambda: source.standing().heard)
        topic.admin.create_partitions([NewPartitions(topic.name, 3)])[topic.name].result()
        eventually(lambda: len(topic.producer.list_topics(topic.name).topics[topic.name].partitions) == 3)
        topic.send(view("a"), partition=2)
        assert eventually(source.seen) == ["a"]
        eventually(lambda: shown() == {0: 0, 1: 0, 2: 1}, 60)


def test_only_committed_transactions_count(declare, topic):
    from confluent_kafka import Producer

    topic.producer = Producer(topic.settings | {"transactional.id": topic.name})
    topic.producer.init_transactions()
    for item, end in (("a", "commit"), ("b", "abort"), ("c", "commit"), ("d", None)):
        topic.producer.begin_transaction()
        topic.send(view(item))
        if end:
            getattr(topic.producer, f"{end}_transaction")()
    assert declare("kafka", url=topic.url).run().seen() == ["a", "c"]
    topic.producer.abort_transaction()


def test_messages_that_expired_unread_are_reported_and_a_new_topic_is_read_whole(declare, topic):
    from confluent_kafka import TopicPartition

    topic.send(view("a"))
    source = declare("kafka", url=topic.url).run()
    topic.send(view("b"), view("c"))
    next(iter(topic.admin.delete_records([TopicPartition(topic.name, 0, 2)]).values())).result()
    assert source.run().seen() == ["a", "c"]
    assert "dropped 1 message" in source.standing().last_fault.text
    topic.admin.delete_topics([topic.name])[topic.name].result()
    again = Topic(topic.url.rpartition("/")[0], topic.name).create()
    again.send(*map(view, "defg"))
    assert source.run().seen() == list("acdefg")


def test_a_kill_in_the_middle_loses_and_doubles_nothing(declare, topic):
    for partition in (0, 1):
        topic.send(*map(view, range(partition, 60_000, 2)), partition=partition)
    source = declare("kafka", url=topic.url)
    with source.until_killed():
        eventually(source.project.log.last_position)
    assert source.standing().stored < 60_000
    assert sorted(map(int, source.run().seen())) == list(range(60_000))


def test_mistakes_are_named_without_the_password(declare, topic, monkeypatch):
    with pytest.raises(NotFound, match="has no topic"):
        declare("kafka", url=f"{topic.url}x").run()
    with pytest.raises(InvalidInput, match=r"sasl\.pasword"):
        declare("kafka", url=topic.url, options={"sasl.pasword": "hunter2"}).run()
    assert "hunter2" not in str(declare("kafka", url=topic.url.replace("//", "//ann:hunter2@")).faults())
    monkeypatch.setattr("nextpick.connectors.inputs.kafka.cluster.TIMEOUT", 1.0)
    monkeypatch.setenv("SECRET", "hunter2")
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "ann"}
    (fault,) = declare("kafka", url=topic.url, options=login | {"sasl.password": "${SECRET}"}).faults()
    assert "SASL" in fault.found
    assert "hunter2" not in fault.found


def test_it_recovers_unaided_once_the_broker_is_back(declare, server_kind, monkeypatch):
    monkeypatch.setattr("nextpick.connectors.inputs.kafka.cluster.TIMEOUT", 2.0)
    monkeypatch.setattr("nextpick.connectors.inputs.kafka.consuming.BEAT", 0.5)
    with server_kind("kafka")() as server:
        (topic := Topic(server.url, "views").create()).send(view("a"))
        with (source := declare("kafka", url=topic.url)).following():
            eventually(source.seen)
            server.kill()
            eventually(lambda: source.standing().failing)
            server.start()
            topic.send(view("b"))
            eventually(lambda: source.seen() == ["a", "b"] and not source.standing().failing)
