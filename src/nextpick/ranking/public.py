"""What a public key may do with a scenario."""

from functools import lru_cache

from nextpick.core.errors import InvalidInput, NotFound
from nextpick.core.requests import Request
from nextpick.core.settings import Settings
from nextpick.expressions.language import compile_filter, compile_score
from nextpick.expressions.schema import Schema
from nextpick.expressions.tree import Field, operands, walk
from nextpick.ranking.barring import BarringRequest
from nextpick.ranking.rules.promote import Promote
from nextpick.ranking.scenario import Scenario


class PublicRequest(BarringRequest, frozen=True):
    """A request that came with a public key. Only the server makes one; no body can."""


def public_fields(settings: Settings) -> tuple[str, ...]:
    """Under the people preset, not even the settings can make a birthday or a location public."""
    hidden = ("birthday", "location") if settings.preset == "people" else ()
    return tuple(name for name in settings.fields.public if name not in hidden)


def check_public_use(request: Request, scenario: Scenario, schema: Schema, settings: Settings) -> None:
    if not scenario.public:
        raise NotFound(f'There is no scenario "{request.scenario or ""}" for a public key. Use a server key.')
    if request.params and (probing := probing_params(scenario, schema, public_fields(settings))):
        for name in request.params.keys() & probing.keys():
            raise InvalidInput(
                f'A public key cannot send the parameter "{name}": trying values would reveal a private field. '
                "Send it with a server key, or list that field in fields.public."
            )


@lru_cache(256)
def probing_params(scenario: Scenario, schema: Schema, public: tuple[str, ...]) -> dict[str, str]:
    """Each parameter that shares a condition or a score with a private field, and that field."""
    filters = [scenario.filter, *(rule.filter for rule in scenario.rules if isinstance(rule, Promote))]
    trees = [compile_filter(text, schema).tree for text in filters if text and text.strip()]
    parts = [part for tree in trees for part in operands(tree, "and")]
    if scenario.score:
        parts.append(compile_score(scenario.score, schema).tree)
    probing: dict[str, str] = {}
    for part in parts:
        fields = [node for node in walk(part) if isinstance(node, Field)]
        if private := next((field for field in fields if _is_private(field, public)), None):
            name = private.name if private.owner == "item" else f"user.{private.name}"
            probing |= {field.name: name for field in fields if field.owner == "params"}
    return probing


def _is_private(field: Field, public: tuple[str, ...]) -> bool:
    if field.owner == "params" or field.name == "id":
        return False
    return field.owner == "user" or field.name not in (*public, "available")
