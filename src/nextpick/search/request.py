"""A search, and what it finds."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from nextpick.core import limits
from nextpick.core.intake import Id
from nextpick.core.records import Fields
from nextpick.core.requests import Request

QUERY_LENGTH = 1000
# A stored scenario of this name shapes every search that names no other.
SEARCH_SCENARIO = "search"


class Search(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    q: Annotated[str, Meta(max_length=QUERY_LENGTH, description="Plain words. The last may be unfinished")]
    user: Annotated[Id | None, Meta(description="Who is looking")] = None
    personalize: Annotated[bool, Meta(description="Reorder the best matches for the user")] = True
    scenario: Annotated[str | None, Meta(description="A scenario whose filter and rules apply")] = None
    filter: Annotated[str | None, Meta(description="A SQL condition, such as price < 5")] = None
    params: Annotated[dict[str, Any], Meta(description="Values that the scenario declares")] = {}
    fields: Annotated[tuple[str, ...], Meta(max_length=limits.FIELDS, description="Item fields to return")] = ()
    count: Annotated[int, Meta(ge=1, le=limits.COUNT)] = 10
    cursor: Annotated[str | None, Meta(description="From the previous answer, to get its next page")] = None

    def request(self) -> Request:
        """The part that decides which matches are eligible."""
        return Request(
            user=self.user,
            scenario=self.scenario or SEARCH_SCENARIO,
            filter=self.filter,
            params=self.params,
            fields=self.fields,
            count=self.count,
            cursor=self.cursor,
        )


class Hit(Struct, omit_defaults=True):
    id: str
    score: float
    fields: Fields | None = None


class Found(Struct):
    """`note` says when nothing matched the words as typed, and the match was loosened.

    `fallback` is there only when not every item could be searched, and `note` then says why.
    """

    items: list[Hit]
    cursor: str | None = None
    note: str | None = None
    fallback: bool | UnsetType = UNSET
