"""A URL is read as it was meant or refused, and no message holds its password."""

import pytest

from nextpick.backends.kafka.address import Address
from nextpick.core.backend_settings import shown
from nextpick.core.errors import InvalidInput

UNENCODED = ["hunter2/x", "hunter2?x", "hunter2#x", "/hunter2", "?hunter2", "12/hunter2", "hunter2?x=y"]


@pytest.mark.parametrize(
    "url",
    [
        "kafka://broker:9092?sasl.username=ann@example.com&sasl.password=hunter2",
        "postgresql://db/shop?user=ann@shop&password=hunter2",
        "redis://cache?password=a@hunter2",
        *(f"https://ann:{password}@search/shop" for password in UNENCODED),
    ],
)
def test_a_url_is_shown_without_its_password(url):
    assert "hunter2" not in shown(url)


@pytest.mark.parametrize("password", UNENCODED)
def test_kafka_takes_no_part_of_a_password_for_a_host(password):
    with pytest.raises(InvalidInput, match="percent-encoded") as raised:
        Address.of(f"kafka://ann:{password}@broker:9092")
    assert "hunter2" not in str(raised.value)


def test_a_kafka_url_gives_its_brokers_login_prefix_and_options():
    address = Address.of("kafka://ann:a%2F@b@one:9092,[::1]:9093,three/shop.eu/?ssl.ca.location=/etc/ca.pem&acks=all")
    wanted = {"bootstrap.servers": "one:9092,[::1]:9093,three", "sasl.password": "a/@b", "acks": "all"}
    assert address.options.items() >= (wanted | {"ssl.ca.location": "/etc/ca.pem"}).items()
    assert (address.topic("films"), Address.of("kafka://one").prefix) == ("shop.eu.films", "nextpick")


@pytest.mark.parametrize("address", [*(f":{password}@cache/0" for password in UNENCODED), "cache/shop", "cache/1/2"])
def test_redis_falls_back_on_no_other_server_or_database(address):
    pytest.importorskip("redis")
    from nextpick.backends.redis.client import connect

    with pytest.raises(InvalidInput, match="percent-encoded"):
        connect(f"redis://{address}")
