"""/v1/lists, and the route that serves them."""

import time
from typing import Annotated

import msgspec
from litestar import Router, delete, get, post
from litestar.params import FromQuery
from msgspec import Meta, Struct

from nextpick.api.http.access import HttpRequest, require_user
from nextpick.api.http.answering import answered_offline
from nextpick.api.http.bodies import decode, decode_records, read_body
from nextpick.api.http.openapi import Body
from nextpick.api.http.public import public_answer, public_request
from nextpick.api.http.reading import in_reader_thread
from nextpick.api.http.recommend import BODY_BYTES
from nextpick.api.http.writing import in_writer_thread
from nextpick.control.list_making import upload
from nextpick.control.lists import MOST_ITEMS, StoredList, StoredLists
from nextpick.core.errors import InvalidInput, NotFound
from nextpick.core.intake import Id, id_text
from nextpick.core.requests import Answer, Request
from nextpick.ranking.built_in import DEFAULT_SCENARIO


class IncomingList(Struct, frozen=True, forbid_unknown_fields=True):
    """Item ids for one user, best first."""

    user: Id
    items: Annotated[list[Id], Meta(max_length=MOST_ITEMS)]
    scenario: str | None = None


class ListsAccepted(Struct):
    """Items and users that the project does not know are counted, and stored all the same."""

    accepted: int
    unknown_items: int
    unknown_users: int


_LISTS = Body(IncomingList | list[IncomingList], [{"user": "ann", "scenario": "for-you", "items": ["007", "008"]}])
_lists, _request = msgspec.json.Decoder(_LISTS.type), msgspec.json.Decoder(Request)


@post(
    "/recommend/offline",
    summary="Serve a stored list",
    status_code=200,
    needs="recommend",
    direct=True,
    takes=Body(Request, {"user": "ann", "count": 5}),
)
async def recommend_offline(request: HttpRequest) -> Answer:
    """Takes and gives what /v1/recommend does. The user's stored list keeps its order, less what is not eligible now.

    If that leaves nothing, the answer is live, and `fallback` is true.
    """
    project, permissions = request.auth
    asked = decode(await read_body(request, BODY_BYTES) or b"{}", _request, "Request")
    require_user(request, asked.user)
    if "query" in permissions:
        return await answered_offline(project, asked)
    return public_answer(await answered_offline(project, public_request(asked, project.settings)), project.settings)


@post("/lists", summary="Upload lists", status_code=200, needs="data", takes=_LISTS)
async def upload_lists(request: HttpRequest) -> ListsAccepted:
    """One or several. Each replaces the list stored for its user and scenario. One bad list refuses them all."""
    body = await read_body(request)

    def store() -> ListsAccepted:
        lists: dict[tuple[str | None, str], list[str]] = {}
        for index, each in enumerate(decode_records(body, _lists, "List")):
            if (key := (each.scenario or DEFAULT_SCENARIO, id_text(each.user))) in lists:
                raise InvalidInput(f'List at index {index}: "{each.user}" has an earlier one. Send one for each user.')
            lists[key] = list(map(id_text, each.items))
        stored, items, users = upload(request.auth.project, lists, time.time())
        return ListsAccepted(stored, len(items), len(users))

    return await in_writer_thread(store)


@get("/lists", summary="Read a list as it is stored", needs="data")
async def read_list(
    request: HttpRequest, user: FromQuery[str], scenario: FromQuery[str] = DEFAULT_SCENARIO
) -> StoredList:
    if found := await in_reader_thread(lambda: StoredLists(request.auth.project.store).get(user, scenario)):
        return found
    raise NotFound("No list is stored for this user and scenario. Upload one, or run `nextpick batch`.")


@delete("/lists", summary="Delete a stored list", needs="data")
async def delete_list(request: HttpRequest, user: FromQuery[str], scenario: FromQuery[str] = DEFAULT_SCENARIO) -> None:
    await in_writer_thread(lambda: StoredLists(request.auth.project.store).delete(user, scenario))


router = Router("/v1", route_handlers=[recommend_offline, upload_lists, read_list, delete_list], tags=["Stored lists"])
