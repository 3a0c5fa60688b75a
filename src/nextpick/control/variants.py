"""Makes a variant's scenario, and refuses one that could not take the live scenario's place for some of its users."""

from nextpick.control.scenario_documents import as_document, read_scenario
from nextpick.control.scenarios import Scenarios
from nextpick.core.errors import InvalidInput, refusals_about
from nextpick.experiments.definition import VariantDefinition
from nextpick.ranking.scenario import Scenario

_ALIKE = {
    "params": "or the same request would work for some users and fail for others",
    "public": "or a public key would work for some users and fail for others",
    "serve_once": "or users could get items again when the test ends",
}


def variant_scenario(scenarios: Scenarios, live: Scenario, variant: VariantDefinition, now: float) -> Scenario:
    document = variant.draft
    if document is None:
        document = as_document(live) | (variant.changes or {})
        # A null takes the live scenario's key away.
        document = {key: value for key, value in document.items() if value is not None}
    with refusals_about(f'Variant "{variant.name}"'):
        scenario = read_scenario(document)
        scenarios.check(scenario, now)
        _require_alike(live, scenario)
    return scenario


def _require_alike(live: Scenario, scenario: Scenario) -> None:
    for key, reason in _ALIKE.items():
        if getattr(scenario, key) != getattr(live, key):
            raise InvalidInput(
                f'Its "{key}" must be the same as the live scenario\'s, {reason}. '
                'Start from what `nextpick scenarios show` prints, or give only the "changes".'
            )
    if scenario.basis == "items" != live.basis:
        raise InvalidInput('Its "basis" is "items", which requests for the live scenario need not send.')
