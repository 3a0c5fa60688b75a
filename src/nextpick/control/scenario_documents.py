"""A scenario as people write it, in JSON or TOML: read strictly, checked against the project, and written back."""

import math
import re
import tomllib
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, get_args

import msgspec

from nextpick.core.errors import InvalidInput, TooLarge, did_you_mean, refusals_about
from nextpick.engine.engine import Engine
from nextpick.expressions.language import compile_filter, compile_function_score, compile_score
from nextpick.ranking.matching import Matching
from nextpick.ranking.public import probing_params, public_fields
from nextpick.ranking.rules.exclude import Exclude
from nextpick.ranking.rules.pin import Pin
from nextpick.ranking.rules.promote import Promote
from nextpick.ranking.scenario import AnyRule, Scenario

DOCUMENT_BYTES = 4 * 2**20
# What reading a scenario adds to it. They are ignored, so that what was read can be saved as it is.
LABELS = ("name", "version")

_RULES = {kind.__struct_config__.tag: kind for kind in get_args(AnyRule)}
_FAULT = re.compile(r"(?P<cause>.*?)(?: - at `\$\.?(?P<place>.*)`)?", re.DOTALL)
_UNKNOWN_KEY = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_RULE_PLACE = re.compile(r"rules\[([0-9]+)\]")
_BLANK = msgspec.structs.asdict(Scenario())


def read_toml(text: str) -> dict[str, Any]:
    """Raises ValueError for `nan` and `inf` too, which JSON would store as null, and so as a key left out."""
    _require_finite(document := tomllib.loads(text), "")
    return document


def without_nulls(value: Any) -> Any:
    """For writing TOML, which has no null. A scenario takes a null for a key left out."""
    if isinstance(value, dict):
        return {key: without_nulls(member) for key, member in value.items() if member is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def read_scenario(document: Mapping[str, Any]) -> Scenario:
    """By way of JSON, as it is stored, so that TOML's dates become text and whatever is accepted can be read again."""
    try:
        encoded = msgspec.json.encode({key: value for key, value in document.items() if key not in LABELS})
        if len(encoded) > DOCUMENT_BYTES:
            raise TooLarge(f"The scenario is over the limit of {DOCUMENT_BYTES // 2**20} MiB. Shorten its lists.")
        return msgspec.json.decode(encoded, type=Scenario)
    except msgspec.ValidationError as error:
        raise InvalidInput(_reworded(str(error), document)) from None
    except RecursionError:
        raise TooLarge("The scenario is nested too deeply. Flatten it.") from None


def as_document(scenario: Scenario) -> dict[str, Any]:
    """Without what is at its default."""
    changed = {key: value for key, value in msgspec.structs.asdict(scenario).items() if value != _BLANK[key]}
    return msgspec.json.decode(msgspec.json.encode(changed), type=dict[str, Any])


def check_scenario(scenario: Scenario, engine: Engine) -> None:
    """Refuses what would fail on a request, or be without effect."""
    schema, preset = engine.schema(scenario), engine.settings.preset
    if scenario.filter and scenario.filter.strip():
        with _at("filter"):
            compile_filter(scenario.filter, schema)
    if scenario.score:
        with _at("score"):
            compile_score(scenario.score, schema)
    if scenario.function_score:
        with _at("function_score"):
            compile_function_score(scenario.function_score, schema, has_model=not scenario.scan)
    for index, rule in enumerate(scenario.rules):
        with _at(f"rules[{index}]"):
            rule.check(schema)
    matches_people = "people" in (*(scenario.sources or ()), *scenario.fallback)
    if matches_people and preset != "people":
        raise InvalidInput(f'Scenario, "sources": The source "people" needs the preset people, and this is {preset}.')
    if scenario.matching and not matches_people:
        raise InvalidInput('Scenario, "matching": These settings are for the source "people". Add it to "sources".')
    if scenario.returns_after and scenario.repeats_under(preset) != "never":
        raise InvalidInput('Scenario, "returns_after": It has no effect unless "repeats" is "never". Set that too.')


def scenario_warnings(scenario: Scenario, engine: Engine, now: float) -> list[str]:
    """What is allowed, since the item may be on its way, but is more often a slip."""
    warnings, known = [], engine.state.catalog.ids.codes
    for index, rule in enumerate(scenario.rules):
        named = (rule.item,) if isinstance(rule, Pin) else rule.items if isinstance(rule, Promote | Exclude) else ()
        if unknown := [str(item) for item in named if str(item) not in known]:
            others = f", or {len(unknown) - 1:,} more of those listed" if len(unknown) > 1 else ""
            warnings.append(f'rules[{index}]: No item has the id "{unknown[0]}"{others}.')
        if rule.span()[1] <= now:
            warnings.append(f"rules[{index}]: It ended at {rule.end}, and so has no effect.")
    if scenario.public:
        for name, field in probing_params(scenario, engine.schema(scenario), public_fields(engine.settings)).items():
            warnings.append(f'params.{name}: A public key cannot send it, since it would reveal the private "{field}".')
    return warnings


def _require_finite(value: object, place: str) -> None:
    if isinstance(value, dict):
        for key, member in value.items():
            _require_finite(member, f"{place}.{key[:60]}")
    elif isinstance(value, list):
        for index, member in enumerate(value):
            _require_finite(member, f"{place}[{index}]")
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f'"{place[1:]}" is {value}, which is not a finite number')


def _at(place: str) -> AbstractContextManager[None]:
    return refusals_about(f'Scenario, "{place}"')


def _reworded(fault: str, document: Mapping[str, Any]) -> str:
    found = _FAULT.fullmatch(fault)
    assert found
    cause, place = found["cause"].rstrip("."), found["place"] or ""
    rule = document["rules"][int(within[1])] if (within := _RULE_PLACE.match(place)) else None
    if unknown := _UNKNOWN_KEY.fullmatch(cause):
        kind = _RULES[rule["rule"]] if rule else Matching if place else Scenario
        cause = f'There is no key "{unknown[1][:60]}". {_choices(unknown[1], kind.__struct_fields__, "keys here")}'
    elif place.endswith("].rule") or cause.endswith("field `rule`"):
        named = str(rule.get("rule", "")) if rule else ""
        cause = f'"rule" must name a kind of rule. {_choices(named, tuple(_RULES), "kinds")}'
    elif place == "returns_after":
        cause = 'It must be a duration, such as "14d"'
    elif cause.startswith("Invalid enum value"):
        cause = f"{cause}. It takes {', '.join(_values_of(place))}"
    return f'Scenario, "{place}": {cause}.' if place else f"Scenario: {cause}{'' if cause[-1] == '?' else '.'}"


def _choices(name: str, known: tuple[str, ...], noun: str) -> str:
    return f"{did_you_mean(name, known)} The {noun} are {', '.join(known)}".strip()


def _values_of(place: str) -> list[str]:
    schemas = msgspec.json.schema_components([Scenario])[1]
    described = schemas["Scenario"]["properties"][place.partition("[")[0]]
    choices = [described.get("additionalProperties", described), *described.get("anyOf", ())]
    return [value for choice in choices for value in choice.get("enum", ()) if value]
