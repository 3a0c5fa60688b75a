"""A request for recommendations, and its answer."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from nextpick.core import limits
from nextpick.core.intake import Id, id_text
from nextpick.core.records import Fields


class Request(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Every field is optional."""

    user: Id | None = None
    scenario: str | None = None
    items: Annotated[tuple[Id, ...], Meta(max_length=limits.CONTEXT_ITEMS, description="An item, or a cart")] = ()
    exclude: Annotated[tuple[Id, ...], Meta(max_length=limits.EXCLUDED_ITEMS, description="Items to leave out")] = ()
    count: Annotated[int, Meta(ge=1, le=limits.COUNT)] = 10
    cursor: Annotated[str | None, Meta(description="From the previous answer, to get its next page")] = None
    filter: str | None = None
    score: str | None = None
    function_score: dict[str, Any] | None = None
    params: dict[str, Any] = field(default_factory=dict)
    fields: Annotated[tuple[str, ...], Meta(max_length=limits.FIELDS)] = ()
    explain: bool = False
    now: Annotated[str | float | None, Meta(description="The request's clock, for replay")] = None

    def __post_init__(self) -> None:
        if isinstance(self.user, int):
            id_text(self.user)


class Recommendation(Struct, omit_defaults=True):
    id: str
    score: float
    reason: str
    fields: Fields | None = None
    predicted_rating: float | None = None
    explanation: dict[str, Any] | None = None


class Answer(Struct):
    """`fallback` is true when the scenario could not fill the list in its usual way, and `note` then says why."""

    id: str
    items: list[Recommendation]
    cursor: str | None
    fallback: bool
    note: str | None = None
    experiment: Annotated[str | UnsetType, Meta(description="Only where the user is in an A/B test")] = UNSET
    variant: str | UnsetType = UNSET


class Verdict(Struct):
    """Why an item is, or is not, in a list. `stage` is where it left, or "served"."""

    item: str
    stage: Literal["catalog", "eligibility", "sources", "score", "rules", "ranking", "served"]
    why: str
    position: int | None = None
    explanation: dict[str, Any] | None = None
