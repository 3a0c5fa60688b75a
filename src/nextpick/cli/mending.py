"""What is done about damage to a project's files. The state store is made again from the log; the log is named."""

import logging
import shutil
from contextlib import closing
from itertools import islice
from pathlib import Path

import msgspec
from filelock import FileLock

from nextpick.backends.opening import LOG_FILE, STATE_FILE
from nextpick.backends.sql.log import SqliteLog
from nextpick.backends.sql.soundness import file_damage, means_damage, state_damage
from nextpick.backends.sql.state import SqliteStateStore
from nextpick.backends.sql.state_salvage import overwrite, salvaged, wait_for_writer
from nextpick.core.errors import Unavailable
from nextpick.core.settings import Settings
from nextpick.storage.file_lock import LocalLock
from nextpick.storage.flushing import FLUSHED, PROFILES_LOCK
from nextpick.storage.locks import holding
from nextpick.storage.state import StateStore, Write

_FROM_THE_LOG = ("profile/", "item/")
_KEYS_AT_ONCE = 500

logger = logging.getLogger(__name__)


def require_log(folder: Path) -> None:
    """The log is made first, so a state store without one means that it is lost. Opening it would make an empty one."""
    log = folder / LOG_FILE
    if (folder / STATE_FILE).exists() and not (log.exists() and log.stat().st_size):
        raise Unavailable(
            f"{log} is missing or empty. Restore the folder from a backup, "
            f"or delete {STATE_FILE} and its side files to start again with no events."
        )


def check_log(folder: Path) -> None:
    if damage := file_damage(folder / LOG_FILE):
        raise Unavailable(damaged_log(folder, damage))


def damaged_log(folder: Path, damage: str) -> str:
    return f"{folder / LOG_FILE} is damaged ({damage}). Restore the folder from a backup."


def mend_after(error: Exception, folder: Path, settings: Settings) -> bool:
    """Whether a damaged state store may have caused the error, and has now been made again."""
    is_suspect = means_damage(error) or isinstance(error, msgspec.DecodeError | ValueError | IndexError)
    return is_suspect and mend_state(folder, settings)


def mend_state(folder: Path, settings: Settings) -> bool:
    """Whether it was damaged. To a running worker, the result looks as if another had just written its profiles."""
    # If this is killed, the next checkpoint removes the draft, as it does all else in that folder.
    path, draft = folder / STATE_FILE, folder / "checkpoints" / "mending"
    if not state_damage(path):
        return False
    with holding(LocalLock(folder / PROFILES_LOCK)):
        # Another process may have been at it.
        if damage := state_damage(path):
            check_log(folder)
            logger.error("%s is damaged (%s), and is being made again from the log.", path, damage)
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(mode=0o700)
            try:
                _rebuild(folder, draft, settings)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return True


def _rebuild(folder: Path, draft: Path, settings: Settings) -> None:
    from nextpick.engine.follower import Follower

    path = folder / STATE_FILE
    with closing(SqliteLog(folder / LOG_FILE)) as log, closing(SqliteStateStore(draft / STATE_FILE)) as store:
        Follower(settings, log, store, draft).checkpoint()
    # Writers wait for their turn meanwhile, so that nothing stored after the salvage is overwritten.
    with FileLock(f"{path}-turn", mode=0o600):
        wait_for_writer(path)
        with closing(SqliteStateStore(draft / STATE_FILE)) as store:
            kept = _salvage(path, store)
        overwrite(path, draft / STATE_FILE)
    logger.warning(
        "%s is sound again. Of what the log does not hold (what was served, stored lists, how far inputs have read), "
        "%d records could be kept.",
        path,
        kept,
    )


def _salvage(path: Path, store: StateStore) -> int:
    entries = (each for each in salvaged(path) if each[0] != FLUSHED and not each[0].startswith(_FROM_THE_LOG))
    kept = 0
    while some := list(islice(entries, _KEYS_AT_ONCE)):
        kept += sum(store.put([Write(key, 0, *stored) for key, stored in some]))
    return kept
