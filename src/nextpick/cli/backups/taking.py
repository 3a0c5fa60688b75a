"""Copies a data folder that is in use.

Whatever derives from a log is taken before it, and so is never ahead of it. Meanwhile no erasure can finish: the copy
would have the user's profile, and no longer the deletion that names them.
"""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from nextpick.backends.opening import CONTROL_FILE, LOG_FILE, STATE_FILE
from nextpick.backends.sql.database import connect, unavailable
from nextpick.cli.backups.drafts import draft_in
from nextpick.cli.backups.packing import Contents, is_backup, pack
from nextpick.cli.layout import project_names, settings_in, settings_path
from nextpick.cli.settings_file import SETTINGS_FILE
from nextpick.cli.wiring import project_in
from nextpick.control.project import Project
from nextpick.core.backend_settings import BackendSettings
from nextpick.core.errors import Conflict, InvalidInput
from nextpick.core.progress import Progress
from nextpick.experiments.ledger import LEDGER_FILE
from nextpick.models.registry import ModelRegistry
from nextpick.storage.file_lock import LocalLock
from nextpick.storage.flushing import PROFILES_LOCK
from nextpick.storage.locks import holding
from nextpick.storage.manifests import MANIFEST, numbered_folders, sync_folder

# The bookmarks of inputs that follow files are filed under the machine's id.
_SMALL_FILES = ("inputs/machine.id", "evaluation.json")


def back_up(root: Path, file: Path, progress: Progress) -> Contents:
    refuse_remote(settings_in(root).backends, root)
    _check_target(file)
    with draft_in(file.parent) as draft:
        created, copy = time.time(), draft / "folder"
        with ExitStack() as stack:
            projects = [stack.enter_context(project_in(root, name=name)) for name in project_names(root)]
            _copy(root, projects, copy, progress)
        positions = {project.name: _last_position(copy / "projects" / project.name / LOG_FILE) for project in projects}
        contents = pack(copy, draft / "packed", created, positions, progress)
        (draft / "packed").replace(file)
    sync_folder(file.parent)
    return contents


def refuse_remote(urls: BackendSettings, root: Path) -> None:
    if not (urls.database or urls.state):
        return
    steps = [f"copy {SETTINGS_FILE} and each projects/NAME/{SETTINGS_FILE}"]
    if urls.state:
        steps.append("take a snapshot of the `state` server (`redis-cli --rdb FILE`, or HBase's `snapshot`)")
    if urls.database:
        steps.append("run `pg_dump --format=custom --file=nextpick.dump DATABASE_URL`")
    else:
        steps.append("with the server stopped, copy the folder")
    raise InvalidInput(
        f"{root} keeps its data on other servers, whose own tools back it up and restore it. To back it up, in this "
        f"order: {'; '.join(steps)}. docs/backups.md has the steps of a restore."
    )


def _check_target(file: Path) -> None:
    if file.is_dir():
        raise InvalidInput(f"{file} is a folder. Name a file, such as {file / 'nextpick.zip'}.")
    if not file.parent.is_dir():
        raise InvalidInput(f"There is no folder {file.parent}. Make it, or choose another place.")
    if file.exists() and (not file.is_file() or (file.stat().st_size and not is_backup(file))):
        raise Conflict(f"{file} is there already and is not a backup, so it is unchanged. Choose another name.")


def _copy(root: Path, projects: list[Project], copy: Path, progress: Progress) -> None:
    def twin(path: Path) -> Path:
        (target := copy / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        return target

    progress("Copying settings, models and checkpoints", 0, None)
    for project in projects:
        for path in (settings_path(root, project.name), *(project.folder / name for name in _SMALL_FILES)):
            if path.exists():
                shutil.copyfile(path, twin(path))
        _copy_models(ModelRegistry(project.folder), ModelRegistry(twin(project.folder)))
    # An experiment is in the control data before it is in a ledger. Control data says how far each log was counted.
    order = [
        *(project.folder / LEDGER_FILE for project in projects),
        root / CONTROL_FILE,
        *(project.folder / name for project in projects for name in (STATE_FILE, LOG_FILE)),
    ]
    with ExitStack() as reading:
        with ExitStack() as still:
            for project in projects:
                still.enter_context(holding(LocalLock(project.folder / PROFILES_LOCK)))
                for manifest in project.folder.glob(f"checkpoints/*/[0-9]*/{MANIFEST}"):
                    _copy_whole(manifest.parent, twin(manifest.parent))
            pinned = {path: reading.enter_context(_pinned(path)) for path in order if path.exists()}
        for done, (path, source) in enumerate(pinned.items()):
            progress("Copying the databases", done, len(pinned))
            _copy_database(source, path, twin(path))
    for done, path in enumerate(pinned):
        progress("Checking the copies", done, len(pinned))
        _check_database(twin(path), path)


def _copy_models(models: ModelRegistry, copy: ModelRegistry) -> None:
    copy.folder.mkdir(parents=True, exist_ok=True)
    while True:
        live = models.live_name()
        for path in numbered_folders(models.folder):
            if not (copy.folder / path.name).exists():
                _copy_whole(path, copy.folder / path.name)
        # Otherwise a training run has replaced it, and may have removed it before it was copied.
        if live == models.live_name():
            break
    if live is not None:
        copy.publish(live)


def _copy_whole(folder: Path, target: Path) -> None:
    """A model or a checkpoint never changes, but may be removed at any time. It is then left out."""
    target.mkdir()
    with suppress(FileNotFoundError):
        names = sorted(path.name for path in folder.iterdir())
        for name in names:
            shutil.copyfile(folder / name, target / name)
        if MANIFEST in names and names == sorted(path.name for path in folder.iterdir()):
            return
    shutil.rmtree(target)


@contextmanager
def _pinned(path: Path) -> Iterator[sqlite3.Connection]:
    """It sees the database as it is now, whatever is written later, and holds no writer up."""
    with _blaming(path), closing(connect(path)) as connection:
        connection.execute("BEGIN")
        connection.execute("SELECT count(*) FROM sqlite_schema").fetchall()
        yield connection


def _copy_database(source: sqlite3.Connection, path: Path, target: Path) -> None:
    with _blaming(path.with_name(f"The backup's copy of {path.name}")), closing(sqlite3.connect(target)) as copy:
        copy.execute("PRAGMA synchronous = OFF")
        source.backup(copy)
    source.rollback()


def _check_database(copy: Path, original: Path) -> None:
    """A damaged backup must not take the place of a sound one."""
    with closing(sqlite3.connect(copy)) as connection:
        try:
            (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        except sqlite3.DatabaseError as error:
            verdict = str(error)
    if verdict != "ok":
        raise Conflict(
            f"{original} is damaged ({' '.join(verdict.split())}). No backup was written. "
            "docs/failures.md gives the cure for each file: not all of them need a restore."
        )


def _last_position(log: Path) -> int:
    with closing(sqlite3.connect(log)) as connection:
        position: int = connection.execute("SELECT coalesce(max(position), 0) FROM log").fetchone()[0]
    return position


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise unavailable(path, error) from error
