"""A source's posts, newest first: from the post store if there is one, and otherwise from the catalog."""

import heapq
from contextlib import suppress
from typing import Literal

import numpy as np
from msgspec import Struct

from nextpick.control.post_copying import FIELDS, changed_in, posts_now
from nextpick.control.project import Project
from nextpick.core import limits
from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.times import format_time
from nextpick.state.columns import NumberColumn, TextColumn
from nextpick.storage.posts import UNDATED, Place, Post, PostStore

# A store that lacks more of the log than this is passed over until it has caught up.
BEHIND_RECORDS, BEHIND_POSTS = 5000, 200


class SourcePost(Struct, kw_only=True):
    id: str
    published: str | None
    title: str | None
    url: str | None
    author: str | None
    text: str | None


class SourcePage(Struct):
    """`cursor` gets the next page, and is null on the last. The items are the same wherever they were read."""

    items: list[SourcePost]
    cursor: str | None
    read_from: Literal["hbase", "catalog"]


def posts_of(project: Project, source: str, count: int, cursor: str | None = None) -> SourcePage:
    if not 1 <= count <= limits.COUNT:
        raise InvalidInput(f'"count" must be from 1 to {limits.COUNT}.')
    if not source:
        raise InvalidInput("Name the source whose posts to list.")
    after, stored = _place_in(cursor), None
    if project.posts:
        # The copier logs the outage.
        with suppress(Unavailable):
            stored = _from_store(project, project.posts, source, count + 1, after)
    posts = _from_catalog(project, source, count + 1, after) if stored is None else stored
    following = "{}_{}".format(*posts[count - 1].place) if len(posts) > count else None
    return SourcePage([_shown(post) for post in posts[:count]], following, "catalog" if stored is None else "hbase")


def _from_store(project: Project, store: PostStore, source: str, count: int, after: Place | None) -> list[Post] | None:
    """What the store has yet to copy is laid over its rows, so that an acknowledged edit shows at once."""
    if (position := store.position()) > project.log.last_position() or not position:
        return None
    asked = count
    while True:
        rows = store.newest(source, asked, after)
        # Read after the rows, so that it covers any post that was being moved while they were scanned.
        tail = project.log.read(position, BEHIND_RECORDS)
        if len(tail.positions) == BEHIND_RECORDS or len(changed := set(changed_in(tail)[0])) > BEHIND_POSTS:
            return None
        posts = [post for post in rows if post.place.id not in changed]
        if len(posts) >= count or len(rows) < asked:
            break
        asked = max(count + len(changed), 2 * asked)
    if changed:
        with project.follower.reading() as engine:
            fresh = filter(None, posts_now(engine, list(changed)).values())
        posts += (post for post in fresh if post.source == source and _follows(post.place, after))
    return sorted(posts, key=lambda post: post.place.order())[:count]


def _from_catalog(project: Project, source: str, count: int, after: Place | None) -> list[Post]:
    with project.follower.reading() as engine:
        catalog = engine.state.catalog
        sources, size = catalog.column("source", TextColumn), len(catalog)
        if (code := sources.vocabulary.codes.get(source)) is None:
            return []
        items = np.flatnonzero((sources.codes[:size] == code) & catalog.offered[:size])
        dates = catalog.column("published", NumberColumn).values[items]
        times = np.where(np.isnan(dates), UNDATED, np.round(np.nan_to_num(dates) * 1000).astype(np.int64))
        # Only those that tie with the page's edges need their ids compared.
        older = times[times < after.time] if after else times
        oldest = np.partition(older, -count)[-count] if len(older) >= count else UNDATED
        near = (times >= oldest) & (times <= after.time if after else True)
        places = map(Place, times[near].tolist(), (catalog.ids.texts[item] for item in items[near].tolist()))
        page = heapq.nsmallest(count, (place for place in places if _follows(place, after)), key=Place.order)
        return list(filter(None, posts_now(engine, [place.id for place in page]).values()))


def _follows(place: Place, after: Place | None) -> bool:
    return after is None or place.order() > after.order()


def _shown(post: Post) -> SourcePost:
    published = None if post.place.time == UNDATED else format_time(post.place.time / 1000)
    texts = {name: post.fields.get(name) or None for name in FIELDS}
    return SourcePost(id=post.place.id, published=published, **texts)


def _place_in(cursor: str | None) -> Place | None:
    if not cursor:
        return None
    time, _, id = cursor.partition("_")
    with suppress(ValueError):
        if UNDATED <= int(time) < -UNDATED and 0 < len(id) <= limits.ID_LENGTH:
            return Place(int(time), id)
    raise InvalidInput("This is not the cursor of an earlier page. Leave it out to start again.")
