"""Moves a data folder to other back ends.

Until the new placement is recorded the originals are the truth, so a run that fails anywhere can be repeated.
"""

from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from nextpick.backends.moving import copy_log, copy_state, has_control_data
from nextpick.backends.opening import CONTROL_FILE, LOG_FILE, STATE_FILE, open_control, open_log, open_store
from nextpick.cli.folder_locks import held_alone
from nextpick.cli.layout import project_folder, project_names, settings_in
from nextpick.cli.mending import check_log, mend_state, require_log
from nextpick.cli.placement import PLACEMENT_FILE, Placement, current_placement, record_placement
from nextpick.control.models import Models
from nextpick.control.project import DEFAULT_PROJECT
from nextpick.core.backend_settings import BackendSettings, shown
from nextpick.core.errors import Conflict, InvalidInput, Unavailable
from nextpick.core.progress import Progress, silently
from nextpick.engine.store_watch import IDENTITY
from nextpick.experiments.ledger import LEDGER_FILE
from nextpick.storage.flushing import FLUSHED, require_whole_log
from nextpick.storage.log import EventLog
from nextpick.storage.manifests import write_durably

ORIGINALS = "before-migration"
# Names the targets of a run that has begun, whose contents are therefore its own to replace.
_BEGUN = "migrating"
_RELEASE_WAIT = 2.0


class _Side(NamedTuple):
    """Where the parts that move are, before or after. None is the folder."""

    database: str | None
    state: str | None

    @classmethod
    def of(cls, urls: BackendSettings) -> "_Side":
        return cls(urls.database, urls.state or urls.database)


_FOLDER = _Side(None, None)


def migrate(root: Path, from_state: str | None, progress: Progress) -> dict[str, Counter[str]]:
    """Counts of what was moved, by project."""
    urls = settings_in(root).backends.resolved()
    wanted = Placement.of(urls)
    current = current_placement(root) or wanted
    before, after = _former(urls, current, from_state), _Side.of(urls)
    if any(old and not new for old, new in zip(before, after, strict=True)) or (
        current.database != "sqlite" and not urls.database
    ):
        raise InvalidInput("Data is not moved back into the folder. Put the URLs back, and use `nextpick export`.")
    moved, is_empty = {}, False
    with ExitStack() as stack:
        for name, folder in _folders(root).items():
            try:
                stack.enter_context(held_alone(folder, _RELEASE_WAIT))
            except TimeoutError:
                raise Conflict(f'A server or a command is using "{name}". Stop it, and run this again.') from None
        _reach(root, urls)
        if before != after:
            _require_sound(root, before)
            if from_state and not (_has_keys(root, from_state) or _has_keys(root, after.state)):
                raise InvalidInput(
                    f"There is no state in {shown(from_state)}, and nothing was changed. Check the URL, with its "
                    f"database number or prefix. If the state is lost, delete {root / PLACEMENT_FILE} to go on."
                )
            is_empty = not _holds_data(root, before, after)
            # Only in a fleet can what the targets hold be this folder's own.
            if not (is_empty and after.database):
                _begin(root, before, after)
            if not is_empty:
                moved = _move(root, before, after, progress)
            record_placement(root, wanted)
            # The targets are the truth now. A repeat must not replace them with a source that is half cleared.
            (root / _BEGUN).unlink(missing_ok=True)
            if not is_empty and before.state and before.state != after.state:
                _clear_state(root, before.state)
        found_empty = (root, *_folders(root).values()) if is_empty and before == _FOLDER else ()
        for path in _originals(root, wanted):
            if path.parent in found_empty:
                path.unlink()
            else:
                _set_aside(root, path)
        (root / _BEGUN).unlink(missing_ok=True)
    return moved


def moved_if_empty(root: Path, urls: BackendSettings) -> bool:
    """For an embedded folder. With nothing to move, as just after `init`, it takes to its new back ends unasked."""
    for folder in _folders(root).values():
        require_log(folder)
    if is_empty := not _holds_data(root, _FOLDER, _Side.of(urls)):
        migrate(root, None, silently)
    return is_empty


def _folders(root: Path) -> dict[str, Path]:
    folders = {name: project_folder(root, name) for name in project_names(root)}
    for folder in (root / "projects", *folders.values()):
        folder.mkdir(mode=0o700, exist_ok=True)
    return folders


def _reach(root: Path, urls: BackendSettings) -> None:
    """Even with nothing to move, a folder must not be tied to servers that it cannot use."""
    folder = project_folder(root, DEFAULT_PROJECT)
    if urls.database:
        with closing(open_log(urls, DEFAULT_PROJECT, folder)) as log:
            log.last_position()
    if urls.state:
        with closing(open_store(urls.state, DEFAULT_PROJECT, folder)) as store:
            store.get([FLUSHED])


def _require_sound(root: Path, side: _Side) -> None:
    """The files' own checksums do not travel, so damage that was copied could never be found again."""
    for name, folder in _folders(root).items():
        if not side.database:
            require_log(folder)
            check_log(folder)
        if not side.state:
            mend_state(folder, replace(settings_in(root, name), backends=BackendSettings()))
        with closing(_log(side, name, folder)) as log, closing(open_store(side.state, name, folder)) as store:
            require_whole_log(log, store)


def _log(side: _Side, name: str, folder: Path) -> EventLog:
    return open_log(BackendSettings(database=side.database), name, folder)


def _has_keys(root: Path, url: str | None) -> bool:
    for name, folder in _folders(root).items():
        with closing(open_store(url, name, folder)) as store:
            if next(store.scan(""), None):
                return True
    return False


def _former(urls: BackendSettings, current: Placement, from_state: str | None) -> _Side:
    database = None if current.database == "sqlite" else urls.database
    if from_state is not None:
        if not from_state.startswith(("redis://", "rediss://", "hbase://")) or current.state not in ("redis", "hbase"):
            raise InvalidInput("--from-state is for state that is in Redis or HBase now, and takes that URL.")
        return _Side(database, from_state)
    if current.state == Placement.of(urls).state:
        return _Side(database, urls.state or urls.database)
    if current.state in ("redis", "hbase"):
        raise InvalidInput(f"The state is in {current.state}. Give its URL with --from-state.")
    return _Side(database, database if current.state == "postgresql" else None)


def _holds_data(root: Path, side: _Side, other: _Side) -> bool:
    """In the parts that differ between the sides."""
    if side.database != other.database:
        with closing(open_control(side.database, root)) as control:
            if has_control_data(control):
                return True
    for name, folder in _folders(root).items():
        if side.database != other.database:
            with closing(_log(side, name, folder)) as log:
                if log.last_position():
                    return True
        if side.state != other.state and (side.state or (folder / STATE_FILE).exists()):
            with closing(open_store(side.state, name, folder)) as store:
                if any(key != IDENTITY for key, _ in store.scan("")):
                    return True
    return False


def _begin(root: Path, before: _Side, after: _Side) -> None:
    targets = " and ".join(
        dict.fromkeys(shown(new) for old, new in zip(before, after, strict=True) if new and new != old)
    )
    if not ((root / _BEGUN).exists() and (root / _BEGUN).read_text(encoding="utf-8") == targets):
        if _holds_data(root, after, before):
            raise Conflict(
                f"There is nextpick data in {targets} already, and nothing was changed. Name empty back ends. "
                "To add this machine to a fleet, start from a folder that holds only the settings files."
            )
        write_durably(root / _BEGUN, targets.encode())


def _move(root: Path, before: _Side, after: _Side, progress: Progress) -> dict[str, Counter[str]]:
    moved = {name: Counter[str]() for name in project_names(root)}
    if after.database and not before.database:
        _move_database(root, after.database, moved, progress)
    if before.state != after.state:
        for name, folder in _folders(root).items():
            with (
                closing(open_store(before.state, name, folder)) as source,
                closing(open_store(after.state, name, folder)) as target,
            ):
                moved[name].update(copy_state(source, target, FLUSHED, progress))
    return moved


def _move_database(root: Path, url: str, moved: dict[str, Counter[str]], progress: Progress) -> None:
    from nextpick.backends.postgres.copying import copy_control
    from nextpick.backends.postgres.ledger import copy_ledger
    from nextpick.backends.postgres.log import PostgresLog

    # First, since this is what notices a database that another has taken into use since a run began.
    for name, folder in _folders(root).items():
        with closing(_log(_FOLDER, name, folder)) as old, closing(PostgresLog(url, name)) as new:
            moved[name].update(copy_log(old, new, progress))
    with closing(open_control(None, root)) as embedded, closing(open_control(url, root)) as control:
        control_rows = sum(copy_control(embedded, control).values())
        for name, counts in moved.items():
            folder = project_folder(root, name)
            progress("Copying served lists and models", 0, None)
            counts["rows of attribution"] = sum(copy_ledger(folder / LEDGER_FILE, url, name).values())
            counts["models"] = Models(control, name, folder, settings_in(root, name).training.keep_models).share()
    moved["(all)"] = Counter({"rows of control data": control_rows})


def _clear_state(root: Path, url: str) -> None:
    """Erasure would no longer reach it there."""
    for name, folder in _folders(root).items():
        store: Any = open_store(url, name, folder)
        try:
            with closing(store):
                store.destroy()
        except Unavailable as error:
            raise Unavailable(
                f"The move is complete, but the old state may be left in {shown(url)}. "
                f"Delete it there, since erasure does not reach it. {error}"
            ) from None


def _originals(root: Path, placement: Placement) -> list[Path]:
    patterns = [] if placement.state == "sqlite" else [f"projects/*/{STATE_FILE}*"]
    if placement.database != "sqlite":
        patterns += [f"{CONTROL_FILE}*", f"projects/*/{LOG_FILE}*", f"projects/*/{LEDGER_FILE}*"]
    return [path for pattern in patterns for path in root.glob(pattern)]


def _set_aside(root: Path, path: Path) -> None:
    (kept := root / ORIGINALS / path.relative_to(root)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.rename(kept)
