"""What every rule is, and the list that it works on."""

from typing import ClassVar, NamedTuple

import numpy as np
from msgspec import Struct

from nextpick.core.errors import InvalidInput
from nextpick.core.times import parse_time
from nextpick.expressions.schema import Schema
from nextpick.ranking.context import Context
from nextpick.state.arrays import NO_ITEMS, Doubles, Ints, Longs, Mask


class Ranked(NamedTuple):
    """Items in the order that they would be shown. `rows` are their places among the candidates."""

    items: Ints
    scores: Doubles
    rows: Longs

    def take(self, places: Longs | Mask | slice) -> "Ranked":
        return Ranked(self.items[places], self.scores[places], self.rows[places])

    def scaled(self, factors: Doubles) -> "Ranked":
        """A factor above 1 raises a score and one below lowers it, even where the score is negative."""
        scores = np.where(self.scores < 0, self.scores / np.maximum(factors, 1e-9), self.scores * factors)
        # A null score is a 0 at the end of the list, and must not overtake the negative ones.
        nulls = (scores == 0) & (np.minimum.accumulate(self.scores) < 0)
        return self._replace(scores=scores).take(np.argsort(np.where(nulls, np.inf, -scores), kind="stable"))

    def moved(self, place: int, to: int) -> "Ranked":
        return self.take(np.insert(np.delete(np.arange(len(self.items)), place), to, place))


class Rule(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, omit_defaults=True, tag_field="rule"):
    """A rule holds from `start` until `end`. Rules run by `STAGE`, and within a stage in the order written."""

    STAGE: ClassVar[int] = 0

    start: str | None = None
    end: str | None = None

    def __post_init__(self) -> None:
        try:
            start, end = self.span()
        except InvalidInput as error:
            raise ValueError(str(error)) from None
        if start >= end:
            raise ValueError('"end" must be after "start"')

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    def holds_at(self, now: float) -> bool:
        start, end = self.span()
        return start <= now < end

    def check(self, schema: Schema) -> None:
        """Refuse a field or an expression that does not fit the project's data."""

    def wanted(self, context: Context, gate: Mask, short: bool) -> Ints:
        """Items that must be among the candidates. `short` says that a first try did not fill the list."""
        return NO_ITEMS

    def reason(self, context: Context, item: int) -> str | None:
        """What to tell the user about an item that this rule moved up, in place of its source's reason."""
        return None

    def __call__(self, ranked: Ranked, context: Context) -> Ranked:
        return ranked

    def span(self) -> tuple[float, float]:
        return parse_time(self.start) if self.start else -np.inf, parse_time(self.end) if self.end else np.inf
