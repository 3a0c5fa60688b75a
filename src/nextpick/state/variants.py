"""Items that are one thing to a user: the sizes of a shirt, or the reposts of a story."""

from typing import ClassVar

import numpy as np

from nextpick.state.arrays import ArrayState, Doubles, Ints, Longs, Mask, grown, kernel


class Variants(ArrayState):
    """Each group is a ring through `following`. Its lowest-numbered member leads it, and stands for it in models."""

    PER_ITEM: ClassVar = {"leaders": -1, "following": -1}

    def __init__(self) -> None:
        self.leaders: Ints = np.zeros(0, np.int32)
        self.following: Ints = np.zeros(0, np.int32)
        self.group_leaders: Ints = np.zeros(0, np.int32)
        self.led: Longs = np.zeros(1, np.int64)

    def __bool__(self) -> bool:
        """Whether any group has two members."""
        return bool(self.led.item())

    def reserve(self, items: int) -> None:
        before = len(self.leaders)
        super().reserve(items)
        self.leaders[before:] = self.following[before:] = np.arange(before, len(self.leaders))

    def move(self, item: int, old_group: int, new_group: int) -> None:
        """A group is the code of its name, or -1 for none."""
        if old_group >= 0:
            self._leave(item, old_group)
        if new_group >= 0:
            self._join(item, new_group)

    def around(self, items: Ints) -> Ints:
        """The items, followed by every member of their groups."""
        return np.concatenate((items, _members(self.following, self.leaders, items))) if self else items

    def with_leaders(self, gate: Mask) -> Mask:
        """A gate that is also open for each leader of an open item."""
        return _with_leaders(gate, self.group_leaders, self.following) if self else gate

    def one_open(self, items: Ints, gate: Mask) -> Ints:
        """Each item or, if it is closed, an open member of its group where there is one."""
        return _one_open(self.following, items, gate) if self else items

    def summed(self, log_counts: Doubles, items: Ints, slots: Ints) -> Doubles:
        """For each item, a row of counts in log space, summed over its group."""
        return _summed(self.following, self.leaders, log_counts, items, slots) if self else _rows(log_counts, items)

    def _leave(self, item: int, group: int) -> None:
        others = _members(self.following, self.leaders, np.array([item], np.int32))
        others = others[others != item]
        self.leaders[item] = self.following[item] = item
        self.group_leaders[group] = others.min() if len(others) else -1
        self.leaders[others], self.following[others] = self.group_leaders[group], np.roll(others, -1)
        self.led[0] -= len(others) > 0

    def _join(self, item: int, group: int) -> None:
        self.group_leaders = grown(self.group_leaders, group + 1, -1)
        leader = int(self.group_leaders[group])
        if leader < 0:
            self.group_leaders[group] = item
            return
        self.following[item], self.following[leader] = self.following[leader], item
        self.leaders[item] = leader
        self.led[0] += 1
        if item < leader:
            self.leaders[_members(self.following, self.leaders, np.array([item], np.int32))] = item
            self.group_leaders[group] = item


@kernel
def _members(following: Ints, leaders: Ints, items: Ints) -> Ints:
    # Sorted, so that each group is walked once however many of the items it holds.
    groups, found, previous = np.empty(len(items), np.int32), [np.int32(0)][:0], -1
    for row in range(len(items)):
        groups[row] = leaders[items[row]] if following[items[row]] != items[row] else -1
    for leader in np.sort(groups[groups >= 0]):
        member = leader
        while leader != previous:
            found.append(member)
            member = following[member]
            if member == leader:
                previous = leader
    return np.array(found, np.int32)


@kernel
def _with_leaders(gate: Mask, group_leaders: Ints, following: Ints) -> Mask:
    widened = gate.copy()
    for leader in group_leaders:
        if leader >= 0 and not gate[leader]:
            member = following[leader]
            while member != leader and not gate[member]:
                member = following[member]
            widened[leader] = member != leader
    return widened


@kernel
def _one_open(following: Ints, items: Ints, gate: Mask) -> Ints:
    found = items.copy()
    for row in range(len(items)):
        while not gate[found[row]] and following[found[row]] != items[row]:
            found[row] = following[found[row]]
    return found


@kernel
def _rows(log_counts: Doubles, items: Ints) -> Doubles:
    found = np.empty((len(items), log_counts.shape[1]))
    for row, item in enumerate(items):
        for scale in range(found.shape[1]):
            found[row, scale] = log_counts[item, scale]
    return found


@kernel
def _summed(following: Ints, leaders: Ints, log_counts: Doubles, items: Ints, rows: Ints) -> Doubles:
    sums = np.empty((len(items), log_counts.shape[1]))
    for row in range(len(items)):
        leader = leaders[items[row]]
        member = following[leader]
        summed_before = member != leader and rows[leader] >= 0
        for scale in range(sums.shape[1]):
            sums[row, scale] = sums[rows[leader], scale] if summed_before else log_counts[leader, scale]
        if member != leader and not summed_before:
            rows[leader] = row
            while member != leader:
                for scale in range(sums.shape[1] if log_counts[member, -1] > -np.inf else 0):
                    sums[row, scale] = np.logaddexp2(sums[row, scale], log_counts[member, scale])
                member = following[member]
    for item in items:
        rows[leaders[item]] = -1
    return sums
