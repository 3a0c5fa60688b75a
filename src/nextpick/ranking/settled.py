"""The short way to a page of a list in a settled order, such as a stored one. It gives the items that `rank` would."""

from collections.abc import Sequence

from nextpick.core.requests import Answer, Recommendation, Request
from nextpick.ranking.answer import cursor_owner
from nextpick.ranking.context import Context
from nextpick.ranking.eligibility import eligible_places
from nextpick.ranking.paging import cursor_after
from nextpick.ranking.plan import Plan
from nextpick.ranking.shaping import Shaping
from nextpick.ranking.sources.given import WORDING
from nextpick.state.interest import shows_dislike

# Most lists fill a page from so many more items than it holds, and the rest need not be looked up.
_SPARE = 2


def settled_answer(
    context: Context, plan: Plan, shaping: Shaping, request: Request, given: Sequence[str], answer_id: str
) -> Answer | None:
    """None where the page is empty, or where anything but eligibility has a say in it."""
    state, catalog, count = context.state, context.state.catalog, context.count
    if not plan.keeps_order or shaping.score or shaping.late_filters or request.explain or request.fields:
        return None
    if catalog.variants or context.blurs or request.items:
        return None
    if context.personal and shows_dislike(context.profile.events, context.weights, state.top_rating):
        return None
    for ids in (given[: count + _SPARE + len(context.earlier)], given):
        known = catalog.find(ids)
        eligible = eligible_places(context, plan, shaping.filters, known)
        if len(eligible) > count or len(ids) == len(given):
            break
    if not (places := (page := eligible[:count]).tolist()):
        return None
    names = ids if len(ids) == len(known) else [id for id in ids if id in catalog.ids.codes]
    top = (length := len(given)) - places[0]
    items = [Recommendation(names[place], (length - place) / top, WORDING) for place in places]
    cursor = cursor_after(context.earlier, known.take(page), cursor_owner(request)) if len(eligible) > count else None
    return Answer(answer_id, items, cursor, fallback=False)
