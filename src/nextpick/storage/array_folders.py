"""A folder of arrays and a manifest: the stored form of models and checkpoints. Nothing is pickled."""

import math
import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from types import SimpleNamespace
from typing import Any, TypeAlias

import msgspec
import numpy as np
import xxhash
from numpy.lib import format as npy
from numpy.typing import NDArray

from nextpick.core.switching import paced
from nextpick.storage.manifests import MANIFEST, Damaged, Manifest, damaged, drafted, read_manifest, write_durably

Arrays: TypeAlias = dict[str, NDArray[Any]]


def write_folder(path: Path, version: int, about: Mapping[str, Any], arrays: Arrays) -> None:
    """The folder appears whole or not at all."""
    with drafted(path) as draft:
        for name, array in arrays.items():
            with (draft / f"{name}.npy").open("wb") as file:
                # Given the file itself, NumPy reports a full disk only as a count of bytes.
                np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)
                file.flush()
                os.fsync(file.fileno())
        checksums = {name: _checksum(array) for name, array in arrays.items()}
        as_read = msgspec.json.decode(msgspec.json.encode(dict(about)))
        manifest = Manifest(version, as_read, checksums, _digest(as_read, arrays))
        write_durably(draft / MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))


def read_folder(path: Path, version: int) -> tuple[dict[str, Any], Arrays]:
    """The arrays are mapped copy-on-write, so that workers share their memory. None of it is resident yet."""
    manifest = read_manifest(path, version)
    try:
        mapped = {name: _mapped(path / f"{name}.npy") for name in paced(manifest.checksums)}
        arrays = {name: _array_in(pages) for name, pages in paced(mapped.items())}
    # An array's header is a Python literal, which can be broken in many ways.
    except (OSError, ValueError, OverflowError, SyntaxError, TokenError, TypeError) as error:
        raise damaged(f"{path} cannot be read", error) from error
    if manifest.digest not in (None, _digest(manifest.about, arrays)):
        raise Damaged(f"{path} does not match its manifest")
    for name, array in paced(arrays.items()):
        if _checksum(array) != manifest.checksums[name]:
            raise Damaged(f"{path / name}.npy does not match its checksum")
        # The pages stay in the system's cache. Held here too, a model and the one that it replaces would both count.
        mapped[name].madvise(mmap.MADV_DONTNEED)
    return manifest.about, arrays


def page_in(arrays: Arrays) -> None:
    """So that no request waits for a page of them. Unlike NumPy and `madvise`, the hash reads without the GIL."""
    for array in arrays.values():
        _checksum(array)


def pack(value: object) -> NDArray[np.uint8]:
    """Text and other plain data, as an array."""
    return np.frombuffer(msgspec.msgpack.encode(value), np.uint8)


def unpack(array: NDArray[np.uint8]) -> Any:
    return msgspec.msgpack.decode(array.data)


def nest(parts: Mapping[str, Arrays]) -> Arrays:
    return {f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()}


def unnest(arrays: Arrays) -> dict[str, Arrays]:
    parts: dict[str, Arrays] = {}
    for path, array in arrays.items():
        part, name = path.split(".", 1)
        parts.setdefault(part, {})[name] = array
    return parts


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb", buffering=0) as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _array_in(pages: mmap.mmap) -> NDArray[Any]:
    """`np.load` makes dozens of system calls for a file, and each takes the GIL from the requests."""
    npy.read_magic(pages)
    shape, by_columns, kind = npy.read_array_header_1_0(pages)
    return np.frombuffer(pages, kind, math.prod(shape), pages.tell()).reshape(shape, order="F" if by_columns else "C")


def _digest(about: dict[str, Any], arrays: Arrays) -> str:
    layouts = {name: (array.dtype.descr, array.shape) for name, array in arrays.items()}
    # JSON has several spellings of a number, and another version of the library might choose differently.
    return xxhash.xxh3_64_hexdigest(msgspec.msgpack.encode([about, layouts]))


def _checksum(array: NDArray[Any]) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
