"""Moves a data folder to other back ends.

Until the new placement is recorded the originals are the truth, so a run that fails anywhere can be repeated.
"""

from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from nextpick.backends.moving import copy_log, copy_state, has_control_data
from nextpick.backends.opening import CONTROL_FILE, LOG_FILE, STATE_FILE, open_control, open_log, open_store
from nextpick.cli.folder_locks import held_alone
from nextpick.cli.placement import Placement, current_placement, record_placement
from nextpick.cli.wiring import project_folder, project_names, settings_in
from nextpick.control.models import Models
from nextpick.core.backend_settings import BackendSettings, shown
from nextpick.core.errors import Conflict, InvalidInput
from nextpick.core.progress import Progress
from nextpick.engine.store_watch import IDENTITY
from nextpick.experiments.ledger import LEDGER_FILE
from nextpick.storage.flushing import FLUSHED
from nextpick.storage.manifests import write_durably

ORIGINALS = "before-migration"
# Names the targets of a run that has begun, whose contents are therefore its own to replace.
_BEGUN = "migrating"
_RELEASE_WAIT = 2.0


class _Side(NamedTuple):
    """Where the parts that move are, before or after. None is the folder."""

    database: str | None
    state: str | None


def migrate(root: Path, from_state: str | None, progress: Progress) -> dict[str, Counter[str]]:
    """Counts of what was moved, by project."""
    urls = settings_in(root).backends.resolved()
    wanted = Placement.of(urls)
    current = current_placement(root) or wanted
    before, after = _former(urls, current, from_state), _Side(urls.database, urls.state or urls.database)
    if any(old and not new for old, new in zip(before, after, strict=True)) or (
        current.database != "sqlite" and not urls.database
    ):
        raise InvalidInput("Data is not moved back into the folder. Put the URLs back, and use `nextpick export`.")
    moved = {}
    with ExitStack() as stack:
        for name in project_names(root):
            (folder := project_folder(root, name)).mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                stack.enter_context(held_alone(folder, _RELEASE_WAIT))
            except TimeoutError:
                raise Conflict(f'A server or a command is using "{name}". Stop it, and run this again.') from None
        if before != after:
            if has_data := _holds_data(root, before, after):
                _begin(root, before, after)
                moved = _move(root, before, after, progress)
            record_placement(root, wanted)
            if has_data and before.state and before.state != after.state:
                _clear_state(root, before.state)
        _set_originals_aside(root, wanted)
        (root / _BEGUN).unlink(missing_ok=True)
    return moved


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
    for name in project_names(root):
        folder = project_folder(root, name)
        if side.database != other.database:
            with closing(open_log(BackendSettings(database=side.database), name, folder)) as log:
                if log.last_position():
                    return True
        if side.state != other.state:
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
    if before.state != after.state:
        for name, counts in moved.items():
            folder = project_folder(root, name)
            with (
                closing(open_store(before.state, name, folder)) as source,
                closing(open_store(after.state, name, folder)) as target,
            ):
                counts.update(copy_state(source, target, FLUSHED, progress))
    if after.database and not before.database:
        _move_database(root, after.database, moved, progress)
    return moved


def _move_database(root: Path, url: str, moved: dict[str, Counter[str]], progress: Progress) -> None:
    from nextpick.backends.postgres.copying import copy_control
    from nextpick.backends.postgres.ledger import copy_ledger
    from nextpick.backends.postgres.log import PostgresLog

    with closing(open_control(None, root)) as embedded, closing(open_control(url, root)) as control:
        control_rows = sum(copy_control(embedded, control).values())
        for name, counts in moved.items():
            folder = project_folder(root, name)
            with closing(open_log(BackendSettings(), name, folder)) as old, closing(PostgresLog(url, name)) as new:
                counts.update(copy_log(old, new, progress))
            progress("Copying served lists and models", 0, None)
            counts["rows of attribution"] = sum(copy_ledger(folder / LEDGER_FILE, url, name).values())
            counts["models"] = Models(control, name, folder, settings_in(root, name).training.keep_models).share()
    moved["(all)"] = Counter({"rows of control data": control_rows})


def _clear_state(root: Path, url: str) -> None:
    """Erasure would no longer reach it there."""
    for name in project_names(root):
        store: Any = open_store(url, name, project_folder(root, name))
        with closing(store):
            store.destroy()


def _set_originals_aside(root: Path, placement: Placement) -> None:
    patterns = [] if placement.state == "sqlite" else [f"projects/*/{STATE_FILE}*"]
    if placement.database != "sqlite":
        patterns += [f"{CONTROL_FILE}*", f"projects/*/{LOG_FILE}*", f"projects/*/{LEDGER_FILE}*"]
    for path in [path for pattern in patterns for path in root.glob(pattern)]:
        (kept := root / ORIGINALS / path.relative_to(root)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.rename(kept)
