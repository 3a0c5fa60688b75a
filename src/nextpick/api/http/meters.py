"""Counts for /metrics. Each worker maps its own files in a folder for each project, and a scrape adds them up."""

import os
import weakref
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from prometheus_client import Metric
from prometheus_client.mmap_dict import MmapedDict, mmap_key
from prometheus_client.multiprocess import MultiProcessCollector

from nextpick.control.project import Project

_HELP = {
    "nextpick_requests": "HTTP requests, by route template and status.",
    "nextpick_request_seconds": "Time from the start of a request to the start of its reply.",
    "nextpick_events": "Events sent over HTTP, by what became of them.",
    "nextpick_answers": "Answers to /v1/recommend, by scenario and by whether they fell back or were empty.",
}
_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
_BOUND_LABELS = (*map(str, _BOUNDS), "+Inf")
_FILE_BYTES = 256 * 1024


class _Totals:
    """Only this process writes the file, so it need not read back what it wrote."""

    def __init__(self, values: MmapedDict) -> None:
        self._totals: dict[str, float] = {key: value for key, value, _ in values.read_all_values()}  # type: ignore[no-untyped-call]
        self._write: Callable[[str, float, float], None] = values.write_value

    def add(self, key: str, amount: float) -> None:
        self._totals[key] = total = self._totals.get(key, 0.0) + amount
        self._write(key, total, 0.0)


class Meter:
    """One worker's counts for one project. Only the event loop's thread may use it."""

    def __init__(self, folder: Path, project: Project) -> None:
        # Weak, so that a deleted project's memory can be freed.
        self.project, self._name = weakref.ref(project), project.name
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.counters, self._histograms = _Totals(_mapped(folder, "counter")), _Totals(_mapped(folder, "histogram"))
        self._keys: dict[tuple[str, str, int], tuple[str, str, list[str]]] = {}

    def request(self, method: str, route: str, status: int, seconds: float) -> None:
        if (keys := self._keys.get((method, route, status))) is None:
            keys = _request_keys(self._name, method, route, status)
            # Quantiles come out wrong unless empty buckets are listed too.
            for bucket in keys[2]:
                self._histograms.add(bucket, 0)
            self._keys[method, route, status] = keys
        count, total, buckets = keys
        self.counters.add(count, 1)
        self._histograms.add(buckets[bisect_left(_BOUNDS, seconds)], 1)
        self._histograms.add(total, seconds)


class Meters:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._meters: dict[str, Meter] = {}

    def count(self, project: Project, metric: str, amount: float = 1, **labels: str) -> None:
        # A full disk must not fail a request that has no other need of it.
        try:
            self._of(project).counters.add(_total_key(metric, project.name, *labels.items()), amount)
        except OSError:
            return

    def request(self, project: Project, method: str, route: str, status: int, seconds: float) -> None:
        try:
            self._of(project).request(method, route, status, seconds)
        except OSError:
            return

    def collect(self, project: Project) -> list[Metric]:
        files = [str(path) for path in (self._folder / project.name).glob("*.db")]
        return list(MultiProcessCollector.merge(files))  # type: ignore[no-untyped-call]

    def _of(self, project: Project) -> Meter:
        meter = self._meters.get(project.name)
        # A project that was deleted and made again has the same name, and none of the old counts.
        if meter is None or meter.project() is not project:
            meter = self._meters[project.name] = Meter(self._folder / project.name, project)
        return meter


def _mapped(folder: Path, kind: str) -> MmapedDict:
    path = folder / f"{kind}_{os.getpid()}.db"
    if not path.exists():
        # Written out, because touching a hole in a mapped file kills the process when the disk is full.
        blank = path.with_suffix(".new")
        blank.touch(mode=0o600)
        blank.write_bytes(bytes(_FILE_BYTES))
        blank.rename(path)
    return MmapedDict(str(path))  # type: ignore[no-untyped-call]


def _key(metric: str, suffix: str, **labels: str) -> str:
    return mmap_key(metric, metric + suffix, list(labels), list(labels.values()), _HELP[metric])


@lru_cache(8192)
def _total_key(metric: str, project: str, *labels: tuple[str, str]) -> str:
    return _key(metric, "_total", project=project, **dict(labels))


def _request_keys(project: str, method: str, route: str, status: int) -> tuple[str, str, list[str]]:
    """Those of its count, of its route's sum of seconds, and of each bucket."""
    count = _key("nextpick_requests", "_total", project=project, method=method, route=route, status=str(status))
    metric = "nextpick_request_seconds"
    buckets = [_key(metric, "_bucket", project=project, route=route, le=bound) for bound in _BOUND_LABELS]
    return count, _key(metric, "_sum", project=project, route=route), buckets
