"""A scenario as the editor's form has it. The usual keys have a field each; rules and the rest are TOML."""

from typing import Any, NamedTuple

import tomli_w

from nextpick.console.visit import Visit
from nextpick.control.scenario_documents import as_document, read_scenario, read_toml, without_nulls
from nextpick.core.errors import InvalidInput
from nextpick.ranking.scenario import Scenario
from nextpick.ranking.sources.roster import SOURCES

_TEXTS = ("description", "basis", "repeats", "filter", "score")


class Form(NamedTuple):
    """`sources` holds the chosen ones, each with its weight if it has one."""

    texts: dict[str, str]
    sources: dict[str, float | None]
    other_sources: list[str]
    rules: str
    rest: str


def form_of(scenario: Scenario) -> Form:
    document = without_nulls(as_document(scenario))
    texts = {name: document.pop(name, "") for name in _TEXTS}
    sources = document.pop("sources", {})
    sources = sources if isinstance(sources, dict) else dict.fromkeys(sources)
    rules = "\n".join(f"[[rules]]\n{tomli_w.dumps(rule)}" for rule in document.pop("rules", ()))
    return Form(texts, sources, [name for name in SOURCES if name not in sources], rules, tomli_w.dumps(document))


def scenario_in(visit: Visit) -> Scenario:
    document = _toml(visit, "rest", visit.say("Other settings"))
    rules = _toml(visit, "rules", visit.say("Rules"))
    if rules.keys() - {"rules"}:
        raise InvalidInput(visit.say("Start each rule with a line that says [[rules]]."))
    own = rules | {name: text for name in _TEXTS if (text := visit.text(name))}
    if weights := {name: visit.number(f"weight:{name}", 0, 1000) for name in visit.every("source")}:
        is_weighted = any(weight is not None for weight in weights.values())
        own["sources"] = {name: 1 if w is None else w for name, w in weights.items()} if is_weighted else list(weights)
    if twice := own.keys() & document.keys():
        raise InvalidInput(visit.say('"{key}" has its own field. Take it out of the other settings.', key=min(twice)))
    return read_scenario(document | own)


def _toml(visit: Visit, name: str, label: str) -> dict[str, Any]:
    try:
        return read_toml(visit.exact(name))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(visit.say("{label}: this is not TOML. {cause}.", label=label, cause=error)) from None
