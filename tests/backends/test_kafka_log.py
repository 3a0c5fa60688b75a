"""What the log on Kafka does beyond the contract."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from nextpick.core.records import Deletion, Edit, Event, Mention
from tests.cli.servers import eventually


def view(id, user="ann"):
    return Event(str(id), "view", user, "apple", 1.0, 2.0)


@pytest.fixture
def writer(server_url, unique_name):
    """Opens the project's log once more, as another server would."""
    urls = server_url("kafka"), server_url("postgres")
    from nextpick.backends.kafka.log import KafkaLog

    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(KafkaLog(*urls, unique_name)))


@pytest.fixture
def topic(server_url, unique_name):
    url = server_url("kafka")
    from nextpick.backends.kafka.address import Address
    from nextpick.backends.kafka.topic import Topic

    return Topic(Address.of(url), unique_name)


def produce(topic, *messages):
    from confluent_kafka import Producer

    topic.ensure()
    producer = Producer(topic.address.options | {"partitioner": "murmur2_random"})
    for message in messages:
        producer.produce(topic.name, **message)
    assert producer.flush(30) == 0


def test_a_users_records_share_a_partition_and_users_are_spread(writer, topic):
    writer().append([view(number) for number in range(20)] + [Edit("user", "ann", {}, 3.0)])
    assert sorted(topic.ends().values())[-2:] == [0, 21]
    writer().append([view(f"other-{number}", f"user-{number}") for number in range(200)])
    assert all(topic.ends().values())


def test_several_servers_store_each_list_once_whole_and_before_they_reply(writer):
    logs = [writer() for _ in range(3)]

    def write(number):
        sent = [Edit("item", f"item-{number}-{place}", {}, 3.0) for place in range(5)]
        assert logs[number % 3].append([*sent, view(number, f"user-{number}")]) == 6
        assert logs[(number + 1) % 3].records_of(f"user-{number}").records

    with ThreadPoolExecutor(9) as pool:
        list(pool.map(write, range(90)))
    stored = logs[0].read(0, 10_000).records
    assert len(stored) == 540
    for start in range(0, 540, 6):
        assert [each.id for each in stored[start : start + 5]] == [f"item-{stored[start + 5].id}-{n}" for n in range(5)]


def test_a_dead_writers_whole_list_is_stored_and_its_half_list_is_not(writer, topic):
    from nextpick.backends.kafka.messages import outgoing

    produce(
        topic, outgoing(view("half"), "a", 0, 2), {"key": b"ann", "value": b"not ours"}, outgoing(view(1), "b", 0, 1)
    )
    (log := writer()).append([view(2)])
    assert log.read(0, 10).records == [view(1), view(2)]


def test_an_erasure_reaches_what_was_still_in_the_topic(writer, topic):
    from nextpick.backends.kafka.messages import outgoing

    produce(topic, outgoing(view(1), "a", 0, 1))
    (log := writer()).erase("ann", 9.0, also_item=False)
    assert log.read(0, 10).records == [Mention("apple", "view"), Deletion("user", "ann", 9.0)]


def test_nothing_is_lost_when_the_topic_is_made_again(writer, topic):
    writer().append([view(number) for number in range(5)])
    topic.remove()
    from confluent_kafka.admin import AdminClient

    admin = AdminClient(topic.address.options)
    eventually(lambda: topic.name not in admin.list_topics(timeout=5).topics)
    assert (log := writer()).append([view("after")]) == 1
    assert log.read(5, 10).records == [view("after")]
