"""The scenario editor."""

from nextpick.console.cards import cards, mark, picks
from nextpick.console.pages.playground import request_in, some_user, with_an_item
from nextpick.console.routes import Routes
from nextpick.console.scenario_form import form_of, scenario_in
from nextpick.console.visit import Page, Redirect, Visit, show
from nextpick.control.job_kinds import Replay
from nextpick.control.scenario_documents import read_scenario
from nextpick.core.errors import Conflict, InvalidInput
from nextpick.evaluation.findings import METHOD_MEANINGS
from nextpick.experiments.definition import Experiment
from nextpick.experiments.findings import LABELS
from nextpick.ranking.scenario import Scenario
from nextpick.state.stored_fields import NOT_COLUMNS

_VERSIONS_SHOWN = 30
_NOT_IN_FILTERS = (*NOT_COLUMNS, "vector", "vector_of")

routes = Routes()


@routes.page("/scenarios")
def list_page(visit: Visit) -> Page:
    scenarios = visit.project.scenarios
    return show("scenarios", scenarios=scenarios.all(), built_in=scenarios.built_in, tested=_running_tests(visit))


@routes.page("/scenario")
def editor(visit: Visit) -> Page:
    """With no name it makes a new scenario, perhaps as a `copy` of another."""
    scenarios, name, version = visit.project.scenarios, visit.text("name"), visit.whole("version")
    live, history = scenarios.find(name), scenarios.history(name) if name else []
    if version is not None:
        shown = scenarios.version(name, version).scenario
    elif visit.text("replay") and isinstance(
        work := visit.jobs.find(visit.project.name, visit.text("replay")).work, Replay
    ):
        shown = read_scenario(work.draft)
    elif visit.text("copy"):
        shown = scenarios.live(visit.text("copy")).scenario
    else:
        shown = live.scenario if live else Scenario()
    return show(
        "scenario",
        name=name,
        live=live,
        version=version,
        is_built_in=name in scenarios.built_in,
        history=history[:_VERSIONS_SHOWN],
        form=form_of(shown),
        user=visit.exact("user") or some_user(visit.project) or "",
        meanings=METHOD_MEANINGS,
        fields=[field for field in visit.project.follower.field_types("item") if field not in _NOT_IN_FILTERS],
        test=_running_tests(visit).get(name),
        test_name=f"{name[:50]}-{len(visit.project.experiments.all()) + 1}",
        goals=LABELS,
    )


@routes.action("/scenario/preview")
def preview(visit: Visit) -> Page:
    project, draft, name = visit.project, scenario_in(visit), visit.text("name")
    request, live = with_an_item(project, draft, request_in(visit, name or None)), project.scenarios.find(name)
    answer = project.scenarios.preview(draft, request, visit.now)
    try:
        earlier = live and [mark(i.id) for i in project.scenarios.preview(live.scenario, request, visit.now).items]
    except InvalidInput:
        # The live version no longer fits the project's fields, which may be why it is being edited.
        earlier = None
    warnings = project.scenarios.check(draft, visit.now)
    context, listed = cards(project, [str(item) for item in request.items]), picks(project, answer, earlier)
    return show("scenario_preview", answer=answer, picks=listed, context=context.values(), warnings=warnings, live=live)


@routes.action("/scenario/save")
def save(visit: Visit) -> Redirect:
    scenarios, name, expected = visit.project.scenarios, visit.text("name"), visit.whole("expected")
    if expected is None and scenarios.find(name):
        raise Conflict(visit.say('There is already a scenario "{name}". Choose another name.', name=name))
    saved = scenarios.save(name, scenario_in(visit), visit.now, expected or 0)
    notice = visit.say("Version {version} is live.", version=saved.version)
    return Redirect(visit.url("/scenario", name=name, user=visit.exact("user")), notice)


@routes.action("/scenario/rollback")
def roll_back(visit: Visit) -> Redirect:
    name, to = visit.text("name"), visit.whole("to")
    saved = visit.project.scenarios.roll_back(name, to, visit.now, visit.whole("expected"))
    notice = visit.say("Version {version} is live, as a copy of version {to}.", version=saved.version, to=to)
    return Redirect(visit.url("/scenario", name=name), notice)


@routes.action("/scenario/delete")
def delete(visit: Visit) -> Redirect:
    name = visit.text("name")
    visit.project.scenarios.delete(name, visit.now, visit.whole("expected"))
    return Redirect(visit.url("/scenario", name=name), visit.say("Done. A rollback undoes this."))


def _running_tests(visit: Visit) -> dict[str, Experiment]:
    return {test.scenario: test for test in visit.project.experiments.all() if test.state == "running"}
