"""The record of which kinds of server hold a folder's data."""

from pathlib import Path

import msgspec
from msgspec import Struct

from nextpick.backends.opening import CONTROL_FILE, LOG_FILE, STATE_FILE
from nextpick.core.backend_settings import BackendSettings
from nextpick.core.errors import NewerFormat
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


def _kind(url: str | None) -> str:
    scheme = url.partition("://")[0] if url else "sqlite"
    return {"postgres": "postgresql", "rediss": "redis"}.get(scheme, scheme)
