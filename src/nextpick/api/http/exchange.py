"""What is known about the request in hand, beside its body."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any

from litestar.connection import ASGIConnection

from nextpick.api.http.meters import Meters
from nextpick.control.gate import Gate, Grant
from nextpick.control.project import Project
from nextpick.core.access_settings import OperationsSettings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


@dataclass(frozen=True)
class Service:
    """What every request to a worker shares. `is_opening` tells a project that will soon be among `projects`."""

    projects: Mapping[str, Project]
    gate: Gate
    meters: Meters
    operations: OperationsSettings
    is_opening: Callable[[str], bool]
    is_draining: Callable[[], bool]
    # The bytes of large bodies in hand, by whether their senders are trusted.
    held_bytes: Counter[bool] = field(default_factory=Counter)


@dataclass(slots=True)
class Exchange:
    """`grant` and `project` are set as soon as they are known, so that a refusal is still counted as theirs."""

    service: Service
    id: str
    peer: str
    headers: dict[bytes, bytes]
    started: float = field(default_factory=time.perf_counter)
    grant: Grant | None = None
    project: Project | None = None
    held_bytes: int = 0

    def hold(self, size: int) -> int:
        """Counts this many bytes as the request's. Returns how many are held for all senders of its kind."""
        is_trusted = self.grant is not None and self.grant.role != "public"
        self.service.held_bytes[is_trusted] += size - self.held_bytes
        self.held_bytes = size
        return self.service.held_bytes[is_trusted]

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")

    def address(self) -> str | None:
        """The caller's, as far as trusted proxies vouch for it. None if one of them is the caller, or does not say."""
        trusted = self.service.operations.trusted_proxies
        hops = (self.header(b"x-forwarded-for") or "").rsplit(",", 16)
        for hop in (self.peer, *reversed(hops)):
            if hop and (address := _unless_trusted(hop.strip()[:64], trusted)):
                return address
        return None


def exchange_of(connection: ASGIConnection[Any, Any, Any, Any]) -> Exchange:
    exchange: Exchange = connection.scope["state"]["exchange"]
    return exchange


@lru_cache(4096)
def _unless_trusted(hop: str, trusted: tuple[str, ...]) -> str | None:
    # Some proxies add the port, as in 192.0.2.1:5000 or [2001:db8::1]:5000.
    host = hop[1:].partition("]")[0] if hop.startswith("[") else hop.partition(":")[0] if hop.count(":") == 1 else hop
    try:
        address = ip_address(host)
    except ValueError:
        return "unknown"
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    if any(address in network for network in _networks(trusted)):
        return None
    # One subscriber has a whole IPv6 /64.
    return str(address) if address.version == 4 else str(IPv6Network((int(address), 64), strict=False))


@lru_cache(8)
def _networks(trusted: tuple[str, ...]) -> list[IPv4Network | IPv6Network]:
    return [ip_network(network, strict=False) for network in trusted]
