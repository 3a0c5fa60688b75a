"""Items as the console shows them. Each function holds the engine only briefly, since requests wait for it."""

from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from nextpick.control.project import Project
from nextpick.core.requests import Answer, Recommendation
from nextpick.state.counters import DISLIKED, LIKED, RATING_SUM, RATINGS


class Card(NamedTuple):
    """`standing` is "available", "unavailable", "deleted", "undescribed" or "unknown"."""

    id: str
    title: str
    categories: Sequence[str] = ()
    standing: str = "unknown"
    liked: float = 0
    disliked: float = 0
    rating: float | None = None


class Pick(NamedTuple):
    """`moved` is how many places it rose since an earlier list, and `is_new` that it was not on it."""

    card: Card
    item: Recommendation
    mark: str
    moved: int
    is_new: bool


def cards(project: Project, ids: Sequence[str]) -> dict[str, Card]:
    found = {id: Card(id, id) for id in ids}
    with project.follower.reading() as engine:
        catalog = engine.state.catalog
        for id in found:
            if (item := catalog.ids.codes.get(id)) is not None:
                tally = engine.state.counters.tallies[item].tolist()
                offered = "available" if catalog.offered[item] else "unavailable"
                standing = "deleted" if catalog.deleted[item] else offered if catalog.described[item] else "undescribed"
                rating = tally[RATING_SUM] / tally[RATINGS] if tally[RATINGS] > 0 else None
                title, categories = catalog.title(item)[:200], catalog.categories(item)[:6]
                found[id] = Card(id, title, categories, standing, tally[LIKED], tally[DISLIKED], rating)
    return found


def find_items(
    project: Project, words: str, order: str, start: int, count: int, *, in_ids: bool = True
) -> tuple[list[str], int]:
    """A page of the items whose id or title holds all the words, and how many there are. Unavailable ones count."""
    with project.follower.reading() as engine:
        catalog, size = engine.state.catalog, len(engine.state.catalog)
        column, ids, exact = catalog.titles(), catalog.ids.texts, catalog.ids.codes.get(words)
        titles, codes = column.vocabulary.texts, column.codes[:size].copy()
        whole_title = column.vocabulary.codes.get(words)
        wanted = catalog.described[:size] | catalog.offered[:size]
        merit = engine.state.counters.tallies[:size, LIKED].copy()
    # Both lists of texts only ever grow, so they can be read without the engine.
    if parts := words.casefold().split()[:8]:
        in_title = np.append(_holding(titles[:], parts), False)
        wanted &= (in_title[codes] | _holding(ids[:size], parts)) if in_ids else in_title[codes]
    if order == "newest":
        merit = np.arange(size, dtype=float)
    if words and whole_title is not None:
        merit[codes == whole_title] += np.ptp(merit) + 1
    if exact is not None:
        merit[exact] = np.inf
    items = np.flatnonzero(wanted)
    page = items[np.argsort(-merit[items], kind="stable")[start : start + count]]
    return [ids[item] for item in page.tolist()], len(items)


def item_named(project: Project, text: str) -> str:
    """The text itself if it is an id, or else the item with that title, or the best known with those words in it."""
    if not text.strip() or cards(project, [text])[text].standing != "unknown":
        return text
    if cards(project, [words := text.strip()])[words].standing != "unknown":
        return words
    # A part of an id names nothing: an event for a mistyped "12" must not go to the item "3120".
    return next(iter(find_items(project, words, "popular", 0, 1, in_ids=False)[0]), text)


def picks(project: Project, answer: Answer, earlier: Sequence[str] | None) -> list[Pick]:
    """`earlier` holds the marks of the list to compare with."""
    shown, places = cards(project, [item.id for item in answer.items]), {m: n for n, m in enumerate(earlier or ())}
    found = []
    for place, item in enumerate(answer.items):
        own = mark(item.id)
        is_new = earlier is not None and own not in places
        found.append(Pick(shown[item.id], item, own, places.get(own, place) - place, is_new))
    return found


def mark(id: str) -> str:
    """Stands for an id in an address, where a list of whole ids might not fit."""
    return f"{crc32(id.encode()):08x}"


def _holding(texts: list[str], parts: list[str]) -> np.typing.NDArray[np.bool_]:
    first, *others = sorted(parts, key=len, reverse=True)
    found = np.zeros(len(texts), np.bool_)
    candidates = [place for place, text in enumerate(texts) if first in text.casefold()]
    found[[place for place in candidates if all(part in texts[place].casefold() for part in others)]] = True
    return found
