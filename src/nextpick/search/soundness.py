"""Checks an index's files. tantivy writes a checksum at the end of each, and reads on without looking at it."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

import msgspec

META_FILE = "meta.json"
_PARTS = ("idx", "pos", "term", "store", "fast", "fieldnorm")
# The length of the footer that comes before it, and a magic number.
_END = struct.Struct("<II")


class _Deletions(msgspec.Struct):
    opstamp: int


class _Segment(msgspec.Struct):
    segment_id: str
    deletes: _Deletions | None = None

    def files(self) -> Iterator[str]:
        endings = [*_PARTS, f"{self.deletes.opstamp}.del"] if self.deletes else _PARTS
        return (f"{self.segment_id.replace('-', '')}.{ending}" for ending in endings)


class _Meta(msgspec.Struct):
    segments: list[_Segment]


class _Footer(msgspec.Struct):
    crc: int


def index_damage(folder: Path) -> str | None:
    """A writer at work may remove a file meanwhile, so a finding holds only if writers were kept out."""
    try:
        segments = msgspec.json.decode((folder / META_FILE).read_bytes(), type=_Meta).segments
        files = (file for segment in segments for file in segment.files())
        return next((f"{file} does not match its checksum" for file in files if not _is_whole(folder / file)), None)
    except (FileNotFoundError, msgspec.DecodeError, ValueError) as error:
        return str(error)


def _is_whole(path: Path) -> bool:
    if (end := path.stat().st_size - _END.size) <= 0:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = end - _END.unpack(content[end:])[0]
        with memoryview(content) as view:
            return start >= 0 and crc32(view[:start]) == msgspec.json.decode(content[start:end], type=_Footer).crc
