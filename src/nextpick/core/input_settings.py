"""The [inputs] table of nextpick.toml."""

from nextpick.core.section import Section


class InputSettings(Section, frozen=True):
    pass
