"""A search from its words to its page."""

from dataclasses import replace as replace_fields
from functools import lru_cache, partial
from zlib import crc32

import numpy as np
from msgspec.structs import replace

from nextpick.core.errors import InvalidInput, Unavailable
from nextpick.core.requests import Request
from nextpick.ranking.answer import answer
from nextpick.ranking.pipeline import Ranking, Step
from nextpick.ranking.public import PublicRequest
from nextpick.ranking.rules.rule import Rule
from nextpick.ranking.scenario import Scenario, in_given_order
from nextpick.search.documents import ALL_COLUMNS, PUBLIC_COLUMNS
from nextpick.search.hits import EngineReader, Finder, Hits
from nextpick.search.interface import Gone, TextIndex, View
from nextpick.search.queries import Looseness, text_query
from nextpick.search.request import Found, Hit, Search
from nextpick.search.shortfalls import shortfalls
from nextpick.search.tokens import query_words, tokens

PLAIN_SEARCH = Scenario(params={"category": "text"}, filter="params.category IS NULL OR params.category IN category")
_REORDERED = 200
_FOR_USER = Scenario(repeats="allow")
_FOR_PERSON = Scenario(sources=("people",), repeats="allow")
# As much as a word in a title. An id such as 300 may be a title too.
_ID_WORTH = 3.0
_NOTES = {
    Looseness.TYPOS: "Nothing matches the words as typed, so these are near spellings.",
    Looseness.MOST_WORDS: "Nothing matches all the words, so these match most of them.",
}


def search(
    index: TextIndex, follower: EngineReader, asked: Search, request: Request, scenario: Scenario, now: float
) -> Found:
    """`request` is that of `asked`, after any check of what its sender may see."""
    found_in = partial(search_in, follower, asked, request, scenario, now)
    with shortfalls() as notes:
        try:
            try:
                found = found_in(view := index.view())
            except Gone:
                # A new copy took its place in the middle of the search.
                found = found_in(view := index.view())
        except Unavailable as failure:
            # If it was the engine's storage that failed, this fails again.
            found = found_in(view := index.stand_in(failure))
    if view.note or notes:
        found.fallback, found.note = True, " ".join(filter(None, (view.note, *notes, found.note)))
    return found


def search_in(
    follower: EngineReader, asked: Search, request: Request, scenario: Scenario, now: float, view: View
) -> Found:
    seal = f"{crc32(asked.q.encode()):08x}"
    loosenesses = list(Looseness)
    if request.cursor:
        loosenesses = [looseness for looseness in Looseness if request.cursor.startswith(f"{seal}{looseness:d}")]
        if not loosenesses:
            raise InvalidInput("The cursor is not from a search for these words. Leave it out to start again.")
        request = replace(request, cursor=request.cursor[len(seal) + 1 :])
    public = isinstance(request, PublicRequest)
    finder = Finder(follower, view, request, _for_search(scenario), now)
    with follower.reading() as engine:
        people = engine.settings.preset == "people"
        # A person's id may be an address or a phone number, which strangers must not be able to try.
        named = [] if people and public else engine.state.catalog.find([asked.q.strip()]).tolist()
    by_id = view.clauses.among(named, _ID_WORTH)
    words = query_words(asked.q) if view.has_unspaced else tokens(asked.q)
    for looseness in loosenesses:
        by_text = text_query(words, looseness, view.clauses, PUBLIC_COLUMNS if public else ALL_COLUMNS)
        hits, ranking = finder.eligible(view.clauses.some([by_text, by_id], 1))
        if len(hits.items):
            break
    else:
        return Found([])
    if asked.personalize and request.user is not None:
        hits = _reordered(hits, finder, _FOR_PERSON if people else _FOR_USER)
        ranking = finder.rank(hits, request, finder.scenario)
    with follower.reading():
        ranking = _only(hits, ranking)
        reply = answer(ranking, request, "")
    scores = dict(zip(hits.items.tolist(), hits.scores.tolist(), strict=True))
    page = zip(ranking.page.items.tolist(), reply.items, strict=True)
    cursor = f"{seal}{looseness:d}{reply.cursor}" if reply.cursor and len(hits.items) > len(reply.items) else None
    return Found([Hit(entry.id, scores[item], entry.fields) for item, entry in page], cursor, _NOTES.get(looseness))


@lru_cache(256)
def _for_search(scenario: Scenario) -> Scenario:
    """People search for what they have had, disliked or been served, too."""
    return in_given_order(replace(scenario, basis="everyone", serve_once=False))


def _reordered(hits: Hits, finder: Finder, scenario: Scenario) -> Hits:
    """The user's best match counts double, so taste can settle near ties but cannot bury a far better match."""
    best = Hits(hits.items[:_REORDERED], hits.scores[:_REORDERED])
    liked = finder.rank(best, type(finder.request)(user=finder.request.user), scenario).scored
    _, places, rows = np.intersect1d(best.items, liked.items, assume_unique=True, return_indices=True)
    scores = hits.scores.copy()
    scores[places] *= 1 + liked.scores[rows] / liked.scores.max(initial=1e-30)
    return Hits(hits.items, scores).best_first()


def _only(hits: Hits, ranking: Ranking) -> Ranking:
    """Promotions and some other rules bring in items of their own, which belong here only if they match."""
    matching = ranking.ranked.take(np.isin(ranking.ranked.items, hits.items))
    return replace_fields(ranking, steps=[*ranking.steps, Step(Rule(), matching)])
