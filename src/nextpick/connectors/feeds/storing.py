"""Turns posts into items. A post is looked at once, and again only when its publisher edits it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from nextpick.connectors.feeds.posts import Post, digest
from nextpick.connectors.feeds.screening import reason_to_drop
from nextpick.control.feeds import TAKEN, Feeds, Seen
from nextpick.control.project import Project
from nextpick.core.fields import POST_TYPES
from nextpick.core.intake import check_field_names, edit_record
from nextpick.core.news_settings import FeedSettings
from nextpick.core.records import Declaration, Edit, edited
from nextpick.engine.list_values import refusals

_TOO_MANY_VALUES = "too_many_values"


@dataclass
class Tally:
    """`known` posts were stored, dropped or deleted before."""

    added: int = 0
    updated: int = 0
    known: int = 0
    dropped: Counter[str] = field(default_factory=Counter)


def take(project: Project, feeds: Feeds, source: str, posts: Sequence[Post], now: float) -> Tally:
    """Screens and stores posts as they are given."""
    fresh = unseen(project, feeds, source, posts)
    tally = store(project, feeds, source, [(post, post) for post in fresh], now)
    tally.known += len(posts) - len(fresh)
    return tally


def unseen(project: Project, feeds: Feeds, source: str, posts: Sequence[Post]) -> list[Post]:
    """Those that are new or edited, or were dropped under other settings."""
    seen = feeds.seen(source, [post.id(source) for post in posts])

    def is_settled(post: Post) -> bool:
        last = seen.get(id := post.id(source))
        if _is_deleted(project, id):
            return True
        if last is None or last != _seen(post, last.outcome, project.settings.feeds):
            return False
        # The log is the truth, and may have been restored from before the post came.
        return last.outcome != TAKEN or bool(project.follower.document("item", id))

    return [post for post in posts if not is_settled(post)]


def store(project: Project, feeds: Feeds, source: str, posts: Sequence[tuple[Post, Post]], now: float) -> Tally:
    """Each post comes as its feed gave it, and as it is to be stored: perhaps with its full article."""
    tally, settings, outcomes = Tally(), project.settings.feeds, {}
    known = project.follower.field_types("item")
    new = {name: kind for name, kind in POST_TYPES.items() if name not in known}
    check_field_names(list(new), len(known))
    edits: list[Edit] = []
    givens: list[Post] = []
    for given, post in posts:
        if _is_deleted(project, id := post.id(source)):
            tally.known += 1
            continue
        reason = reason_to_drop(post, settings)
        outcomes[id] = _seen(given, reason or TAKEN, settings)
        if reason:
            tally.dropped[reason] += 1
            continue
        # A partial edit leaves alone what an operator has added, such as `available = false`.
        stored = project.follower.document("item", id)
        edit = edit_record("item", {"id": id, **post.fields(source)}, known | new, now, partial=bool(stored))
        if edited(stored, edit) == stored:
            tally.known += 1
            continue
        edits.append(edit)
        givens.append(given)
    refused = dict(refusals(project.follower, edits, known | new))
    for index in refused:
        outcomes[edits[index].id] = _seen(givens[index], _TOO_MANY_VALUES, settings)
        tally.dropped[_TOO_MANY_VALUES] += 1
    if records := [edit for index, edit in enumerate(edits) if index not in refused]:
        tally.updated = sum(edit.partial for edit in records)
        tally.added = len(records) - tally.updated
        project.log.append([Declaration("item", new), *records] if new else records)
    # After the log, so that a crash between the two repeats a comparison and loses no post.
    feeds.remember(source, outcomes)
    return tally


def _seen(post: Post, outcome: str, settings: FeedSettings) -> Seen:
    screen = () if outcome == TAKEN else (settings.min_length, settings.barred_words)
    return Seen(digest(post.fingerprint(), screen), outcome)


def _is_deleted(project: Project, id: str) -> bool:
    with project.follower.reading() as engine:
        catalog = engine.state.catalog
        return bool(catalog.deleted[catalog.find([id])].any())
