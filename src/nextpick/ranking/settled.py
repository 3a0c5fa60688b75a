"""The short way to a page of a list in a settled order, such as a stored one. It gives the items that `rank` would."""

from collections.abc import Sequence

from nextpick.core.requests import Answer, Recommendation, Request
from nextpick.ranking.answer import cursor_owner
from nextpick.ranking.context import Context
from nextpick.ranking.eligibility import Eligibility
from nextpick.ranking.paging import cursor_after
from nextpick.ranking.plan import Plan
from nextpick.ranking.shaping import Shaping
from nextpick.ranking.sources.given import GIVEN, WORDING
from nextpick.state.interest import shows_dislike

# Most lists fill a page from so many times its length, and the rest need not be looked up.
_FIRST_LOOK = 3


def settled_answer(
    context: Context, plan: Plan, shaping: Shaping, request: Request, given: Sequence[str], answer_id: str
) -> Answer | None:
    """None where the page is empty, or where anything but eligibility has a say in it."""
    state, catalog, scenario = context.state, context.state.catalog, plan.scenario
    plain = scenario.sources == (GIVEN.name,) and not scenario.learned and len(plan.rules) == len(plan.exclusions)
    if not plain or shaping.score or shaping.late_filters or request.explain or request.fields or catalog.variants:
        return None
    if plan.remembers_served or context.blurs or request.items:
        return None
    if context.personal and shows_dislike(context.profile.events, context.weights, state.top_rating):
        return None
    for ids in (given[: _FIRST_LOOK * context.count], given):
        known = catalog.find(ids)
        eligible = Eligibility(context, plan, shaping.filters, known).admit(known)
        if len(eligible) > context.count or len(ids) == len(given):
            break
    if not len(page := eligible[: context.count]):
        return None
    places, texts = known.tolist(), catalog.ids.texts
    top = len(given) - places.index(page.item(0))
    items = [Recommendation(texts[item], (len(given) - places.index(item)) / top, WORDING) for item in page.tolist()]
    cursor = cursor_after(context.earlier, page, cursor_owner(request)) if len(eligible) > len(page) else None
    return Answer(answer_id, items, cursor, fallback=False)
