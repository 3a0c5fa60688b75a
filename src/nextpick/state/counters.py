"""How much attention each item has had, at several time scales."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from nextpick.core.times import DAY, HOUR, MINUTE
from nextpick.state.arrays import ArrayState, Doubles, Floats, Ints, Longs, kernel
from nextpick.state.interest import IMPRESSION, PURCHASE, EventRows, is_refund
from nextpick.state.prefetch import prefetch
from nextpick.storage.array_folders import Arrays

HALF_LIVES = {
    "3m": 3 * MINUTE,
    "20m": 20 * MINUTE,
    "2h": 2 * HOUR,
    "1d": DAY,
    "7d": 7 * DAY,
    "90d": 90 * DAY,
    "ever": math.inf,
}
RATES = np.array([1 / half_life for half_life in HALF_LIVES.values()])
EVER = len(HALF_LIVES) - 1
BOARD_SIZE = 128
_ROUNDING = 1e-5
# A count this many halvings below another adds nothing to it in double precision.
_NEGLIGIBLE = 54
_AHEAD = 4
_BUT_SIGN = (1 << 63) - 1

LIKED, DISLIKED, SHOWN, BOUGHT, RATINGS, RATING_SUM = range(6)


class Withdrawn(NamedTuple):
    """For each event, the interest and the time of an earlier one that it replaces, as a new rating does."""

    shown: Floats
    times: Doubles

    @classmethod
    def none(cls, events: int) -> "Withdrawn":
        return cls(np.zeros(events, np.float32), np.zeros(events))


class Counters(ArrayState):
    """A decayed count is kept as log2 of the sum of `weight * 2 ** (time / half life)`.

    That never needs rescaling, takes late events as they come, and falls only when a rating is replaced,
    so a board of the leading items can be kept as events arrive.
    The count at a moment is `2 ** (log count - moment * rate)`.
    """

    PER_ITEM: ClassVar = {"log_counts": -np.inf, "board_places": -1, "tallies": 0, "last_times": -np.inf}

    def __init__(self) -> None:
        self.log_counts: Doubles = np.zeros((0, len(RATES)))
        self.board_places: np.typing.NDArray[np.int16] = np.zeros((0, len(RATES)), np.int16)
        self.tallies: Doubles = np.zeros((0, 6))
        self.last_times: Doubles = np.zeros(0)
        self.boards: Ints = np.full((len(RATES), BOARD_SIZE), -1, np.int32)
        self.board_counts: Doubles = np.full((len(RATES), BOARD_SIZE), -np.inf)
        # The places of each board, leader first.
        self.board_order: Ints = np.tile(np.arange(BOARD_SIZE, dtype=np.int32), (len(RATES), 1))
        self.rating_totals: Doubles = np.zeros(2)

    def load(self, arrays: Arrays) -> None:
        super().load(arrays)
        _order(self.board_counts, self.board_order)

    def add(self, events: EventRows, shown: Floats, withdrawn: Withdrawn) -> None:
        _tally(events, shown, withdrawn.shown, self.tallies, self.last_times)
        _count(events, shown, *withdrawn, self.log_counts, self.board_places, self.boards, self.board_counts)
        _order(self.board_counts, self.board_order)

    def add_ratings(self, items: Ints, counts: Doubles, sums: Doubles) -> None:
        np.add.at(self.tallies[:, RATINGS], items, counts)
        np.add.at(self.tallies[:, RATING_SUM], items, sums)
        self.rating_totals += counts.sum(), sums.sum()

    @property
    def mean_rating(self) -> float:
        return float(self.rating_totals[1] / max(self.rating_totals[0], 1))


@kernel
def withdraw_refunds(events: EventRows, shown: Floats, weights: Floats, withdrawn: Floats) -> None:
    """The time of the purchase is not at hand, so a refund lowers only the count that never decays."""
    for row in range(len(events)):
        if is_refund(events[row]["type"], shown[row]):
            withdrawn[row] = weights[PURCHASE]


@kernel
def _tally(events: EventRows, shown: Floats, withdrawn: Floats, tallies: Doubles, last_times: Doubles) -> None:
    for row in range(len(events)):
        item, kind = events[row]["item"], events[row]["type"]
        if shown[row] > 0:
            tallies[item, LIKED] += 1
            tallies[item, BOUGHT] += kind == PURCHASE
            last_times[item] = max(last_times[item], events[row]["time"])
        elif shown[row] < 0:
            tallies[item, DISLIKED] += 1
        elif kind == IMPRESSION:
            tallies[item, SHOWN] += 1
        if withdrawn[row]:
            column = LIKED if withdrawn[row] > 0 else DISLIKED
            tallies[item, column] = max(0.0, tallies[item, column] - 1)


@kernel
def _count(
    events: EventRows,
    shown: Floats,
    withdrawn: Floats,
    withdrawn_times: Doubles,
    log_counts: Doubles,
    places: np.typing.NDArray[np.int16],
    boards: Ints,
    board_counts: Doubles,
) -> None:
    # No count on a board is below its floor, so most events need no look at the board.
    floors, board_bits = np.full(len(RATES), -np.inf), board_counts.view(np.int64)
    for row in range(len(events)):
        coming = events[min(row + _AHEAD, len(events) - 1)]["item"]
        prefetch(log_counts, coming)
        prefetch(places, coming)
        if shown[row] <= 0 and withdrawn[row] <= 0:
            continue
        item, log_shown = events[row]["item"], math.log2(shown[row])
        for scale in range(len(RATES)):
            count = log_counts[item, scale]
            if shown[row] > 0:
                added = log_shown + events[row]["time"] * RATES[scale]
                gap, count = abs(count - added), max(count, added)
                if gap < _NEGLIGIBLE:
                    count += math.log2(1 + 2.0**-gap)
            if withdrawn[row] > 0:
                left = 1 - 2.0 ** (math.log2(withdrawn[row]) + withdrawn_times[row] * RATES[scale] - count)
                count, floors[scale] = count + math.log2(left) if left > _ROUNDING else -np.inf, -np.inf
            log_counts[item, scale] = count
            if places[item, scale] < 0 and count > floors[scale]:
                lowest = _lowest(board_bits, scale)
                floors[scale] = board_counts[scale, lowest]
                if count > floors[scale]:
                    if boards[scale, lowest] >= 0:
                        places[boards[scale, lowest], scale] = -1
                    boards[scale, lowest], places[item, scale] = item, lowest
            if places[item, scale] >= 0:
                board_counts[scale, places[item, scale]] = count


@kernel
def _lowest(board_bits: Longs, scale: int) -> int:
    """The first place with the lowest count. Doubles are read as integers in the same order, whose loops vectorise."""
    least, first = _BUT_SIGN, BOARD_SIZE
    for place in range(BOARD_SIZE):
        bits = board_bits[scale, place]
        least = min(least, bits ^ (bits >> 63 & _BUT_SIGN))
    least ^= least >> 63 & _BUT_SIGN
    for place in range(BOARD_SIZE):
        first = min(first, place if board_bits[scale, place] == least else BOARD_SIZE)
    return first


@kernel
def _order(board_counts: Doubles, order: Ints) -> None:
    """By insertion, since a few events leave the order nearly right. Of equals, the earlier place comes first."""
    for scale in range(len(RATES)):
        for rank in range(1, BOARD_SIZE):
            place, to = order[scale, rank], rank
            count = board_counts[scale, place]
            while to and (count, -place) > (board_counts[scale, order[scale, to - 1]], -order[scale, to - 1]):
                order[scale, to], to = order[scale, to - 1], to - 1
            order[scale, to] = place
