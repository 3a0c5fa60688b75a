"""Finds the data folder, and opens the back ends that hold a project."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from msgspec.structs import replace

from nextpick.backends.opening import open_control, opened_project
from nextpick.cli.folder_locks import held
from nextpick.cli.layout import project_folder, settings_in, settings_path
from nextpick.cli.placement import Placement, current_placement, record_placement
from nextpick.cli.reserve import drawing_on_reserve, keep_reserve
from nextpick.control.project import DEFAULT_PROJECT, Project
from nextpick.core.backend_settings import BackendSettings
from nextpick.core.errors import Conflict, InvalidInput, Unavailable
from nextpick.core.settings import Settings
from nextpick.storage.flushing import require_whole_log

if TYPE_CHECKING:
    from nextpick.control.database import ControlDatabase
    from nextpick.control.keys import Keys

DIR_OPTION, PROJECT_OPTION = "nextpick.dir", "nextpick.project"

_CHECKED = "nextpick.checked"


def data_folder(context: typer.Context) -> Path:
    """Every command comes here before it touches the folder."""
    from nextpick.cli.formats import refuse_newer

    root = Path(context.meta.get(DIR_OPTION) or os.environ.get("NEXTPICK_DIR") or "nextpick-data").expanduser()
    if not context.meta.get(_CHECKED):
        refuse_newer(root)
        context.with_resource(drawing_on_reserve(root))
        context.meta[_CHECKED] = True
    return root


def chosen_project(context: typer.Context) -> str:
    return context.meta.get(PROJECT_OPTION) or os.environ.get("NEXTPICK_PROJECT") or DEFAULT_PROJECT


def project_name(context: typer.Context) -> str:
    """The project that a command acts on. It is known to exist."""
    name = chosen_project(context)
    settings_path(data_folder(context), name, must_exist=True)
    return name


@contextmanager
def open_project(context: typer.Context) -> Iterator[Project]:
    with project_in(data_folder(context), name=project_name(context)) as project:
        yield project


@contextmanager
def open_keys(context: typer.Context) -> Iterator["Keys"]:
    from nextpick.control.keys import Keys

    with control_in(data_folder(context)) as database:
        yield Keys(database)


@contextmanager
def project_in(root: Path, settings: Settings | None = None, name: str = DEFAULT_PROJECT) -> Iterator[Project]:
    """`settings` are those of the project's file, unless given."""
    settings, urls = settings or settings_in(root, name), backends_in(root)
    if name != DEFAULT_PROJECT and settings.backends != BackendSettings():
        raise InvalidInput(
            f"[backends] serves all projects. Move it from {settings_path(root, name)} to {settings_path(root)}."
        )
    if settings.retrieval.in_index and not urls.search:
        raise InvalidInput('[retrieval] has fields = "index", which needs search = "http://..." under [backends].')
    _check_placement(root, urls)
    folder = project_folder(root, name)
    for private in (folder.parent, folder, folder / "checkpoints", folder / "models"):
        private.mkdir(mode=0o700, exist_ok=True)
    opened = opened_project if urls.database or urls.state else _opened_in_folder
    with held(folder), opened(root, name, folder, replace(settings, backends=urls)) as project:
        keep_reserve(root)
        yield project


@contextmanager
def _opened_in_folder(root: Path, name: str, folder: Path, settings: Settings) -> Iterator[Project]:
    """A damaged state store is made again, whether that shows in opening it or in using it."""
    from nextpick.cli.mending import mend_after, require_log

    def opened(stack: ExitStack) -> Project:
        project = stack.enter_context(opened_project(root, name, folder, settings))
        require_whole_log(project.log, project.store)
        return project

    require_log(folder)
    mend = partial(mend_after, folder=folder, settings=settings)
    with ExitStack() as stack:
        try:
            project = opened(stack)
        except Exception as error:
            stack.close()
            if not mend(error):
                raise
            project = opened(stack)
        project.mend_after = mend
        try:
            yield project
        except Exception as error:
            if not mend(error):
                raise
            raise Unavailable("The state store was damaged, and has been made again. Try once more.") from None


@contextmanager
def control_in(root: Path) -> Iterator["ControlDatabase"]:
    urls = backends_in(root)
    _check_placement(root, urls)
    with closing(open_control(urls.database, root)) as database:
        yield database


def backends_in(root: Path) -> BackendSettings:
    try:
        urls = settings_in(root).backends
    except InvalidInput:
        # An embedded folder needs no URL, so a leaked key can be revoked while the settings have a mistake.
        if current_placement(root) == Placement():
            return BackendSettings()
        raise
    return urls.resolved()


def _check_placement(root: Path, urls: BackendSettings) -> None:
    """Keeps a changed URL from showing an empty project in the place of the real one."""
    current, wanted = current_placement(root), Placement.of(urls)
    if current is None and wanted != Placement():
        record_placement(root, wanted)
    elif current is not None and current != wanted:
        from nextpick.cli.migration import moved_if_empty

        if current == Placement() and moved_if_empty(root, urls):
            return
        role = "database" if current.database != wanted.database else "state"
        was, now = getattr(current, role), getattr(wanted, role)
        cure = "Put the URL back." if now == "sqlite" else "Move it with `nextpick migrate`, or undo the change."
        raise Conflict(f"The {role} of {root} is in {was}, but [backends] now says {now}. {cure}")
