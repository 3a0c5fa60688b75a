"""The service's methods. Each does what its HTTP route does, by way of the same functions."""

import time
from dataclasses import dataclass
from typing import Any

from nextpick.api.http.public import public_answer, public_request
from nextpick.api.thrift.answering import answer_to
from nextpick.api.thrift.idl import from_thrift, idl, to_thrift
from nextpick.connectors.feeds.confinement import confined
from nextpick.connectors.feeds.linked import link
from nextpick.connectors.feeds.markup import as_markup
from nextpick.connectors.feeds.posts import Entry, posts_from
from nextpick.connectors.feeds.sources import checked_name
from nextpick.connectors.feeds.storing import take
from nextpick.control import readers
from nextpick.control.feeds import feeds_of
from nextpick.control.gate import Grant
from nextpick.control.project import Project
from nextpick.control.reader_history import Shelf, page_of
from nextpick.control.roles import Permission
from nextpick.control.source_posts import posts_of
from nextpick.core.errors import InvalidInput, TooLarge
from nextpick.core.intake import IncomingEvent, checked_id, event_records
from nextpick.core.requests import Answer, Request
from nextpick.core.times import parse_duration, parse_time

RECORDS_PER_CALL = 10_000

_OF_READERS = ("register_reader", "get_reader", "link_account", "unlink_account", "activate", "disable")
NEEDS: dict[str, Permission] = {
    **dict.fromkeys((*_OF_READERS, "subscribe", "unsubscribe", "history", "favorites"), "data"),
    **dict.fromkeys(("add_posts", "source_posts"), "data"),
    **dict.fromkeys(("receive_posts", "new_posts", "recommend"), "recommend"),
    **dict.fromkeys(("rate", "favorite", "unfavorite", "track"), "track"),
}

_POST_FIELDS = ("title", "source", "url", "published", "text")


@dataclass
class Operations:
    """Any argument may be missing, and is then None."""

    project: Project
    grant: Grant

    def register_reader(self, reader: str, subscriptions: list[str] | None) -> Any:
        readers.register(self.project, reader, time.time(), subscriptions or [])
        return self.get_reader(reader)

    def get_reader(self, reader: str) -> Any:
        return to_thrift(idl.Reader, readers.reader(self.project, reader))

    def link_account(self, reader: str, texts: list[str] | None, feed: str | None) -> Any:
        link(self.project, reader, feed or None, texts or [], time.time())
        return self.get_reader(reader)

    def unlink_account(self, reader: str) -> Any:
        readers.unlink(self.project, reader, time.time())
        return self.get_reader(reader)

    def activate(self, reader: str) -> Any:
        readers.set_disabled(self.project, reader, False, time.time())
        return self.get_reader(reader)

    def disable(self, reader: str) -> Any:
        readers.set_disabled(self.project, reader, True, time.time())
        return self.get_reader(reader)

    def subscribe(self, reader: str, sources: list[str] | None) -> Any:
        readers.subscribe(self.project, reader, sources or [], time.time())
        return self.get_reader(reader)

    def unsubscribe(self, reader: str, sources: list[str] | None) -> Any:
        readers.unsubscribe(self.project, reader, sources or [], time.time())
        return self.get_reader(reader)

    def add_posts(self, source: str | None, posts: list[Any] | None) -> Any:
        name, entries = checked_name(source or ""), [_entry(*numbered) for numbered in enumerate(_limited(posts))]
        read = confined(parse_duration(self.project.settings.feeds.timeout), posts_from)(entries, None, "")
        return to_thrift(idl.PostsTaken, take(self.project, feeds_of(self.project), name, read, time.time()))

    def receive_posts(self, reader: str, count: int | None) -> Any:
        return self._posts("feed", reader, count, None)

    def new_posts(self, reader: str, count: int | None, cursor: str | None) -> Any:
        return self._posts("latest", reader, count, cursor)

    def source_posts(self, source: str | None, count: int | None, cursor: str | None) -> Any:
        page = posts_of(self.project, source or "", count or 20, cursor)
        return to_thrift(idl.SourcePage, page, items=[to_thrift(idl.SourcePost, post) for post in page.items])

    def history(self, reader: str, count: int | None, cursor: str | None) -> Any:
        return self._page("history", reader, count, cursor)

    def favorites(self, reader: str, count: int | None, cursor: str | None) -> Any:
        return self._page("favorites", reader, count, cursor)

    def rate(self, reader: str, item: str, rating: float) -> None:
        self.track([idl.Event("rate", reader, item, value=rating)])

    def favorite(self, reader: str, item: str) -> None:
        self.track([idl.Event("favorite", reader, item)])

    def unfavorite(self, reader: str, item: str) -> None:
        self.track([idl.Event("unfavorite", reader, item)])

    def track(self, events: list[Any] | None) -> Any:
        given = enumerate(_limited(events))
        incoming = [from_thrift(event, IncomingEvent, f"Event at index {index}") for index, event in given]
        accepted = self.project.log.append(event_records(incoming, self.project.settings, time.time()))
        return idl.EventsAccepted(accepted, len(incoming) - accepted)

    def recommend(self, request: Any) -> Any:
        answer = self._answer(request or idl.Request())
        return to_thrift(idl.Answer, answer, items=[to_thrift(idl.Recommendation, item) for item in answer.items])

    def _answer(self, request: Any) -> Answer:
        # Clients in some languages cannot leave a field unset.
        for name in ("count", "cursor"):
            setattr(request, name, getattr(request, name) or None)
        asked, project = from_thrift(request, Request, "Request"), self.project
        if "query" in self.grant.permissions:
            return answer_to(project, asked)
        return public_answer(answer_to(project, public_request(asked, project.settings)), project.settings)

    def _posts(self, scenario: str, reader: str, count: int | None, cursor: str | None) -> Any:
        known = self.project.follower.field_types("item")
        fields = [name for name in _POST_FIELDS if known.get(name) in ("text", "date")]
        answer = self._answer(idl.Request(checked_id(reader), scenario, count=count, cursor=cursor, fields=fields))
        posts = [idl.Post(item.id, item.score, item.reason, **item.fields or {}) for item in answer.items]
        return to_thrift(idl.Posts, answer, items=posts)

    def _page(self, shelf: Shelf, reader: str, count: int | None, cursor: str | None) -> Any:
        page = page_of(self.project, reader, shelf, count or 20, cursor)
        return idl.HistoryPage([to_thrift(idl.HistoryEntry, entry) for entry in page.items], page.cursor)


def _limited(records: list[Any] | None) -> list[Any]:
    if len(records := records or []) > RECORDS_PER_CALL:
        raise TooLarge(
            f"The list has {len(records):,} records, and the limit is {RECORDS_PER_CALL:,}. Send it in parts."
        )
    return records


def _entry(index: int, post: Any) -> Entry:
    try:
        if post.published:
            parse_time(post.published)
    except InvalidInput as error:
        raise InvalidInput(f"Post at index {index}: {error}") from None
    return Entry(
        guid=post.guid or "",
        link=post.url,
        title=as_markup(post.title or ""),
        bodies=[post.html or as_markup(post.text or "")],
        dates=[post.published] if post.published else [],
        authors=[post.author or ""],
        categories=post.categories or [],
    )
