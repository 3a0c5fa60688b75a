"""Copies the workers' counts, and counts of the log's events, into the history that the console draws.

The main process does it, so that a request pays nothing for it and a worker's death loses nothing.
"""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nextpick.api.http.meters import Meters
from nextpick.cli.layout import project_names
from nextpick.cli.serving.duties import Stopping, repeated
from nextpick.cli.wiring import project_in
from nextpick.control.activity import Activity, Count
from nextpick.control.project import DEFAULT_PROJECT, Project
from nextpick.core.errors import NextpickError
from nextpick.core.settings import Settings

INTERVAL = 5.0
_RECORDS_AT_ONCE = 100_000
_API = ("/v1/", "/api/")


@contextmanager
def recording(root: Path, settings: Settings, metrics_folder: Path) -> Iterator[None]:
    recorder = Recorder(root, settings, metrics_folder)
    with repeated("Recording the console's history", INTERVAL, recorder.record) as stopping:
        yield
    with suppress(NextpickError, OSError):
        recorder.record(stopping)


class Recorder:
    def __init__(self, root: Path, settings: Settings, metrics_folder: Path) -> None:
        self._root, self._settings, self._meters = root, settings, Meters(metrics_folder)
        self._recorded: dict[str, Counter[str]] = {}

    def record(self, stopping: Stopping) -> None:
        self._recorded = {name: self._recorded.get(name, Counter()) for name in project_names(self._root)}
        for name in self._recorded:
            settings = self._settings if name == DEFAULT_PROJECT else None
            # A project that cannot be opened is reported by the workers, and must not stop the others' history.
            with suppress(NextpickError), project_in(self._root, settings, name) as project:
                activity = Activity(project.control, name)
                self._record_requests(project, activity)
                _record_events(project, activity, stopping)

    def _record_requests(self, project: Project, activity: Activity) -> None:
        totals, before, now = self._totals(project), self._recorded[project.name], time.time()
        # Totals fall only when a project is deleted and made again.
        new = totals - before if totals >= before else totals
        activity.add([Count(name, now, amount) for name, amount in new.items()], now)
        self._recorded[project.name] = totals

    def _totals(self, project: Project) -> Counter[str]:
        totals: Counter[str] = Counter()
        for metric in self._meters.collect(project):
            for name, labels, value, *_ in metric.samples:
                if name == "nextpick_requests_total" and labels["route"].startswith(_API):
                    outcome = {"4": "refused", "5": "failed"}.get(labels["status"][0], "ok")
                    totals[f"requests:{outcome}"] += int(value)
                elif name == "nextpick_answers_total":
                    totals[f"answers:{labels['outcome']}"] += int(value)
                elif name == "nextpick_request_seconds_bucket" and labels["route"] == "/v1/recommend":
                    totals[f"within:{labels['le']}"] += int(value)
        return totals


def _record_events(project: Project, activity: Activity, stopping: Stopping) -> None:
    last = project.log.last_position()
    while (after := activity.position()) < last and not stopping.is_set():
        upto = min(after + _RECORDS_AT_ONCE, last)
        counted = project.log.events_by_minute(after, upto)
        activity.add([Count(f"events:{kind}", at, n) for kind, at, n in counted], time.time(), (after, upto))
