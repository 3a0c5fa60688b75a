"""A request that leaves items out by their numbers."""

from msgspec import field

from nextpick.core.requests import Request
from nextpick.state.arrays import NO_ITEMS, Ints


class BarringRequest(Request, frozen=True, kw_only=True):
    """Only the server makes one. Turning a long history into ids and back would take as long as ranking does."""

    barred: Ints = field(default_factory=lambda: NO_ITEMS)
