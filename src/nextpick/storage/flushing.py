"""How far the state store has followed the log."""

from nextpick.core.errors import Unavailable
from nextpick.storage.log import EventLog
from nextpick.storage.state import StateStore

# Its version is the position up to which the state store holds every profile and document.
FLUSHED = "flushed"
# In a project's folder. Profiles are written under it, unless a fleet shares a lock for that.
PROFILES_LOCK = "checkpoints/lock"


def flushed_position(store: StateStore) -> int:
    (stored,) = store.get([FLUSHED])
    return stored.version if stored else 0


def require_whole_log(log: EventLog, store: StateStore) -> None:
    """A log that has lost its end would give its positions out again, and profiles would pass the new events over."""
    if (flushed := flushed_position(store)) and flushed > (last := log.last_position()):
        raise Unavailable(
            f"The log has lost records: it ends at {last:,}, and had reached {flushed:,}. Restore it from a backup. "
            "To go on with what is left, delete state.db and its side files, or empty a remote state store."
        )
