"""A trained model: the arrays of each algorithm, and what training found out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import msgspec
import xxhash

from nextpick.core.switching import paced
from nextpick.models.graphs import graph_of
from nextpick.models.registry import FORMAT, About
from nextpick.state.arrays import Graph
from nextpick.state.catalog import Catalog
from nextpick.storage.array_folders import Arrays, nest, read_folder, unnest, write_folder

_Derived = TypeVar("_Derived")
_IDS_PER_STEP = 2000


class Abilities(NamedTuple):
    """The names of a model's parts, and of the sources that rest for regulars. It keeps none of the arrays alive."""

    parts: frozenset[str]
    resting: frozenset[str]


@dataclass(frozen=True, eq=False)
class Model:
    """An algorithm that had nothing to learn from has no part. With no parts at all, nothing is trained yet."""

    name: str | None = None
    about: About = field(default_factory=About)
    parts: dict[str, Arrays] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Model":
        about, arrays = read_folder(path, FORMAT)
        return cls(path.name, msgspec.convert(about, About), unnest(arrays))

    @cached_property
    def abilities(self) -> Abilities:
        return Abilities(frozenset(self.parts), frozenset(self.about.resting))

    @cached_property
    def event_weights(self) -> frozenset[tuple[str, float]]:
        """In a form that can key a cache."""
        return frozenset(self.about.event_weights.items())

    @cached_property
    def graphs(self) -> dict[str, Graph]:
        """The parts that are links from rows to items."""
        return {name: graph_of(part) for name, part in self.parts.items() if "targets" in part}

    def save(self, path: Path) -> None:
        write_folder(path, FORMAT, msgspec.to_builtins(self.about), nest(self.parts))

    def fits(self, catalog: Catalog) -> bool:
        """Whether the model's item numbers mean the same items here. They do unless it came from another log."""
        return self.about.numbering == numbering(catalog, self.about.items)


def once_per_model(derive: Callable[[Model], _Derived]) -> Callable[[Model], _Derived]:
    """A cache that keeps no model alive. Otherwise some later request would wait while an old one is unmapped."""
    known: WeakKeyDictionary[Model, _Derived] = WeakKeyDictionary()

    @wraps(derive)
    def derived(model: Model) -> _Derived:
        try:
            return known[model]
        except KeyError:
            return known.setdefault(model, derive(model))

    return derived


def numbering(catalog: Catalog, items: int) -> str:
    """The hash of the first ids, as one msgpack array. It needs no lock, and lets other threads run between steps."""
    count = min(items, len(catalog))
    digest = xxhash.xxh3_64(_array_header(count))
    for start in paced(range(0, count, _IDS_PER_STEP)):
        ids = catalog.ids.texts[start : min(count, start + _IDS_PER_STEP)]
        digest.update(msgspec.msgpack.encode(ids)[len(_array_header(len(ids))) :])
    return digest.hexdigest()


def _array_header(length: int) -> bytes:
    if length < 1 << 4:
        return bytes([0x90 | length])
    return b"\xdc" + length.to_bytes(2) if length < 1 << 16 else b"\xdd" + length.to_bytes(4)
