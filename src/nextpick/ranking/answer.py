"""A ranking as the user gets it: ids, reasons, and an honest word on any fallback."""

from nextpick.core.errors import InvalidInput, did_you_mean
from nextpick.core.requests import Answer, Recommendation, Request
from nextpick.ranking.built_in import DEFAULT_SCENARIO
from nextpick.ranking.explanation import explanation
from nextpick.ranking.paging import cursor_after
from nextpick.ranking.pipeline import Ranking
from nextpick.ranking.reasons import reasons
from nextpick.ranking.sources.predicted_ratings import Predictions


def answer(ranking: Ranking, request: Request, answer_id: str) -> Answer:
    context, page = ranking.context, ranking.page
    ids = map(context.state.catalog.ids.texts.__getitem__, page.items.tolist())
    items = list(map(Recommendation, ids, page.scores.tolist(), reasons(ranking)))
    for _, opinion in ranking.panel.members:
        if isinstance(opinion, Predictions) and request.user is not None:
            for item, rating in zip(items, opinion.of(page.items).tolist(), strict=True):
                item.predicted_rating = round(rating, 2)
    if request.fields:
        _add_fields(ranking, items, request.fields)
    if request.explain:
        for item, number in zip(items, page.items.tolist(), strict=True):
            item.explanation = explanation(ranking, number)
    more = len(ranking.scored.items) > len(items) > 0
    cursor = cursor_after(context.earlier, page.items, cursor_owner(request)) if more else None
    note = _fallback_note(ranking, request)
    return Answer(answer_id, items, cursor, note is not None, note)


def cursor_owner(request: Request) -> str:
    return f"{request.scenario or DEFAULT_SCENARIO}/{request.user}"


def _add_fields(ranking: Ranking, items: list[Recommendation], names: tuple[str, ...]) -> None:
    state = ranking.context.state
    for name in names:
        if name not in state.catalog.types and name != "id":
            raise InvalidInput(f'There is no item field "{name[:60]}".{did_you_mean(name, state.catalog.types)}')
    for item, document in zip(items, state.documents.get_many([item.id for item in items]), strict=True):
        item.fields = {name: document[name] for name in names if document and name in document}


def _fallback_note(ranking: Ranking, request: Request) -> str | None:
    context, panel, scenario = ranking.context, ranking.panel, ranking.scenario
    if context.disabled:
        return "The user is disabled, so there is nothing to offer."
    if not len(ranking.page.items) or scenario.scan:
        return None
    if scenario.basis == "items" and not len(context.items):
        return "None of the items given is known, so this list is the same for everyone."
    if scenario.basis == "user" and scenario.sources is None:
        if not any(seat.source.personal for seat, _ in panel.members[: panel.regulars]):
            who = "No user was named" if request.user is None else "Nothing is known that this user likes"
            return f"{who}, so this list is what is popular."
        if not context.model.parts:
            return "No model is trained yet, so this list comes from live counts and content alone."
    if len(panel.members) == panel.regulars:
        return None
    support = ranking.judged.support[:, ranking.page.rows] > 0
    filled = int((support[panel.regulars :].any(axis=0) & ~support[: panel.regulars].any(axis=0)).sum())
    if filled:
        return f"The scenario's sources had too few items, so {filled} came from: {', '.join(scenario.fallback)}."
    return None
