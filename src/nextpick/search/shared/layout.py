"""Which of a server's copies belong to these settings and this log."""

import time

import msgspec
import xxhash

from nextpick.core.settings import Settings
from nextpick.models.model import numbering
from nextpick.search.documents import openly_searched
from nextpick.search.interface import Marker
from nextpick.state.catalog import Catalog
from nextpick.storage.log import EventLog

FORMAT = 1
# Enough to tell two logs apart, and few enough to check on every use.
_NUMBERED = 1000


def layout_of(settings: Settings) -> str:
    """Servers whose settings differ, as in a rolling restart, each have a copy that suits them."""
    shaping = [settings.preset == "people", openly_searched(settings), settings.fields, settings.retrieval.in_index]
    return f"v{FORMAT}-{xxhash.xxh32_hexdigest(msgspec.json.encode(shaping, order='sorted'))}"


def first_marker(catalog: Catalog, position: int) -> Marker:
    return renumbered(Marker(position, len(catalog), 0, "", begun_at=time.time()), catalog)


def renumbered(marker: Marker, catalog: Catalog) -> Marker:
    numbered = min(len(catalog), _NUMBERED)
    return msgspec.structs.replace(marker, numbered=numbered, numbering=numbering(catalog, numbered))


def is_of_log(marker: Marker, catalog: Catalog, position: int, log: EventLog) -> bool:
    """The catalog is at `position`, which another worker's marker may be past."""
    if marker.position > position and marker.position > log.last_position():
        return False
    return marker.numbered > len(catalog) or marker.numbering == numbering(catalog, marker.numbered)
