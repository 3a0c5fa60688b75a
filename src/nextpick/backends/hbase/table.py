"""One of a project's tables. It is made by the first write, and reads as empty until then."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from threading import Lock
from typing import Any, NamedTuple, TypeAlias, TypeVar

from nextpick.backends.hbase.cluster import FAMILY, Cluster, Moved, Region, cells_of
from nextpick.backends.hbase.compacting import compact
from nextpick.backends.hbase.messages import wire
from nextpick.backends.hbase.rpc import TIMEOUT, Address, Failed, Refused, Unreached
from nextpick.storage.breaker import Breaker

Cells: TypeAlias = dict[bytes, bytes]
_Result = TypeVar("_Result")

# Without the second, a deletion also hides a write that follows it within the same millisecond.
_ATTRIBUTES = {"VERSIONS": "1", "NEW_VERSION_BEHAVIOR": "true", "BLOOMFILTER": "ROW"}
_PUT, _DELETE, _EQUAL = 2, 3, 2
_PAGE, _PAGE_BYTES = 100, 2**21
# The server turned the call away before doing any of it, so it is safe to send again.
_TURNED_AWAY = (
    "NotServingRegionException",
    "RegionMovedException",
    "RegionOpeningException",
    "ServerNotRunningYetException",
    "CallQueueTooBigException",
    "MultiActionResultTooLarge",
)


class Change(NamedTuple):
    """With no `cells` it deletes the row. `only_if` is a column and its value, which is empty if it is absent."""

    row: bytes
    cells: Cells | None
    only_if: tuple[bytes, bytes] | None = None


class _Step(NamedTuple):
    row: bytes
    action: Any
    condition: Any = None


class Table:
    def __init__(self, url: str, project: str, role: str, attributes: Mapping[str, str] | None = None) -> None:
        self._cluster, self._attributes = Cluster(url), {**_ATTRIBUTES, **(attributes or {})}
        self.name = f"{self._cluster.prefix}.{project}.{role}"
        self._regions: list[Region] = []
        self._creating, self._breaker = Lock(), Breaker(self._probe)
        self._last_row = b"\0"

    def get(self, rows: Sequence[bytes]) -> list[Cells]:
        steps = [_Step(row, wire.Action(get=wire.Get(row=row))) for row in rows]
        return [cells or {} for cells in self._run(steps, creating=False)]

    def change(self, changes: Sequence[Change]) -> list[bool]:
        """Says which were made. A call that may have been carried out is never sent again."""
        creating = any(each.cells for each in changes)
        return [outcome is not None for outcome in self._run([_step(each) for each in changes], creating)]

    def scan(self, start: bytes, stop: bytes, page: int = 500) -> Iterator[tuple[bytes, Cells]]:
        following: bytes | None = start
        while following is not None and following < stop:
            self._last_row = following
            rows, following = self._trying(partial(self._scan_page, following, stop, page))
            yield from rows

    def compact(self) -> None:
        with self._cluster.reporting():
            compact(self._cluster, self.name)

    def drop(self) -> None:
        with self._cluster.reporting():
            self._cluster.drop(self.name)
        self._regions = []

    def close(self) -> None:
        self._breaker.close()
        self._cluster.connections.close()

    def _run(self, steps: list[_Step], creating: bool) -> list[Cells | None]:
        """None stands for a step that was not carried out, for its condition or for want of a table."""
        outcomes: list[Cells | None] = [None] * len(steps)
        for page in _pages(steps):
            self._last_row = steps[next(iter(page))].row
            self._trying(partial(self._send, page, outcomes, creating))
        return outcomes

    def _send(self, due: dict[int, _Step], outcomes: list[Cells | None], creating: bool) -> None:
        """Takes each step out of `due` once it is done, so that another try sends only the rest."""
        if not (regions := self._located(creating)):
            return
        # A step with a condition needs a group of its own.
        groups: dict[Address, dict[tuple[bytes, int], Any]] = {}
        for index, step in due.items():
            region, alone = _region_of(regions, step.row), step.condition is not None
            of_server, key = groups.setdefault(region.server, {}), (region.name, index if alone else -1)
            if key not in of_server:
                of_server[key] = wire.RegionActions(region=region.on_wire, condition=step.condition)
            step.action.index = index
            of_server[key].actions.append(step.action)
        for server, of_server in groups.items():
            request = wire.Multi(groups=of_server.values())
            reply = self._cluster.connections.call(server, "ClientService.Multi", request, wire.MultiReply)
            failures = []
            for sent, answer in zip(request.groups, reply.groups, strict=True):
                if answer.HasField("failure"):
                    failures.append(answer.failure)
                    continue
                for outcome in answer.outcomes:
                    if outcome.HasField("failure"):
                        failures.append(outcome.failure)
                        continue
                    index = sent.actions[0].index if sent.HasField("condition") else outcome.index
                    if answer.processed or not sent.HasField("condition"):
                        outcomes[index] = cells_of(outcome.row)
                    del due[index]
            if refusals := [Refused(each.name.decode(), each.value.decode(errors="replace")) for each in failures]:
                raise min(refusals, key=lambda refusal: refusal.kind in _TURNED_AWAY)
        if due:
            raise Failed("a reply left out some rows")

    def _scan_page(self, start: bytes, stop: bytes, most: int) -> tuple[list[tuple[bytes, Cells]], bytes | None]:
        if not (regions := self._located(creating=False)):
            return [], None
        region = _region_of(regions, start)
        rows, more = self._cluster.scan(region, start, stop, most)
        return rows, rows[-1][0] + b"\0" if more else region.end or None

    def _located(self, creating: bool) -> list[Region]:
        if not (regions := self._regions or self._cluster.regions(self.name)) and creating:
            with self._creating:
                if not self._cluster.regions(self.name):
                    self._cluster.create(self.name, self._attributes)
            if not (regions := self._cluster.regions(self.name)):
                raise Moved(f"{self.name} is still being made")
        self._regions = regions
        return regions

    def _trying(self, attempt: Callable[[], _Result]) -> _Result:
        """Follows regions as they split and move."""
        deadline = time.monotonic() + TIMEOUT
        with self._breaker.guarding(), self._cluster.reporting():
            while True:
                remembered = bool(self._regions)
                try:
                    return attempt()
                except Failed as error:
                    self._regions = []
                    turned_away = isinstance(error, Refused) and error.kind in _TURNED_AWAY
                    moved = isinstance(error, Moved) or (isinstance(error, Unreached) and remembered)
                    if not (turned_away or moved) or time.monotonic() > deadline:
                        raise
                    time.sleep(0 if remembered else 0.05)

    def _probe(self) -> None:
        # Near the row last asked for, since it may be only that region's server that is down.
        self._regions, row = [], self._last_row
        with self._cluster.reporting():
            self._send({0: _Step(row, wire.Action(get=wire.Get(row=row)))}, [None], creating=False)


def _step(change: Change) -> _Step:
    row, cells, only_if = change
    mutation, condition = wire.Mutation(row=row, kind=_DELETE if cells is None else _PUT), None
    if cells is not None:
        mutation.families.add(family=FAMILY, values=[wire.Value(column=name, value=cells[name]) for name in cells])
    if only_if:
        condition = wire.Condition(row=row, family=FAMILY, column=only_if[0], relation=_EQUAL)
        condition.comparator.java_class = "org.apache.hadoop.hbase.filter.BinaryComparator"
        condition.comparator.settings.operand.value = only_if[1]
    return _Step(row, wire.Action(mutation=mutation), condition)


def _pages(steps: list[_Step]) -> Iterator[dict[int, _Step]]:
    page: dict[int, _Step] = {}
    size = 0
    for index, step in enumerate(steps):
        page[index] = step
        size += step.action.ByteSize()
        if len(page) == _PAGE or size >= _PAGE_BYTES:
            yield page
            page, size = {}, 0
    if page:
        yield page


def _region_of(regions: list[Region], row: bytes) -> Region:
    return regions[bisect_right(regions, row, key=lambda region: region.start) - 1]
