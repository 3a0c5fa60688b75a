"""A trained model: the arrays of each algorithm, and what training found out."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import xxhash

from nextpick.models.graphs import graph_of
from nextpick.models.registry import FORMAT, About
from nextpick.state.arrays import Graph
from nextpick.state.catalog import Catalog
from nextpick.storage.array_folders import Arrays, nest, read_folder, unnest, write_folder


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
    def graphs(self) -> dict[str, Graph]:
        """The parts that are links from rows to items."""
        return {name: graph_of(part) for name, part in self.parts.items() if "targets" in part}

    def save(self, path: Path) -> None:
        write_folder(path, FORMAT, msgspec.to_builtins(self.about), nest(self.parts))

    def fits(self, catalog: Catalog) -> bool:
        """Whether the model's item numbers mean the same items here. They do unless it came from another log."""
        return self.about.numbering == numbering(catalog, self.about.items)


def numbering(catalog: Catalog, items: int) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.msgpack.encode(catalog.ids.texts[:items]))
