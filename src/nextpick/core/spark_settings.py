"""The [spark] table of nextpick.toml."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta

from nextpick.core.backend_settings import expanded
from nextpick.core.section import Section

EngineName: TypeAlias = Literal["local", "spark"]


class SparkSettings(Section, frozen=True):
    """`engine` is where every training run and `batch` goes. `folder` holds a run's files while it lasts."""

    engine: EngineName = "local"
    master: Annotated[str, Meta(min_length=1)] | None = None
    folder: Annotated[str, Meta(min_length=1)] | None = None
    conf: dict[str, Any] = {}

    def __post_init__(self) -> None:
        for name, _ in _flattened(self.conf):
            if not name.startswith("spark."):
                raise ValueError(f'"{name}" is no Spark property. Each starts with "spark.", as spark.executor.memory')

    def properties(self) -> dict[str, str]:
        return {name: expanded(value) for name, value in _flattened(self.conf)}


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """TOML reads a dotted name without quotes as tables within tables."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            yield prefix + name, ",".join(map(str, value))
        else:
            yield prefix + name, str(value).lower() if isinstance(value, bool) else str(value)
