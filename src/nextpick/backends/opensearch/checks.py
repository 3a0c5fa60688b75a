"""What `nextpick doctor` looks at in OpenSearch."""

import ipaddress
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import httpx

from nextpick.backends.opensearch.connection import Connection, Refused
from nextpick.backends.opensearch.painless import LONGEST_SCRIPT
from nextpick.core.checks import Check
from nextpick.core.errors import NextpickError, Unavailable

_OLDEST = {"OpenSearch": (2, 0), "Elasticsearch": (7, 10)}
_CLAUSES = 1024


def checks(url: str) -> Iterator[Check]:
    try:
        with closing(Connection(url)) as connection:
            yield from _checks(connection)
    except NextpickError as error:
        cure = 'Start it, or correct "search" under [backends].'
        yield Check("OpenSearch connection", "failed", str(error).removesuffix(" Run `nextpick doctor`."), cure)


def _checks(connection: Connection) -> Iterator[Check]:
    version = connection.call("GET", "/").get("version")
    if not isinstance(version, dict) or "number" not in version:
        raise Unavailable(f"{connection.name} answers, but not as OpenSearch does.")
    yield Check("OpenSearch connection", "ok", connection.name)
    yield _version(version)
    if connection.address.origin.startswith("http:") and connection.address.login and not _is_local(connection):
        yield Check("OpenSearch encryption", "warning", "The password travels in the clear.", "Use https://.")
    try:
        yield _health(connection)
        found = connection.call("GET", "/_cluster/settings", include_defaults=True, flat_settings=True)
        yield from _settings(found["defaults"] | found["persistent"] | found["transient"])
        yield _blocks(connection)
    except Refused as refusal:
        cure = "Let the user monitor the cluster, and do everything to the indexes of the prefix."
        yield Check("OpenSearch settings", "warning", str(refusal).removesuffix(" Run `nextpick doctor`."), cure)


def _version(version: dict[str, Any]) -> Check:
    product = "OpenSearch" if version.get("distribution") == "opensearch" else "Elasticsearch"
    found, oldest = f"{product} {version['number']}", _OLDEST[product]
    if tuple(map(int, version["number"].split(".")[:2])) < oldest:
        return Check("OpenSearch version", "failed", found, f"Upgrade to {oldest[0]}.{oldest[1]} or later.")
    return Check("OpenSearch version", "ok", found)


def _is_local(connection: Connection) -> bool:
    host = httpx.URL(connection.address.origin).host
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _health(connection: Connection) -> Check:
    status = connection.call("GET", "/_cluster/health")["status"]
    cure = "Bring back the missing nodes. GET /_cluster/allocation/explain tells why a shard has no place."
    if status == "green":
        return Check("OpenSearch health", "ok", status)
    return Check("OpenSearch health", "failed" if status == "red" else "warning", status, cure)


def _settings(settings: dict[str, Any]) -> Iterator[Check]:
    def judged(name: str, good: bool, cure: str, *, fatal: bool = False) -> Check:
        verdict = "ok" if good else "failed" if fatal else "warning"
        return Check(f"OpenSearch {name}", verdict, str(settings.get(name) or "default"), "" if good else cure)  # type: ignore[arg-type]

    name = "search.allow_expensive_queries"
    yield judged(name, settings.get(name) != "false", "Set it to true: prefixes and typos need it.", fatal=True)
    name = "indices.query.bool.max_clause_count"
    yield judged(name, int(settings.get(name, _CLAUSES)) >= _CLAUSES, f"Set it to {_CLAUSES} or more for long queries.")
    name = "script.allowed_types"
    cure = 'Allow "inline" scripts, which [retrieval] needs when its fields are in the index.'
    yield judged(name, not settings.get(name) or "inline" in settings[name], cure)
    name = "script.allowed_contexts"
    cure = "Allow filter, number_sort and the four aggs_ contexts of scripted_metric, which [retrieval] needs."
    needed = {"filter", "number_sort", "aggs_init", "aggs_map", "aggs_combine", "aggs_reduce"}
    yield judged(name, not settings.get(name) or needed <= set(settings[name]), cure)
    name = "script.max_size_in_bytes"
    cure = f"Set it to {LONGEST_SCRIPT} or more, for scores of many functions."
    yield judged(name, int(settings.get(name, LONGEST_SCRIPT)) >= LONGEST_SCRIPT, cure)


def _blocks(connection: Connection) -> Check:
    path = f"/{connection.address.prefix}.*/_settings/index.blocks.*"
    found = connection.call("GET", path, flat_settings=True)
    if blocked := sorted(index for index, each in found.items() if "true" in each["settings"].values()):
        cure = "Free some disk space, or take off its index.blocks settings. Until then it cannot follow edits."
        return Check("OpenSearch indexes", "failed", f"{blocked[0]} is blocked", cure)
    return Check("OpenSearch indexes", "ok", "None is blocked")
