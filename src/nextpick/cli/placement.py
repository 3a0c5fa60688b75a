"""Keeps a changed URL from showing an empty project in the place of the real one."""

from pathlib import Path

import msgspec
from msgspec import Struct

from nextpick.backends.opening import CONTROL_FILE, LOG_FILE, STATE_FILE
from nextpick.core.backend_settings import BackendSettings
from nextpick.core.errors import Conflict, NewerFormat
from nextpick.storage.manifests import write_durably

FORMAT = 1
PLACEMENT_FILE = "backends.json"


class Placement(Struct, frozen=True):
    """The kinds of server that this folder's data is on. Their addresses may change freely."""

    format: int = FORMAT
    database: str = "sqlite"
    state: str = "sqlite"

    @classmethod
    def of(cls, urls: BackendSettings) -> "Placement":
        return cls(database=_kind(urls.database), state=_kind(urls.state or urls.database))


def current_placement(root: Path) -> Placement | None:
    """None for a folder that has only its settings, as on a machine that is joining a fleet."""
    path = root / PLACEMENT_FILE
    if path.exists():
        if (placement := msgspec.json.decode(path.read_bytes(), type=Placement)).format > FORMAT:
            raise NewerFormat(f"{path} is from a later release. Upgrade nextpick to open it.")
        return placement
    is_embedded = (root / CONTROL_FILE).exists() or any(
        any(root.glob(f"projects/*/{name}")) for name in (LOG_FILE, STATE_FILE)
    )
    return Placement() if is_embedded else None


def record_placement(root: Path, placement: Placement) -> None:
    write_durably(root / PLACEMENT_FILE, msgspec.json.encode(placement))


def check_placement(root: Path, urls: BackendSettings) -> None:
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


def _kind(url: str | None) -> str:
    scheme = url.partition("://")[0] if url else "sqlite"
    return {"postgres": "postgresql", "rediss": "redis"}.get(scheme, scheme)
