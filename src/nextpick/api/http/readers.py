"""/v1/readers, and the posts of the sources that they follow."""

import time
from collections.abc import Callable
from typing import Annotated

from litestar import Router, delete, get, post
from litestar.params import FromQuery
from msgspec import Meta, Struct, json

from nextpick.api.http.access import HttpRequest
from nextpick.api.http.bodies import decode, read_body
from nextpick.api.http.openapi import Body
from nextpick.api.http.overload import Threads
from nextpick.api.http.path_segments import id_segment
from nextpick.api.http.reading import in_reader_thread
from nextpick.api.http.writing import in_writer_thread
from nextpick.connectors.feeds.linked import link
from nextpick.control import readers
from nextpick.control.project import Project
from nextpick.control.reader_history import HistoryPage, page_of
from nextpick.control.readers import Reader
from nextpick.control.source_posts import SourcePage, posts_of
from nextpick.core import limits
from nextpick.core.intake import Id

BODY_BYTES = limits.BODY_BYTES // 16

Texts = Annotated[list[str], Meta(max_length=limits.LIST_VALUES, description="What they wrote, newest first")]
Sources = Annotated[list[str], Meta(max_length=limits.LIST_VALUES)]

# A reader's feed may take the whole timeout, and must not hold up the threads that store events.
_fetchers = Threads("link", 16)


class Registration(Struct, forbid_unknown_fields=True):
    id: Id
    subscriptions: Sources = []
    texts: Texts = []


class Link(Struct, forbid_unknown_fields=True):
    feed: Annotated[str | None, Meta(description="The address of a feed of their own")] = None
    texts: Texts = []


class Subscriptions(Struct, forbid_unknown_fields=True):
    sources: Sources


_registration, _link, _subscriptions = json.Decoder(Registration), json.Decoder(Link), json.Decoder(Subscriptions)
_SUBSCRIPTIONS = Body(Subscriptions, {"sources": ["example.com"]})


@post(summary="Register a reader", status_code=200, takes=Body(Registration, {"id": "ann"}))
async def register_reader(request: HttpRequest) -> Reader:
    """Safe to repeat. A known user keeps their fields, and gains these subscriptions and texts."""
    asked = decode(await read_body(request, BODY_BYTES), _registration, "Reader")
    project, id = request.auth.project, str(asked.id)
    await in_writer_thread(lambda: readers.register(project, id, time.time(), asked.subscriptions, asked.texts))
    return await in_writer_thread(lambda: readers.reader(project, id))


@get("/{id:str}", summary="Read a reader's state")
async def read_reader(request: HttpRequest) -> Reader:
    return await in_reader_thread(lambda: readers.reader(request.auth.project, id_segment(request)))


@post(
    "/{id:str}/link",
    summary="Start from what a reader wrote",
    status_code=200,
    takes=Body(Link, {"texts": ["Notes from my first marathon"]}),
)
async def link_reader(request: HttpRequest) -> Reader:
    """Takes texts, a feed or both. The feed is read before the reply, and again each day."""
    asked = decode(await read_body(request, BODY_BYTES), _link, "Link")
    project, id = request.auth.project, id_segment(request)
    await _fetchers.run(lambda: link(project, id, asked.feed, asked.texts, time.time()))
    return await in_writer_thread(lambda: readers.reader(project, id))


@delete("/{id:str}/link", summary="Stop using what a reader wrote", status_code=200)
async def unlink_reader(request: HttpRequest) -> Reader:
    """Removes the linked feed and all their texts."""
    return await _after(request, lambda project, id: readers.unlink(project, id, time.time()))


@post("/{id:str}/subscribe", summary="Add subscriptions", status_code=200, takes=_SUBSCRIPTIONS)
async def subscribe_reader(request: HttpRequest) -> Reader:
    sources = decode(await read_body(request, BODY_BYTES), _subscriptions, "Request").sources
    return await _after(request, lambda project, id: readers.subscribe(project, id, sources, time.time()))


@post("/{id:str}/unsubscribe", summary="Remove subscriptions", status_code=200, takes=_SUBSCRIPTIONS)
async def unsubscribe_reader(request: HttpRequest) -> Reader:
    """A reader with none left gets every source."""
    sources = decode(await read_body(request, BODY_BYTES), _subscriptions, "Request").sources
    return await _after(request, lambda project, id: readers.unsubscribe(project, id, sources, time.time()))


@post("/{id:str}/disable", summary="Stop recommending to a reader", status_code=200)
async def disable_reader(request: HttpRequest) -> Reader:
    """Their answers are empty, and their data stays."""
    return await _after(request, lambda project, id: readers.set_disabled(project, id, True, time.time()))


@post("/{id:str}/activate", summary="Recommend to a disabled reader again", status_code=200)
async def activate_reader(request: HttpRequest) -> Reader:
    return await _after(request, lambda project, id: readers.set_disabled(project, id, False, time.time()))


@get("/{id:str}/history", summary="List what a reader has read", sync_to_thread=True)
def list_history(request: HttpRequest, count: FromQuery[int] = 20, cursor: FromQuery[str | None] = None) -> HistoryPage:
    """Each item that they viewed, liked, rated or made a favourite, once, newest first."""
    return page_of(request.auth.project, id_segment(request), "history", count, cursor)


@get("/{id:str}/favorites", summary="List a reader's favourites", sync_to_thread=True)
def list_favorites(
    request: HttpRequest, count: FromQuery[int] = 20, cursor: FromQuery[str | None] = None
) -> HistoryPage:
    """Newest first. A later `unfavorite` or `dislike` event takes an item off the list."""
    return page_of(request.auth.project, id_segment(request), "favorites", count, cursor)


@get("/sources/{id:str}/posts", summary="List a source's posts", sync_to_thread=True)
def list_source_posts(
    request: HttpRequest, count: FromQuery[int] = 20, cursor: FromQuery[str | None] = None
) -> SourcePage:
    """Its available posts, newest first, and the same for everyone. `id` is the source's name."""
    return posts_of(request.auth.project, id_segment(request), count, cursor)


async def _after(request: HttpRequest, change: Callable[[Project, str], None]) -> Reader:
    project, id = request.auth.project, id_segment(request)

    def changed() -> Reader:
        change(project, id)
        return readers.reader(project, id)

    return await in_writer_thread(changed)


_of_readers = Router(
    "/readers",
    route_handlers=[
        register_reader,
        read_reader,
        link_reader,
        unlink_reader,
        subscribe_reader,
        unsubscribe_reader,
        disable_reader,
        activate_reader,
        list_history,
        list_favorites,
    ],
)
router = Router("/v1", route_handlers=[_of_readers, list_source_posts], tags=["Readers"], opt={"needs": "data"})
