"""The [warehouse] table of nextpick.toml."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from nextpick.core.errors import did_you_mean
from nextpick.core.section import Section
from nextpick.core.times import DURATION, YEAR, parse_duration

SHIPPED_FEATURES = ("active_hours", "reply_time")


class Count(Section, frozen=True):
    """An item's events of one `type` in the last `window`."""

    # It is written into SQL, and the engines escape these two characters differently.
    type: Annotated[str, Meta(pattern=r"^[^'\\]+$")]
    window: Annotated[str, Meta(pattern=DURATION)]

    def __post_init__(self) -> None:
        if not 0 < parse_duration(self.window) <= 100 * YEAR:
            raise ValueError('"window" must be more than zero, and at most 100y')


class WarehouseSettings(Section, frozen=True):
    """With no `path` there is no warehouse. `features` are shipped ones by name, or files of SQL."""

    path: Annotated[str, Meta(min_length=1)] | None = None
    engine: Literal["local", "spark"] | None = None
    interval: Annotated[str, Meta(pattern=DURATION)] = "1m"
    features: tuple[str, ...] = ()
    features_interval: Annotated[str, Meta(pattern=DURATION)] = "1d"
    counts: dict[str, Count] = {}
    kafka: dict[str, str] = {}

    def __post_init__(self) -> None:
        if self.path and "://" in self.path and not self.is_on_hdfs:
            raise ValueError('"path" must be a folder, or start with hdfs://')
        if self.is_on_hdfs and self.engine == "local":
            raise ValueError('only Spark can write to HDFS: set "engine" to "spark", or leave it out')
        if not parse_duration(self.interval):
            raise ValueError('"interval" must be more than zero')
        for name in self.features:
            if name not in SHIPPED_FEATURES and not name.lower().endswith(".sql"):
                raise ValueError(
                    f'"{name}" is neither a .sql file nor one of {", ".join(SHIPPED_FEATURES)}.'
                    + did_you_mean(name, SHIPPED_FEATURES)
                )
        for name in self.counts:
            if not re.fullmatch(r"[^\W\d]\w*", name):
                raise ValueError(f'name the count "{name}" with letters, digits and _, such as views_1h')

    @property
    def is_on_hdfs(self) -> bool:
        return (self.path or "").startswith("hdfs://")

    @property
    def uses_spark(self) -> bool:
        return self.engine == "spark" or self.is_on_hdfs
