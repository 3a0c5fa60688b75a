"""The [warehouse] table of nextpick.toml."""

from nextpick.core.section import Section


class WarehouseSettings(Section, frozen=True):
    pass
