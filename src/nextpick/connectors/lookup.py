"""Item details from the owner's own service, through a cache in this process and, if there is one, the fleet's."""

import asyncio
import hashlib
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Lock
from typing import NamedTuple
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from nextpick.connectors.outbound import FetchFailed, Policy, fetch
from nextpick.core.errors import InvalidInput, NextpickError
from nextpick.core.publishing_settings import LookupSettings
from nextpick.core.records import Fields
from nextpick.core.requests import Answer, Request
from nextpick.core.times import parse_duration
from nextpick.storage.details import DetailCache, Fetched

AT_ONCE = 16
MOST_WAITING = 2000
# A failed item is left alone for this many seconds, and so is the owner after this many failures in a row.
REST, FAILURES = 5.0, 20
_ENTRY_OVERHEAD = 300
# A shared entry dated further ahead than this came from a wrong clock, and would outstay its ttl.
_CLOCK_SKEW = 5.0
_LARGEST_SHARED = 2**22

logger = logging.getLogger(__name__)


class _Entry(NamedTuple):
    """`fields` is JSON, and empty if no fetch has worked. A `failed` entry is not tried again until it expires."""

    fields: bytes
    expires: float
    failed: bool = False


class Details(NamedTuple):
    found: dict[str, Fields]
    stale: int
    missing: int


class ItemLookup:
    def __init__(
        self,
        settings: LookupSettings,
        project: str,
        clock: Callable[[], float] = time.monotonic,
        shared: DetailCache | None = None,
        wall_clock: Callable[[], float] = time.time,
    ) -> None:
        self._settings, self._clock, self._ttl = settings, clock, parse_duration(settings.ttl)
        self._url = (settings.url or "").replace("{project}", quote(project, safe=""))
        self._policy = Policy(settings.max_reply_bytes, parse_duration(settings.timeout), trusted=self._address("id"))
        self._threads = ThreadPoolExecutor(AT_ONCE, thread_name_prefix="lookup")
        self._shared, self._wall_clock = shared, wall_clock
        # What was fetched under other settings is not the answer to these.
        asking = msgspec.json.encode([self._url, sorted(settings.fields), sorted(settings.headers.items())])
        self._scope = hashlib.sha256(asking).hexdigest()[:12]
        self._lock = Lock()
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._fetching: dict[str, Future[None]] = {}
        self._bytes, self._failures, self._resting_until = 0, 0, 0.0

    def without_its_fields(self, request: Request) -> Request:
        return replace(request, fields=tuple(name for name in request.fields if name not in self._settings.fields))

    async def complete(self, answer: Answer, fields: Sequence[str]) -> Answer:
        """Adds only the fields asked for, so what a caller may ask for decides what it sees."""
        if not (names := [name for name in fields if name in self._settings.fields]):
            return answer
        found, stale, missing = await self.details([item.id for item in answer.items])
        for item in answer.items:
            details = found.get(item.id, {})
            item.fields = (item.fields or {}) | {name: details[name] for name in names if name in details}
        if stale or missing:
            cause = f"The item lookup failed or was slow. Items with old details: {stale}. With none: {missing}."
            answer.note = f"{answer.note or ''} {cause}".strip()
        return answer

    async def details(self, ids: Sequence[str]) -> Details:
        """Waits no longer than the timeout in all. Fetches still under way then go on, for the next request."""
        start = self._clock()
        with self._lock:
            held = {id: self._entries.get(id) for id in ids}
            due = [id for id, entry in held.items() if entry is None or entry.expires <= start]
            fetches = [started for id in due if (started := self._start(id, start))]
        if fetches:
            await asyncio.wait(map(asyncio.wrap_future, fetches), timeout=self._policy.seconds)
        with self._lock:
            for id in ids:
                if entry := self._entries.get(id):
                    held[id] = entry
                    self._entries.move_to_end(id)
        known = {id: entry for id, entry in held.items() if entry and entry.fields}
        stale = sum(entry.failed or entry.expires < start for entry in known.values())
        found = {id: msgspec.json.decode(entry.fields) for id, entry in known.items()}
        return Details(found, stale, len(held) - len(known))

    def _start(self, id: str, now: float) -> Future[None] | None:
        may_find = self._shared is not None or now >= self._resting_until
        if id not in self._fetching and may_find and len(self._fetching) < MOST_WAITING:
            self._fetching[id] = self._threads.submit(self._refresh, id)
        return self._fetching.get(id)

    def _refresh(self, id: str) -> None:
        try:
            if not self._take_shared(id) and self._clock() >= self._resting_until:
                fields = self._fetch(id)
                if self._shared and len(fields) <= _LARGEST_SHARED:
                    # The answer need not wait for this.
                    self._threads.submit(self._share, self._shared, id, Fetched(fields, self._wall_clock()))
                with self._lock:
                    self._failures = 0
                    self._keep(id, _Entry(fields, self._clock() + self._ttl))
        except InvalidInput as error:
            with self._lock:
                old = self._entries.get(id)
                self._keep(id, _Entry(old.fields if old else b"", self._clock() + REST, failed=True))
                self._failures += 1
                if self._failures >= FAILURES:
                    self._resting_until = self._clock() + REST
                if self._failures == 1:
                    logger.warning("An item lookup failed. %s", error)
        finally:
            with self._lock:
                del self._fetching[id]

    def _take_shared(self, id: str) -> bool:
        """Says whether the fleet's copy is fresh. An older one is kept too, in case the owner then fails."""
        try:
            found = self._shared.get(self._key(id)) if self._shared else None
        except NextpickError:
            return False
        if found is None or (age := self._wall_clock() - found.time) < -_CLOCK_SKEW:
            return False
        entry = _Entry(found.fields, self._clock() + self._ttl - max(age, 0))
        with self._lock:
            old = self._entries.get(id)
            if age < self._ttl or not (old and old.fields):
                self._keep(id, entry)
        return age < self._ttl

    def _share(self, shared: DetailCache, id: str, fetched: Fetched) -> None:
        with suppress(NextpickError):
            shared.put(self._key(id), fetched)

    def _key(self, id: str) -> str:
        return f"{self._scope}/{id}"

    def _fetch(self, id: str) -> bytes:
        if id in (".", ".."):
            # In a path these name another resource, however they are encoded.
            return b"{}"
        reply = fetch(self._address(id), self._policy, {"Accept": "application/json", **self._settings.headers})
        if reply.status in (404, 410):
            return b"{}"
        if reply.status != 200:
            raise FetchFailed(f"The owner answered with status {reply.status}.")
        try:
            fields = msgspec.json.decode(reply.body, type=Fields)
            return msgspec.json.encode({name: fields[name] for name in self._settings.fields if name in fields})
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise FetchFailed("The owner's reply is not a JSON object in UTF-8.") from None

    def _address(self, id: str) -> str:
        return self._url.replace("{id}", quote(id, safe=""))

    def _keep(self, id: str, entry: _Entry) -> None:
        if old := self._entries.pop(id, None):
            self._bytes -= _size(id, old)
        self._entries[id] = entry
        self._bytes += _size(id, entry)
        while self._bytes > self._settings.cache_bytes:
            self._bytes -= _size(*self._entries.popitem(last=False))


def _size(id: str, entry: _Entry) -> int:
    return len(id) + len(entry.fields) + _ENTRY_OVERHEAD
