"""What a `kafka://user:password@host:port,host:port/prefix?option=value` URL says."""

from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from nextpick.core.backend_settings import shown


class Address(NamedTuple):
    """`options` are librdkafka's."""

    options: dict[str, Any]
    prefix: str
    shown: str

    @classmethod
    def of(cls, url: str) -> "Address":
        parts = urlsplit(url)
        login, _, brokers = parts.netloc.rpartition("@")
        # The client's own log would repeat every failed connection, which callers report once.
        options: dict[str, Any] = {"bootstrap.servers": brokers, "log_level": 0, "reconnect.backoff.max.ms": 1000}
        if login:
            user, _, password = login.partition(":")
            options |= {"security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-512"}
            options |= {"sasl.username": unquote(user), "sasl.password": unquote(password)}
        return cls(options | dict(parse_qsl(parts.query)), parts.path.strip("/") or "nextpick", shown(url))

    def topic(self, project: str) -> str:
        return f"{self.prefix}.{project}"
