"""The [spark] table of nextpick.toml."""

from nextpick.core.section import Section


class SparkSettings(Section, frozen=True):
    pass
