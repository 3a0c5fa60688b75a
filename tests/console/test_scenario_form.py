from types import SimpleNamespace

import pytest

from nextpick.cli.scenario_files import load_scenario
from nextpick.console.scenario_form import form_of, scenario_in
from nextpick.console.visit import Visit
from nextpick.console.wording import Wording
from nextpick.control.scenario_documents import as_document, read_scenario
from nextpick.core.errors import InvalidInput
from nextpick.ranking.built_in import built_in_scenarios

ELABORATE = {
    "sources": {"trending": 0.25, "content": 2},
    "function_score": {"functions": [{"field_value_factor": {"field": "price"}}]},
    "params": {"most": "number"},
    "public": False,
    "rules": [{"rule": "pin", "item": "007", "label": 'a "b"\n', "start": "2031-03-01T00:00:00+08:00"}],
}
SCENARIOS = built_in_scenarios("people") | {"elaborate": read_scenario(ELABORATE)}


@pytest.mark.parametrize("name", SCENARIOS)
def test_saving_the_form_untouched_changes_nothing(name):
    form = form_of(SCENARIOS[name])
    texts = form.texts | {"rules": form.rules, "rest": form.rest}
    texts |= {f"weight:{source}": str(weight or "") for source, weight in form.sources.items()}
    # A browser sends line ends as CR LF.
    sent = {key: [text.replace("\n", "\r\n")] for key, text in texts.items()} | {"source": list(form.sources)}
    visit = Visit(*[SimpleNamespace()] * 4, Wording("en"), False, "", {}, sent)
    assert as_document(scenario_in(visit)) == as_document(SCENARIOS[name])


def test_a_save_over_someone_elses_or_under_a_taken_name_is_refused(operator, project):
    assert operator.submit("/scenario/save", name="home", description="first").status_code == 200
    assert operator.submit("/scenario/save", name="home", description="second", expected=1).status_code == 200
    for stale in ({"name": "home", "expected": 1}, {"name": "home"}, {"name": "popular"}):
        assert operator.submit("/scenario/save", description="third", **stale).status_code == 409
    assert project.scenarios.live("home").scenario.description == "second"


@pytest.mark.parametrize("number", ["nan", "-inf", "1e999"])
def test_a_number_that_is_not_finite_is_refused_and_not_left_out(operator, tmp_path, number):
    written = f"function_score = {{boost = {number}}}"
    assert "not a finite number" in operator.submit("/scenario/save", name="home", rest=written).text
    (tmp_path / "home.toml").write_text(written)
    with pytest.raises(InvalidInput, match="not a finite number"):
        load_scenario(tmp_path / "home.toml")
