"""Items with the most attention lately, or ever."""

import numpy as np
from msgspec import Struct

from nextpick.core.settings import Preset
from nextpick.models.graphs import best
from nextpick.ranking.context import Context
from nextpick.ranking.sources.source import Candidates, Source, open_items
from nextpick.state.arrays import Doubles, Floats, Ints, Mask, kernel
from nextpick.state.counters import BOARD_SIZE, EVER, HALF_LIVES, RATES

TRENDING_HALF_LIFE: dict[Preset, str] = {"shop": "1d", "media": "7d", "news": "2h", "people": "1d"}
_SCALE_OF = {preset: list(HALF_LIVES).index(name) for preset, name in TRENDING_HALF_LIFE.items()}
# Counts are compared with the tenth highest, which one burst, or a gap in the data, does not move.
_REFERENCE = 10
_USUAL_QUOTA = 60


class _Attention(Struct, frozen=True):
    context: Context
    scale: int
    every_scale: bool

    def nominees(self, gate: Mask, count: int) -> Ints:
        counters = self.context.state.counters
        boards = counters.boards, counters.board_counts, counters.board_order
        found, own = _leading(*boards, gate, count, self.scale, self.every_scale)
        # A board may miss a group whose members are each small, which matters where attention alone decides.
        groups_matter = count > _USUAL_QUOTA and bool(self.context.state.catalog.variants)
        if (own < count or groups_matter) and counters.boards[self.scale].min() >= 0:
            items = open_items(gate & (counters.last_times[: len(gate)] > -np.inf))
            standing = self._standing(items, groups_matter)
            return np.concatenate((best(items, standing[:, None], gate, count), found[own:]))
        return found

    def write(self, candidates: Candidates, out: Floats) -> None:
        context, counters = self.context, self.context.state.counters
        counts = context.state.catalog.variants.summed(counters.log_counts, candidates.items, context.slots)
        _write(counts, self.scale, counters.board_counts, context.moment, out)

    def reason(self, item: int) -> str:
        return "Popular with everyone" if self.scale == EVER else "Trending now"

    def seed_of(self, item: int) -> None:
        return None

    def _standing(self, items: Ints, by_group: bool) -> Floats:
        state, found = self.context.state, np.empty(len(items), np.float32)
        own = state.counters.log_counts[:, self.scale : self.scale + 1]
        counts = state.catalog.variants.summed(own.copy(), items, self.context.slots) if by_group else own[items]
        _write_standing(counts, 0, state.counters.board_counts[self.scale], found)
        return found


@kernel
def _leading(
    boards: Ints, board_counts: Doubles, order: Ints, gate: Mask, count: int, own: int, every_scale: bool
) -> tuple[Ints, int]:
    """The open leaders of its own scale, then perhaps those of the others, and how many are its own."""
    found, filled, own_count = np.empty(boards.size, np.int32), 0, 0
    for turn in range(len(RATES) if every_scale else 1):
        scale, most = (own + turn) % len(RATES), filled + count
        for rank in range(BOARD_SIZE):
            place = order[scale, rank]
            if filled == most or board_counts[scale, place] == -np.inf:
                break
            found[filled] = boards[scale, place]
            filled += gate[boards[scale, place]]
        own_count = own_count if turn else filled
    return found[:filled], own_count


@kernel
def _write(log_counts: Doubles, scale: int, board_counts: Doubles, moment: float, out: Floats) -> None:
    _write_standing(log_counts, scale, board_counts[scale], out[0])
    if len(out) > 1:
        _write_counts(log_counts, moment, out[1:])


@kernel
def _write_standing(log_counts: Doubles, scale: int, board: Doubles, out: Floats) -> None:
    """1 for the leader. It falls with the log of the count, so that long-quiet items keep their order."""
    top = -1e300
    for count in board:
        top = max(top, count)
    for row in range(len(log_counts)):
        top = max(top, log_counts[row, scale])
    for row in range(len(log_counts)):
        out[row] = 1 / (1 + (top - log_counts[row, scale]))


@kernel
def _write_counts(log_counts: Doubles, moment: float, out: Floats) -> None:
    scales = len(RATES)
    highest = np.empty(_REFERENCE)
    for scale in range(scales):
        for place in range(_REFERENCE):
            highest[place] = -1e12
        for item in range(len(log_counts)):
            count = log_counts[item, scale]
            if count > highest[0]:
                for place in range(_REFERENCE - 1):
                    highest[place] = max(highest[place], min(count, highest[place + 1]))
                highest[_REFERENCE - 1] = max(highest[_REFERENCE - 1], count)
        for column in range(len(log_counts)):
            count = log_counts[column, scale]
            out[scale, column] = max(-30.0, min(30.0, count - highest[0]))
            out[scales + scale, column] = max(-12.0, count - moment * RATES[scale])
    for scale in range(scales - 1):
        for column in range(len(log_counts)):
            out[2 * scales + scale, column] = out[scales + scale, column] - out[scales + scale + 1, column]


def _trending(context: Context) -> _Attention:
    return _Attention(context, _SCALE_OF[context.state.settings.preset], True)


_SIGNALS = (
    "standing",
    *(f"lead over {scale}" for scale in HALF_LIVES),
    *(f"count over {scale}" for scale in HALF_LIVES),
    *(f"rise over {scale}" for scale in list(HALF_LIVES)[:-1]),
)
TRENDING = Source("trending", _SIGNALS, _trending, quota=20, personal=False)
POPULAR = Source("popular", ("standing",), lambda context: _Attention(context, EVER, False), personal=False)
