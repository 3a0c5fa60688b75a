"""Keeps a project's last status, so that `nextpick status` loads no engine while nothing has changed."""

from contextlib import suppress
from importlib.metadata import version

import msgspec
from xxhash import xxh3_128_hexdigest

from nextpick.control.project import Project
from nextpick.core.errors import NextpickError
from nextpick.core.progress import Progress, silently
from nextpick.engine.status_report import NO_EVENTS, Status
from nextpick.models.registry import ModelRegistry
from nextpick.storage.manifests import write_durably

FORMAT = 1
STATUS_FILE = "status.json"


class _Kept(msgspec.Struct):
    basis: str
    status: Status


def current_status(project: Project, progress: Progress = silently) -> Status:
    project.models.fetch()
    path, settings, registry = project.folder / STATUS_FILE, project.settings, ModelRegistry(project.folder)
    if not (position := project.log.last_position()) and not registry.live_name():
        return Status(0, 0, 0, {}, settings.declared_types("item"), settings.declared_types("user"), None, [NO_EVENTS])
    # Taken first, so that a change during the work is never missed.
    basis = xxh3_128_hexdigest(
        msgspec.json.encode([FORMAT, version("nextpick"), settings, position, project.log.census(), _files(registry)])
    )
    with suppress(OSError, msgspec.DecodeError):
        if (kept := msgspec.json.decode(path.read_bytes(), type=_Kept)).basis == basis:
            return kept.status
    project.follower.catch_up(progress)
    status = project.follower.status()
    # A problem may quote ids. Where those are people's, erasure would not reach them here.
    if not (settings.preset == "people" and any('"' in each.problem + each.cure for each in status.problems)):
        with suppress(OSError):
            write_durably(path, msgspec.json.encode(_Kept(basis, status)))
    return status


def remember_status(project: Project) -> None:
    """For a process that has changed the project, and has its engine at hand."""
    with suppress(NextpickError, OSError):
        current_status(project)


def _files(registry: ModelRegistry) -> list[object]:
    """The live model's, so that damage to one is reported."""
    if (name := registry.live_name()) is None:
        return []
    found = ((path.name, path.stat()) for path in sorted((registry.folder / name).glob("*")))
    return [name, *((file, about.st_size, about.st_mtime_ns) for file, about in found)]
