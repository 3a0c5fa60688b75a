"""The [retrieval] table of nextpick.toml."""

from typing import Annotated, Literal

from msgspec import Meta

from nextpick.core.fields import PERSON_MEANINGS
from nextpick.core.section import Section

# Sources, rules and eligibility read these for the whole catalog.
_ALWAYS_KEPT = ("available", "published", "source", "group", "category", "vector")


class RetrievalSettings(Section, frozen=True):
    """With `fields` in the index, a worker holds only those that it must `keep`, and no words unless `keep_words`.

    It reads the others from the state store. For more than `reads` items it asks the index first, and it never reads
    more than `most_reads` at once.
    """

    fields: Literal["memory", "index"] = "memory"
    keep: tuple[str, ...] = ()
    keep_words: bool = False
    reads: Annotated[int, Meta(ge=1)] = 2000
    most_reads: Annotated[int, Meta(ge=1)] = 50_000

    def __post_init__(self) -> None:
        if self.reads > self.most_reads:
            raise ValueError('"reads" cannot be more than "most_reads"')

    @property
    def in_index(self) -> bool:
        return self.fields == "index"

    @property
    def holds_words(self) -> bool:
        return self.keep_words or not self.in_index

    def kept(self, preset: str) -> frozenset[str]:
        people = (*PERSON_MEANINGS, "disabled") if preset == "people" else ()
        return frozenset((*_ALWAYS_KEPT, *people, *self.keep))

    def shaping(self) -> list[object]:
        """What a checkpoint depends on. It is nothing by default."""
        return [sorted(self.keep), self.keep_words] if self.in_index else []
