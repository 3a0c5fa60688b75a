"""Keys and versioned values, for the state stores whose servers hold plain bytes."""

import struct
from collections.abc import Iterator, Sequence

from nextpick.core.errors import NewerFormat
from nextpick.storage.state import Stored, Write

FORMAT = 1
_HEADER = struct.Struct(">Bq")
# One call must not keep the server from other clients for long.
_PAGE_BYTES = 2**21


def key_bytes(key: str) -> bytes:
    """These sort as the text does."""
    return key.encode(errors="surrogatepass")


def key_text(key: bytes) -> str:
    return key.decode(errors="surrogatepass")


def packed(version: int, value: bytes) -> bytes:
    return _HEADER.pack(FORMAT, version) + value


def unpacked(stored: bytes) -> Stored:
    if stored[0] > FORMAT:
        raise NewerFormat(f"The state has format {stored[0]}, and this release reads up to {FORMAT}. Upgrade it.")
    return Stored(_HEADER.unpack_from(stored)[1], stored[_HEADER.size :])


def pages_of_writes(writes: Sequence[Write], most: int) -> Iterator[list[Write]]:
    page: list[Write] = []
    size = 0
    for write in writes:
        page.append(write)
        size += len(write.value)
        if len(page) == most or size >= _PAGE_BYTES:
            yield page
            page, size = [], 0
    if page:
        yield page
