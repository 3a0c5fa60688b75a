"""What `nextpick doctor` asks of Redis. Most comes from INFO, which managed services allow where they bar CONFIG."""

import secrets
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from nextpick.backends.redis.client import Refused, connect, reason, reporting, setting
from nextpick.core.backend_settings import shown
from nextpick.core.checks import Check
from nextpick.core.errors import Unavailable

OLDEST = (6, 2)
_LOST = "what was served, stored lists and recent profiles"


def checks(url: str) -> Iterator[Check]:
    with closing(connect(url)) as client:
        try:
            with reporting(client, url):
                client.ping()
                yield Check("Redis connection", "ok", shown(url))
                yield _writing(client)
                yield from _settings(client)
        except Unavailable as error:
            found = str(error).removesuffix(" Run `nextpick doctor`.")
            cure = 'Start Redis, or correct the host, port, password and database number of "state" in [backends].'
            yield Check("Redis connection", "failed", found, cure)


def _writing(client: Any) -> Check:
    try:
        client.eval("return redis.call('SET', KEYS[1], '', 'PX', 1)", 1, f"nextpick:check:{secrets.token_hex(8)}")
    except Refused as error:
        cure = "Use a primary with free memory and disk, and a user who may run scripts on the keys nextpick:*."
        return Check("Redis writes", "failed", reason(error), cure)
    return Check("Redis writes", "ok", "a script can write")


def _settings(client: Any) -> Iterator[Check]:
    try:
        info = client.info()
    except Refused:
        cure = "Allow INFO for this user. It is needed for these checks, and to clear erased users from Redis's files."
        yield Check("Redis settings", "warning", "INFO is barred, so none could be read", cure)
        return
    version = str(info["redis_version"])
    if tuple(map(int, version.split(".")[:2])) >= OLDEST:
        yield Check("Redis version", "ok", version)
    else:
        yield Check("Redis version", "failed", version, f"Upgrade to Redis {OLDEST[0]}.{OLDEST[1]} or later.")
    if info.get("cluster_enabled"):
        yield Check("Redis mode", "failed", "cluster", "Use a Redis with `cluster-enabled no`. It may have replicas.")
    elif info.get("role") != "master":
        yield Check("Redis mode", "failed", "not a primary", 'Point "state" in [backends] at the primary.')
    else:
        yield Check("Redis mode", "ok", "primary")
    yield _eviction(info)
    yield _persistence(client, info)


def _eviction(info: dict[str, Any]) -> Check:
    subject, policy, limit = "Redis eviction", info.get("maxmemory_policy", "unknown"), info.get("maxmemory", 0)
    # The volatile policies drop only keys that expire, and state does not.
    if policy != "noeviction" and not policy.startswith("volatile"):
        found = f"maxmemory-policy is {policy}, so at its memory limit Redis may drop all of a project's state"
        return Check(subject, "failed" if limit else "warning", found, "Set `maxmemory-policy noeviction`.")
    if limit and (used := info["used_memory"] / limit) > 0.9:
        return Check(subject, "warning", f"{used:.0%} of maxmemory is in use", "Raise `maxmemory`: writes stop there.")
    return Check(subject, "ok", policy)


def _persistence(client: Any, info: dict[str, Any]) -> Check:
    subject = "Redis persistence"
    if not info.get("aof_enabled"):
        cure = "Set `appendonly yes` and `appendfsync always`, or turn on your provider's persistence."
        return Check(subject, "failed", f"appendonly is off, so a crash of Redis loses {_LOST}", cure)
    match setting(client, "appendfsync"):
        case "always":
            return Check(subject, "ok", "appendonly, with appendfsync always")
        case None:
            found = "appendonly is on, but CONFIG is barred, so appendfsync could not be read"
            return Check(subject, "warning", found, "See in your provider's console that every write is synced.")
        case policy:
            found = f"appendfsync is {policy}, so a power cut loses the last writes, and an item may be served twice"
            return Check(subject, "warning", found, "Set `appendfsync always`.")
