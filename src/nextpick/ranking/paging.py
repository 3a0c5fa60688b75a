"""A cursor holds the items of the pages so far, and the next page is the best of the rest.

So paging neither repeats nor skips while scores move, needs nothing stored, and works on any worker.
"""

import base64
import zlib

import numpy as np

from nextpick.core.errors import InvalidInput
from nextpick.state.arrays import Ints

MOST_PAGED = 200_000
# The first byte says how the items follow: as the gaps between them, compressed, or as they are.
_COMPRESSED, _PLAIN = b"\1", b"\2"
# So few items take no more room as they are.
_MOST_PLAIN = 24


def cursor_after(earlier: Ints, page: Ints, owner: str) -> str | None:
    items = np.concatenate((earlier, page)) if len(earlier) else page
    if len(items) > MOST_PAGED:
        return None
    if len(items) <= _MOST_PLAIN:
        packed = items.astype("<u4").tobytes()
        raw = _PLAIN + _seal(owner, packed) + packed
    else:
        gaps = np.sort(items).astype("<u4")
        gaps[1:] -= gaps[:-1].copy()
        # The default window and memory take longer to set up than a page takes to compress.
        deflater = zlib.compressobj(wbits=9, memLevel=2)
        raw = _COMPRESSED + _seal(owner) + deflater.compress(gaps.tobytes()) + deflater.flush()
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def earlier_items(cursor: str, owner: str, item_count: int) -> Ints:
    try:
        raw, inflater = base64.urlsafe_b64decode(cursor + "=="), zlib.decompressobj()
        header, packed = raw[:5], raw[5:]
        if header == _PLAIN + _seal(owner, packed):
            items, whole = np.frombuffer(packed, "<u4").astype(np.uint64), len(packed) <= 4 * _MOST_PLAIN
        else:
            items = np.frombuffer(inflater.decompress(packed, 4 * MOST_PAGED + 1), "<u4").cumsum()
            whole = header == _COMPRESSED + _seal(owner) and inflater.eof
        if whole and (items < item_count).all():
            return items.astype(np.int32)
    except (ValueError, zlib.error):
        pass
    raise InvalidInput("The cursor is not from an answer for this user and scenario. Leave it out to start again.")


def _seal(owner: str, packed: bytes = b"") -> bytes:
    return zlib.crc32(owner.encode() + packed).to_bytes(4)
