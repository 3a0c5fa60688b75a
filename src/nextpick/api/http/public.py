"""What a public key, or an app's token without the scope `query`, may ask for and may see."""

import msgspec

from nextpick.control.refusals import Forbidden
from nextpick.core.errors import TooLarge
from nextpick.core.records import Fields
from nextpick.core.requests import Answer, Request
from nextpick.core.settings import Settings
from nextpick.ranking.public import PublicRequest, public_fields

# A list of what is allowed, so that a field added later is closed until someone opens it.
_PUBLIC = ("user", "scenario", "items", "exclude", "count", "cursor", "params", "fields")
_DEFAULTS = {name: value for name, value in msgspec.structs.asdict(Request()).items() if name not in _PUBLIC}
_TRUSTED = "a server key, or a token with the scope `query`"

MOST_EXCLUDED = 1000


def public_request(asked: Request, settings: Settings) -> PublicRequest:
    for name, default in _DEFAULTS.items():
        if getattr(asked, name) != default:
            raise Forbidden(f'Sending "{name}" takes {_TRUSTED}.')
    if len(asked.exclude) > MOST_EXCLUDED:
        raise TooLarge(f'More than {MOST_EXCLUDED:,} items in "exclude" take {_TRUSTED}.')
    if settings.preset == "people" and asked.user is None:
        raise Forbidden(f'Name the "user" who is looking, so that blocks can hold. Leaving it out takes {_TRUSTED}.')
    if settings.preset == "people" and asked.items:
        raise Forbidden(
            f'Under the preset people, sending "items" takes {_TRUSTED}: '
            "who is like a person reveals their private fields."
        )
    allowed = public_fields(settings)
    fields = tuple(name for name in asked.fields if name in allowed)
    return msgspec.structs.replace(PublicRequest(**msgspec.structs.asdict(asked)), fields=fields)


def public_answer(answer: Answer, settings: Settings) -> Answer:
    """A score may be computed from private fields, such as a margin or a distance, so it gives only the order."""
    items = [
        msgspec.structs.replace(item, score=rank_score(rank), fields=shown_fields(item.fields, settings))
        for rank, item in enumerate(answer.items, 1)
    ]
    return msgspec.structs.replace(answer, items=items)


def rank_score(rank: int) -> float:
    return 1 / rank


def shown_fields(fields: Fields | None, settings: Settings) -> Fields | None:
    """A person's points stay hidden whatever their fields are called."""
    if not fields or settings.preset != "people":
        return fields
    return {name: value for name, value in fields.items() if not isinstance(value, dict)}
