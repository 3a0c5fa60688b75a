"""What every source is, and the opinion that most of them give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from msgspec import Struct

from nextpick.models.graphs import LINK_BUDGET, Evidence, best, look_up, spread
from nextpick.ranking.context import Context
from nextpick.ranking.lazy import lazy
from nextpick.ranking.seeds import SCALES
from nextpick.ranking.wording import because_of
from nextpick.state.arrays import Doubles, Floats, Ints, Mask, place_of


class Candidates(Struct, dict=True):
    """`keys` are the items that stand for them in the models: each one itself, or its group's leader."""

    context: Context
    items: Ints
    keys: Ints

    @lazy
    def born(self) -> Doubles:
        return self.context.state.catalog.born(self.items, self.context.now)


class Opinion(Protocol):
    """What one source makes of one request."""

    def nominees(self, gate: Mask, count: int) -> Ints:
        """Its best `count` open items, and perhaps as many again by each of its other signals."""

    def write(self, candidates: Candidates, out: Floats) -> None:
        """Fill a row of zeros for each signal. The first is the source's own score, where 0 is no support."""

    def reason(self, item: int) -> str: ...

    def seed_of(self, item: int) -> int | None:
        """The item of the user's history that did most for this one."""


@dataclass(frozen=True)
class Source:
    """`consult` gives None when the source has nothing to go on. `quota` is its `count` for a short list.

    One that `needs_model` is not consulted while the model has no part of its name.
    """

    name: str
    signals: tuple[str, ...]
    consult: Callable[[Context], Opinion | None]
    quota: int = 20
    personal: bool = True
    needs_model: bool = False


class Linked(Struct, frozen=True):
    """Items that links lead to. `wording` may hold {because}, such as "you bought Gala apples", and {title}."""

    context: Context
    evidence: Evidence
    wording: str

    def nominees(self, gate: Mask, count: int) -> Ints:
        return best(self.evidence.items, self.evidence.scores, gate, count)

    def write(self, candidates: Candidates, out: Floats) -> None:
        look_up(self.evidence.items, self.evidence.scores, candidates.keys, self.context.slots, out)

    def reason(self, item: int) -> str:
        seed = self.seed_of(item)
        return self.wording if seed is None else because_of(self.context, seed, self.wording)

    def seed_of(self, item: int) -> int | None:
        if "{" not in self.wording:
            return None
        row = place_of(self.evidence.items, self.context.state.catalog.leaders.item(item))
        return self.evidence.because.item(row) if row >= 0 else None


def along_links(part: str, wording: str = "Because {because}", quota: int = 20) -> Source:
    """The source for a part of the model that is a graph from items to items."""

    def consult(context: Context) -> Opinion | None:
        if not len((seeds := context.likes).items):
            return None
        evidence = spread(context.model.graphs[part], seeds.items, seeds.weights, context.slots, LINK_BUDGET)
        return Linked(context, evidence, wording)

    return Source(part, SCALES, consult, quota, needs_model=True)


def open_items(gate: Mask) -> Ints:
    return np.flatnonzero(gate).astype(np.int32)
