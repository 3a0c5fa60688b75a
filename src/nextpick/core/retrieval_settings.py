"""The [retrieval] table of nextpick.toml."""

from nextpick.core.section import Section


class RetrievalSettings(Section, frozen=True):
    pass
