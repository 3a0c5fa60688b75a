"""A Redis client with short timeouts, and its failures in our terms."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nextpick.core.backend_settings import shown
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.extras import needing_extra

with needing_extra("redis", "Keeping state in Redis"):
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

TIMEOUT = 2.0
# The library passes over what it cannot read, and would then use database 0, or a server on this machine.
_FORM = re.compile(r"rediss?://[^/?#]*(?:/\d*/?)?(?:\?\w+=[^#]*)?")


def connect(url: str) -> Any:
    """It connects on first use. Options in the URL, such as `socket_timeout`, win over those here."""
    if not _FORM.fullmatch(url):
        raise _unreadable()
    try:
        client = redis.Redis.from_url(
            url,
            protocol=2,
            socket_timeout=TIMEOUT,
            socket_connect_timeout=TIMEOUT,
            socket_keepalive=True,
            max_connections=10_000,
            # Once more on a broken connection, which a proxy may have dropped while idle. Never after a timeout.
            retry=Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
        )
        pool = client.connection_pool
        pool.connection_class(**pool.connection_kwargs)
    except (ValueError, TypeError, redis.RedisError):
        # The library's message may quote a part of the password.
        raise _unreadable() from None
    return client


def _unreadable() -> InvalidInput:
    return InvalidInput(
        "The Redis URL has a port, a database number or an option that cannot be read. Write it as "
        "redis://user:password@host:6379/0, with any / ? # or @ in the password percent-encoded."
    )


def reason(error: Exception) -> str:
    # Redis quotes the arguments of a command that it does not know.
    return str(error).partition(", with args")[0].rstrip(".")


@contextmanager
def reporting(client: Any, url: str) -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        if isinstance(error, redis.ReadOnlyError):
            # After a failover the host name leads to the new primary, but open connections stay with the old one.
            client.connection_pool.disconnect(inuse_connections=False)
        raise Unavailable(f"Redis at {shown(url)} cannot be used: {reason(error)}. Run `nextpick doctor`.") from None


def setting(client: Any, name: str) -> str | None:
    """None where CONFIG is barred, as on most managed services."""
    try:
        found: dict[str, str] = client.config_get(name)
    except redis.ResponseError:
        return None
    return found.get(name)


Refused = redis.ResponseError
