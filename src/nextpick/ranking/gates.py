"""A gate has a place for each item, which is open while the item may be shown."""

from nextpick.state.arrays import Ints, Mask, kernel
from nextpick.state.state import State


class Gates:
    """Keeps one request's gate for the next. Making it reads the whole catalog, and empties the processor's cache."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._spare: tuple[int, Mask] | None = None

    def take(self) -> Mask:
        """Open for each item on offer."""
        state, spare, self._spare = self._state, self._spare, None
        if spare and spare[0] == state.position:
            return spare[1]
        return state.catalog.offered[: len(state.catalog)].copy()

    def give_back(self, gate: Mask, closed: list[Ints]) -> None:
        """Only those places were changed, and no record was applied since it was taken."""
        for items in closed:
            if len(items):
                _restore(gate, self._state.catalog.offered, items)
        self._spare = self._state.position, gate


@kernel
def _restore(gate: Mask, offered: Mask, items: Ints) -> None:
    for item in items:
        gate[item] = offered[item]
