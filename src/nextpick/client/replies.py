"""What calls return. Fields that a later server adds are ignored."""

from typing import Any

from msgspec import Struct

from nextpick.client.requests import Fields


class Hit(Struct):
    id: str
    score: float
    fields: Fields = {}


class Recommendation(Struct):
    id: str
    score: float
    reason: str = ""
    fields: Fields = {}
    predicted_rating: float | None = None
    explanation: dict[str, Any] | None = None


class Answer(Struct):
    """Send `id` as the `recommendation` of the events that it leads to. `note` says why it is a `fallback`."""

    id: str
    items: list[Recommendation]
    cursor: str | None
    fallback: bool
    note: str | None = None
    # Set for a user who is in an A/B test.
    experiment: str | None = None
    variant: str | None = None

    @property
    def ids(self) -> list[str]:
        return [item.id for item in self.items]


class Found(Struct):
    items: list[Hit]
    cursor: str | None = None
    note: str | None = None
    fallback: bool = False


class Match(Struct):
    id: str
    time: str
    fields: Fields = {}


class Matches(Struct):
    items: list[Match]
    cursor: str | None


class EventsAccepted(Struct):
    accepted: int
    duplicates: int


class ListsAccepted(Struct):
    accepted: int
    unknown_items: int
    unknown_users: int


class StoredList(Struct):
    user: str
    scenario: str
    items: list[str]
    origin: str
    time: str


class ScenarioEntry(Struct):
    name: str
    version: int
    description: str


class ScenarioVersion(Struct):
    version: int
    created: str | None
    change: str


class ScenarioSaved(Struct):
    name: str
    version: int
    warnings: list[str]


class Reader(Struct):
    id: str
    disabled: bool
    subscriptions: list[str]
    unknown_sources: list[str]
    texts: int
    linked_feed: str | None
    linked_feed_error: str | None


class HistoryEntry(Struct):
    id: str
    time: str
    title: str | None
    source: str | None
    url: str | None
    favorite: bool
    disliked: bool
    rating: float | None


class HistoryPage(Struct):
    items: list[HistoryEntry]
    cursor: str | None


class UserToken(Struct):
    token: str
    expires_in: int


class AccessToken(Struct):
    access_token: str
    expires_in: int
