"""When old data is removed, and by whom."""

from contextlib import AbstractContextManager

from nextpick.control.project import Project
from nextpick.core.times import DAY
from nextpick.storage.locks import holding
from nextpick.storage.state import Write

# Its version is the time of the last whole run.
_LAST_RUN = "expired"


def expiry_turn(project: Project) -> AbstractContextManager[bool]:
    return holding(project.control.lock(f"expiry-{project.name}"))


def is_due(project: Project, now: float) -> bool:
    # A run dated ahead means that the clock was set back, which must not hold the next one up.
    return abs(now - _last_run(project)) >= DAY


def note_run(project: Project, now: float) -> None:
    project.store.put([Write(_LAST_RUN, _last_run(project), int(now), b"")])


def _last_run(project: Project) -> int:
    (stored,) = project.store.get([_LAST_RUN])
    return stored.version if stored else 0
