"""What a `kafka://user:password@host:port,host:port/prefix?option=value` URL says."""

import re
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from nextpick.core.backend_settings import shown
from nextpick.core.errors import InvalidInput

_BROKER = r"(?:[\w.-]+|\[[\w:.%]+\])(?::\d+)?"
_OPTION = r"[\w.]+=[^&#]*"
# An unencoded / ? or # would make a part of the password the host, which the client's messages quote.
_FORM = re.compile(
    rf"kafka://(?:[^/?#]*@)?{_BROKER}(?:,{_BROKER})*(?:/[\w.-]*)*(?:\?{_OPTION}(?:&{_OPTION})*)?", re.ASCII
)


class Address(NamedTuple):
    """`options` are librdkafka's."""

    options: dict[str, Any]
    prefix: str
    shown: str

    @classmethod
    def of(cls, url: str) -> "Address":
        if not _FORM.fullmatch(url):
            raise InvalidInput(
                "The Kafka URL cannot be read. Write it as kafka://user:password@host:9092/prefix?option=value, "
                "with any / ? or # in the password percent-encoded."
            )
        place, _, query = url.removeprefix("kafka://").partition("?")
        servers, _, prefix = place.partition("/")
        login, _, brokers = servers.rpartition("@")
        # The client's own log would repeat every failed connection, which callers report once.
        options: dict[str, Any] = {"bootstrap.servers": brokers, "log_level": 0, "reconnect.backoff.max.ms": 1000}
        if login:
            user, _, password = login.partition(":")
            options |= {"security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-512"}
            options |= {"sasl.username": unquote(user), "sasl.password": unquote(password)}
        return cls(options | dict(parse_qsl(query)), prefix.strip("/") or "nextpick", shown(url))

    def topic(self, project: str) -> str:
        return f"{self.prefix}.{project}"
