"""A scenario's sources at work on one request: they nominate candidates, and each scores all of them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nextpick.models.model import Abilities
from nextpick.ranking.context import Context
from nextpick.ranking.features import FEATURES
from nextpick.ranking.scenario import Scenario
from nextpick.ranking.sources.roster import LEARNED, SOURCES
from nextpick.ranking.sources.source import Candidates, Opinion, Source
from nextpick.state.arrays import NO_ITEMS, Doubles, Floats, Ints, Longs, Mask, kernel

# Quotas suit a list of this length, and grow with a longer one.
_USUAL_COUNT = 30
# Where a scenario names its own sources, each offers at least this many, to leave rules and scores some choice.
_OWN_QUOTA = 60
_FALLBACK_STEP = 1e-4
_LONG_HISTORY = 60


@dataclass(frozen=True, eq=False, slots=True)
class Seat:
    """A source's rows in the features, and its share of the blend. A seat with no quota only scores."""

    source: Source
    rows: slice
    weight: float
    quota: int


@dataclass(frozen=True)
class Seating:
    """The seats whose sources can work with one model. A user with a long history gets those `for_regulars`."""

    seats: list[Seat]
    for_regulars: list[Seat]
    reserves: list[Seat]
    rows: int


def seating(scenario: Scenario, model: Abilities) -> Seating:
    if scenario.sources is None:
        weights, quotas = LEARNED, {source: source.quota for source in LEARNED}
    else:
        named = scenario.sources if isinstance(scenario.sources, dict) else dict.fromkeys(scenario.sources, 1.0)
        weights = {SOURCES[name]: weight for name, weight in named.items()}
        quotas = dict.fromkeys(weights, _OWN_QUOTA)
    seats, row = [], 0

    def seat(source: Source, weight: float, quota: int) -> Seat:
        nonlocal row
        return Seat(source, slice(row, row := row + len(source.signals)), weight, quota)

    total = sum(weights.values())
    if scenario.learned:
        seats = [seat(source, weights.get(source, 0) / total, quotas.get(source, 0)) for source in LEARNED]
        row = len(FEATURES)
    others = [source for source in weights if not scenario.learned or source not in LEARNED]
    seats += [seat(source, weights[source] / total, quotas[source]) for source in others]
    fallback = enumerate(scenario.fallback, 1)
    reserves = [seat(SOURCES[name], _FALLBACK_STEP**tier, _OWN_QUOTA) for tier, name in fallback]
    seats, reserves = (
        [seat for seat in group if seat.source.name in model.parts or not seat.source.needs_model]
        for group in (seats, reserves)
    )
    resting = model.resting if scenario.sources is None else ()
    return Seating(seats, [seat for seat in seats if seat.source.name not in resting], reserves, row)


def has_long_history(context: Context) -> bool:
    return len(context.likes.items) >= _LONG_HISTORY


class Panel:
    def __init__(self, context: Context, seating: Seating) -> None:
        self._context, self._seating = context, seating
        regular = len(seating.for_regulars) < len(seating.seats) and has_long_history(context)
        self.members = self._consult(seating.for_regulars if regular else seating.seats)
        self.regulars = len(self.members)
        self.nominations: dict[str, Ints] = {}

    def call_reserves(self) -> None:
        self.members += self._consult(self._seating.reserves)

    def nominate(self, gate: Mask, breadth: float) -> Ints:
        """May hold repeats, and items that are not eligible."""
        variants, count = self._context.state.catalog.variants, self._context.count + 1
        widened, growth = variants.with_leaders(gate), max(1, count / _USUAL_COUNT)
        for seat, opinion in self.members:
            if seat.quota:
                quota = seat.quota * growth if seat.quota != _OWN_QUOTA else count + _OWN_QUOTA
                self.nominations[seat.source.name] = opinion.nominees(widened, int(quota * breadth))
        items = np.concatenate((NO_ITEMS, *self.nominations.values()))
        if widened is gate:
            return items
        # Which size of a shirt is shown matters. Which of a story's many reposts does not.
        return (
            variants.one_open(items, gate) if self._context.state.settings.preset == "news" else variants.around(items)
        )

    def signals(self, candidates: Candidates) -> Floats:
        """A row for each signal and a column for each candidate."""
        features = np.zeros((self._seating.rows, len(candidates.items)), np.float32)
        for seat, opinion in self.members:
            opinion.write(candidates, features[seat.rows])
        return features

    def blend(self, features: Floats) -> tuple[Floats, Doubles]:
        """Each member's support (its own score, as a share of its best, times its weight), and their sum."""
        return _blend(features, *_shares(self.seats))

    @property
    def seats(self) -> tuple[Seat, ...]:
        return tuple([seat for seat, _ in self.members])

    def _consult(self, seats: list[Seat]) -> list[tuple[Seat, Opinion]]:
        context = self._context
        return [(seat, opinion) for seat in seats if (opinion := seat.source.consult(context)) is not None]


@lru_cache(1024)
def _shares(seats: tuple[Seat, ...]) -> tuple[Longs, Doubles]:
    return np.array([seat.rows.start for seat in seats], np.int64), np.array([seat.weight for seat in seats], float)


@kernel
def _blend(features: Floats, rows: Longs, weights: Doubles) -> tuple[Floats, Doubles]:
    support, sums = np.empty((len(rows), features.shape[1]), np.float32), np.zeros(features.shape[1])
    for member, row in enumerate(rows):
        top = 1e-30
        for column in range(len(sums)):
            top = max(top, features[row, column])
        share = weights[member] / top
        for column in range(len(sums)):
            support[member, column] = max(0.0, features[row, column]) * share
            sums[column] = min(1.0, sums[column] + support[member, column])
    return support, sums
