"""Posts in HBase, under source + 0xff + (2^63 - 1 - time) + id, so that a scan gives a source's newest first.

No UTF-8 holds 0xff, so no source's rows can fall among another's. Rows that start with it are the table's own: the log
position, and for each id the key of its post, by which an edit finds the row to replace.
"""

import hashlib
from collections.abc import Mapping
from itertools import islice

from nextpick.backends.hbase.state import VALUE, versioned
from nextpick.backends.hbase.table import Cells, Change, Table
from nextpick.storage.posts import Place, Post
from nextpick.storage.state import Write
from nextpick.storage.state_bytes import key_bytes, key_text, unpacked

_POSITION, _BY_ID, _ROW = b"\xffposition", b"\xffid/", b"row"
_LATEST = 2**63 - 1
# A row's key may have 32 KiB.
_LONGEST_SOURCE = 4096


class HBasePostStore:
    def __init__(self, url: str, project: str) -> None:
        self._table = Table(url, project, "posts")

    def position(self) -> int:
        (cells,) = self._table.get([_POSITION])
        return unpacked(cells[VALUE]).version if cells else 0

    def move(self, expected: int, position: int) -> bool:
        return self._table.change([versioned(_POSITION, Write("", expected, position, b""))])[0]

    def write(self, posts: Mapping[str, Post | None]) -> None:
        pointers = [_BY_ID + key_bytes(id) for id in posts]
        leaving, pointing, arriving = [], [], []
        for pointer, held, post in zip(pointers, self._table.get(pointers), posts.values(), strict=True):
            old, new = held.get(_ROW), _row(post.source, post.place) if post else None
            if old and old != new:
                leaving.append(Change(old, None))
            if old != new:
                pointing.append(Change(pointer, {_ROW: new} if new else None))
            if post and new:
                arriving.append(Change(new, _cells(post)))
        # In this order a crash never leaves a post that no pointer leads to.
        for changes in (leaving, pointing, arriving):
            self._table.change(changes)

    def newest(self, source: str, count: int, after: Place | None = None) -> list[Post]:
        head = _head(source)
        start = _row(source, after) + b"\0" if after else head
        rows = self._table.scan(start, head + b"\xff" * 9, page=min(count, 500))
        return [_post(source, row[len(head) :], cells) for row, cells in islice(rows, count)]

    def destroy(self) -> None:
        self._table.drop()

    def close(self) -> None:
        self._table.close()


def _head(source: str) -> bytes:
    name = key_bytes(source)
    return (name if len(name) <= _LONGEST_SOURCE else b"\xfe" + hashlib.sha256(name).digest()) + b"\xff"


def _row(source: str, place: Place) -> bytes:
    return _head(source) + (_LATEST - place.time).to_bytes(8) + key_bytes(place.id)


def _cells(post: Post) -> Cells:
    return {name.encode(): key_bytes(text) for name, text in post.fields.items()}


def _post(source: str, tail: bytes, cells: Cells) -> Post:
    place = Place(_LATEST - int.from_bytes(tail[:8]), key_text(tail[8:]))
    return Post(source, place, {name.decode(): key_text(value) for name, value in cells.items()})
