"""The [retention] table of nextpick.toml."""

from typing import Annotated

from msgspec import Meta

from nextpick.core.section import Section
from nextpick.core.times import DAY, DURATION, parse_duration


class RetentionSettings(Section, frozen=True):
    """What is unset is kept for good. Blocks, and events of the types in `keep`, never expire."""

    events: Annotated[str, Meta(pattern=DURATION)] | None = None
    keep: tuple[str, ...] = ("purchase", "refund", "rate", "like", "dislike", "favorite", "unfavorite")
    served: Annotated[str, Meta(pattern=DURATION)] | None = None
    lists: Annotated[str, Meta(pattern=DURATION)] | None = None

    def __post_init__(self) -> None:
        for period in filter(None, (self.events, self.served, self.lists)):
            # Whoever writes "6m" means months, and would lose everything.
            if period.endswith(("m", "s")) or parse_duration(period) < DAY:
                raise ValueError('a period is in days, weeks or years, and at least "1d". Write six months as "180d"')

    @property
    def is_set(self) -> bool:
        return bool(self.events or self.served or self.lists)
