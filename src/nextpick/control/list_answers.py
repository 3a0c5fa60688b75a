"""Answers from stored lists, checked for eligibility like any other."""

from functools import lru_cache

from msgspec.structs import asdict, replace

from nextpick.control.experiments import Serving
from nextpick.control.lists import StoredLists
from nextpick.control.project import Project
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.records import Deletion, Edit, Event
from nextpick.core.requests import Answer, Request
from nextpick.engine.engine import Engine
from nextpick.engine.follower import answer_id
from nextpick.ranking.answer import answer
from nextpick.ranking.rules.cap import Cap
from nextpick.ranking.rules.exclude import Exclude
from nextpick.ranking.scenario import Scenario, StoredScenario, in_given_order

LATE = "The live answer missed its deadline, so this is the user's stored list. It may not reflect recent events."


def stored_answer(project: Project, request: Request, now: float, serving: Serving | None = None) -> Answer:
    """With nothing to offer from a stored list, the answer is live, and says so. It is in no A/B test."""
    name, _, scenario, *_ = serving or project.experiments.scenario_for(request.scenario, None)
    cause = "No list is stored for this user and scenario"
    try:
        if ids := _stored_ids(project, request, name):
            stored = _as_stored(scenario)
            with project.follower.reading() as engine:
                reply = engine.settled(request, now, stored, ids, answer_id(now))
            if (reply := reply or project.follower.recommend(request, now, stored, given=ids)).items:
                return reply
            cause = "Nothing on the user's stored list is eligible"
    except Unavailable:
        cause = "The stored list cannot be read just now"
    reply = project.answer(request, now, scenario)
    return replace(reply, fallback=True, note=f"{cause}, so this answer is live. {reply.note or ''}".strip())


def stand_in(project: Project, request: Request, now: float, *, late: bool) -> Answer | None:
    """A full page of the stored list, without waiting for the engine to catch up. None if that cannot be done safely.

    The records that the engine has yet to apply are looked up in the log, and whatever they could bar is left out.
    """
    # A late one stands in for a live answer, and so heeds the filter of the user's variant.
    name, _, scenario, *_ = project.experiments.scenario_for(request.scenario, request.user if late else None)
    if not (ids := _stored_ids(project, request, name)):
        return None
    user = str(request.user)
    with project.follower.as_it_stands() as engine:
        if engine is None or not (ids := _untouched(project, engine, user, ids)):
            return None
        try:
            ranking = engine.recommend(request, now, _as_stored(scenario), ids)
            reply = answer(ranking, request, answer_id(now))
        except InvalidInput:
            # It may name a field or an item that is still to come. If not, the live answer refuses it.
            return None
        context = ranking.context
        if len(reply.items) < request.count or context.served.rows["item"].max(initial=-1) >= len(engine.state.catalog):
            return None
    if scenario.serve_once and not engine.state.served.claim(
        user, name, context.served, ranking.page.items, context.now
    ):
        return None
    return replace(reply, fallback=True, note=LATE) if late else reply


def _stored_ids(project: Project, request: Request, scenario: str) -> list[str]:
    found = None if request.user is None else StoredLists(project.store).get(str(request.user), scenario)
    return found.items if found else []


@lru_cache(256)
def _as_stored(scenario: Scenario) -> Scenario:
    """The order is settled, so only what takes items out still applies."""
    rules = tuple(rule for rule in scenario.rules if isinstance(rule, Exclude | Cap))
    kept = replace(in_given_order(scenario), rules=rules, function_score=scenario.function_score)
    return StoredScenario(**asdict(kept))


def _untouched(project: Project, engine: Engine, user: str, ids: list[str]) -> list[str]:
    """The ids whose eligibility no unapplied record can change."""
    state, people = engine.state, project.settings.preset == "people"
    if state.profiles.get(user).events["position"].max(initial=0) > state.position:
        # Another worker has stored a later profile, whose items this one cannot number.
        return []
    touched = set()
    for record in project.log.concerning(state.position, [user, *ids] if people else [user], [user, *ids]).records:
        if isinstance(record, Event):
            if record.user == user or record.item == user:
                touched.add(record.item if record.user == user else record.user)
        elif isinstance(record, Edit | Deletion) and record.id != user:
            touched.add(record.id)
        else:
            # The user's own fields, a merge or their erasure could bar anything.
            return []
    known = state.catalog.find(list(touched))
    if len(known) < len(touched):
        # An item that is still to come may be a variant of one on the list.
        return [] if _has_variants(engine) else [id for id in ids if id not in touched]
    barred = {state.catalog.ids.texts[item] for item in state.catalog.variants.around(known).tolist()}
    return [id for id in ids if id not in barred]


def _has_variants(engine: Engine) -> bool:
    return bool(engine.state.catalog.variants) or engine.settings.preset == "news"
