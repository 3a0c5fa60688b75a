"""The form of a project's status, which needs no numeric stack."""

from msgspec import Struct

from nextpick.core.fields import FieldType
from nextpick.models.registry import ModelInfo


class Problem(Struct, frozen=True):
    problem: str
    cure: str


class Status(Struct, frozen=True):
    """`event_types` counts anonymously, so it may include the events of erased users."""

    events: int
    items: int
    users: int
    event_types: dict[str, int]
    item_fields: dict[str, FieldType]
    user_fields: dict[str, FieldType]
    model: ModelInfo | None
    problems: list[Problem]


NO_EVENTS = Problem("There are no events.", "Run: nextpick import events FILE, or send them to POST /v1/events")
