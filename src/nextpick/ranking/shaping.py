"""The filters and the score of a scenario and a request together, compiled."""

from functools import lru_cache
from typing import Any, NamedTuple

from nextpick.core.errors import InvalidInput, did_you_mean
from nextpick.core.fields import fit
from nextpick.core.requests import Request
from nextpick.expressions.language import (
    Filter,
    FunctionScore,
    Schema,
    Score,
    compile_filter,
    compile_function_score,
    compile_score,
)
from nextpick.expressions.tree import Call, Field, operands
from nextpick.ranking.scenario import Scenario, StoredScenario


class Shaping(NamedTuple):
    """A filter that reads `model` has to wait for the ranker, and so is `late`."""

    filters: list[Filter]
    late_filters: list[Filter]
    score: Score | FunctionScore | None


def shaping(scenario: Scenario, request: Request, schema: Schema) -> Shaping:
    """A request's filter narrows the scenario's. Its score replaces the scenario's."""
    if request.filter or request.score or request.function_score or request.params:
        return _shaping(scenario, request, schema)
    return _plain_shaping(scenario, schema)


@lru_cache(256)
def _plain_shaping(scenario: Scenario, schema: Schema) -> Shaping:
    return _shaping(scenario, Request(), schema)


def _shaping(scenario: Scenario, request: Request, schema: Schema) -> Shaping:
    if request.score and request.function_score:
        raise InvalidInput('Send "score" or "function_score", not both.')
    filters = [compile_filter(text, schema) for text in (scenario.filter, request.filter) if text and text.strip()]
    filters = [condition for condition in filters if not _is_waived(condition, request.params)]
    scoring = request if request.score or request.function_score else scenario
    score: Score | FunctionScore | None = None
    if scoring.function_score:
        compiled = compile_function_score(scoring.function_score, schema, has_model=not scenario.scan)
        filters.append(compiled.query)
        score = None if isinstance(scoring, StoredScenario) else compiled
    elif scoring.score:
        score = compile_score(scoring.score, schema)
    early, late = ([found for found in filters if found.uses_model == waits] for waits in (False, True))
    return Shaping(early, late, score)


def _is_waived(condition: Filter, params: dict[str, Any]) -> bool:
    """Whether it reads `params.x IS NULL OR ...`, and the request has no such parameter. Every item then passes."""
    match operands(condition.tree, "or")[0]:
        case Call(name="is_null", arguments=(Field(owner="params", name=name),)):
            return params.get(name) is None
    return False


def checked_params(scenario: Scenario, given: dict[str, Any]) -> dict[str, Any]:
    params = {}
    for name, value in given.items():
        if name not in scenario.params:
            cure = did_you_mean(name, scenario.params) or f" It takes: {', '.join(scenario.params) or 'none'}."
            raise InvalidInput(f'This scenario has no parameter "{name[:60]}".{cure}')
        try:
            params[name] = None if value is None else fit(value, scenario.params[name])
        except InvalidInput as error:
            raise InvalidInput(f'The parameter "{name}" does not fit: {error}.') from None
    return params
