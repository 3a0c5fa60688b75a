"""/v1/recommend."""

import msgspec
from litestar import Router, post

from nextpick.api.http.access import HttpRequest, require_user
from nextpick.api.http.answering import answered
from nextpick.api.http.bodies import decode, read_body
from nextpick.api.http.exchange import exchange_of
from nextpick.api.http.openapi import Body
from nextpick.api.http.public import public_answer, public_request
from nextpick.core import limits
from nextpick.core.requests import Answer, Request
from nextpick.ranking.built_in import DEFAULT_SCENARIO

# This body is parsed on the event loop, so it is kept far smaller than a list of records.
BODY_BYTES = limits.BODY_BYTES // 16

_decoder = msgspec.json.Decoder(Request)


@post(
    summary="Ask what to show next",
    status_code=200,
    needs="recommend",
    direct=True,
    takes=Body(Request, {"user": "ann", "count": 5, "fields": ["title"]}),
)
async def recommend(request: HttpRequest) -> Answer:
    """The answer reflects every write acknowledged before it.

    A public key cannot send `now`, `filter`, `score`, `function_score` or `explain`,
    and gets only the `fields` that the settings mark as public. It names an account only with that user's token.
    """
    project, permissions = request.auth
    asked = decode(await read_body(request, BODY_BYTES) or b"{}", _decoder, "Request")
    require_user(request, asked.user)
    if "query" in permissions:
        answer = await answered(project, asked)
    else:
        answer = public_answer(await answered(project, public_request(asked, project.settings)), project.settings)
    # Counted only once answered, so the label is always a scenario that exists.
    outcome = "empty" if not answer.items else "fallback" if answer.fallback else "full"
    scenario = asked.scenario or DEFAULT_SCENARIO
    exchange_of(request).service.meters.count(project, "nextpick_answers", scenario=scenario, outcome=outcome)
    return answer


router = Router("/v1/recommend", route_handlers=[recommend], tags=["Recommendations"])
