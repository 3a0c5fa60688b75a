"""All that one request knows before it looks for candidates."""

from typing import Any

import numpy as np
from msgspec import Struct
from xxhash import xxh32_intdigest

from nextpick.expressions.evaluation import Scope
from nextpick.expressions.schema import Schema
from nextpick.models.model import Model
from nextpick.models.repurchase import Outlooks, outlooks
from nextpick.ranking.blurring import blurred
from nextpick.ranking.gates import Gates
from nextpick.ranking.lazy import lazy
from nextpick.ranking.matching import Matching
from nextpick.ranking.seeds import Seeds, seeds_of
from nextpick.ranking.stated import STATED_WEIGHT, Stated, stated
from nextpick.ranking.table import ItemTable
from nextpick.state.arrays import Doubles, Floats, Ints
from nextpick.state.interest import EVENT, RECEIVED, VIEW
from nextpick.state.people import standing_likes
from nextpick.state.profile import Profile, read_only
from nextpick.state.served import Served
from nextpick.state.state import State
from nextpick.state.taste import NO_TASTE, Taste, taste_of


class Context(Struct, dict=True):
    """`now` is the request's clock, and `moment` the time that recency is measured from.

    `items` were named in the request, and `earlier` were on its earlier pages. Where the caller has `given`
    candidates, no source nominates others. `slots` is scratch space.
    """

    state: State
    model: Model
    weights: Floats
    schema: Schema
    slots: Ints
    gates: Gates
    user: str | None
    profile: Profile
    served: Served
    personal: bool
    matching: Matching
    items: Ints
    excluded: Ints
    earlier: Ints
    given: Ints | None
    params: dict[str, Any]
    count: int
    now: float
    moment: float
    # Whether people's places and birthdays are read roughly, as they are for a public key.
    blurs: bool = False

    @property
    def disabled(self) -> bool:
        return (self.profile.fields or {}).get("disabled") is True

    @property
    def seed(self) -> int:
        """For random choices, below 2 ** 32. The same on every worker, and until the user acts or an item arrives."""
        events = self.profile.events
        last = int(1000 * events.item(-1)[0]) if len(events) else 0
        return xxh32_intdigest(f"{self.user}/{last}/{self.state.catalog.arrival_count.item()}".encode())

    @lazy
    def outlooks(self) -> Outlooks:
        return outlooks(self.model.parts.get("repurchase"), self.state.categories)

    @lazy
    def taste(self) -> Taste:
        """The request's items count as just viewed. Where the scenario is not personal, only they count."""
        events = self.profile.events if self.personal else self.profile.events[:0]
        if len(self.items):
            viewed = np.array([(self.moment, 0, item, np.nan, VIEW) for item in self.items.tolist()], EVENT)
            events = read_only(np.concatenate((events, viewed)))
        if not len(events):
            return NO_TASTE
        variants, top = self.state.catalog.variants, self.state.top_rating
        # A profile that another worker stored may name items that this catalog has yet to number.
        leaders = variants.leaders[: len(self.state.catalog)]
        return taste_of(events, leaders, self.weights, top, self.moment, self.slots, bool(variants))

    @lazy
    def likes(self) -> Seeds:
        return seeds_of(self.taste, 1)

    @lazy
    def dislikes(self) -> Seeds:
        return seeds_of(self.taste, -1)

    @property
    def dislike_weights(self) -> Floats:
        """For each time scale, how far dislikes turn the user's vector away (Rocchio's method), from 0 to 1."""
        return self.dislikes.totals / (self.dislikes.totals + self.likes.totals)

    @lazy
    def stated(self) -> Stated | None:
        return stated(self.profile.fields) if self.personal and self.profile.fields else None

    @property
    def stated_weights(self) -> Floats:
        """For each time scale, what the user's own words weigh beside a history that weighs 1."""
        return np.asarray(STATED_WEIGHT / np.maximum(self.likes.totals, 0.1), np.float32)

    @lazy
    def admirers(self) -> Ints:
        items = np.fromiter(standing_likes(self.profile.events, RECEIVED), np.int32)
        return items[items < len(self.state.catalog)]

    @lazy
    def _user_fields(self) -> dict[str, Any]:
        return (self.profile.fields or {}) | {"id": self.user}

    def scope(self, items: Ints, model: Doubles | None = None) -> Scope:
        scope = Scope(ItemTable(self.state, items), self._user_fields, self.params, self.now, model)
        return blurred(scope) if self.blurs else scope
