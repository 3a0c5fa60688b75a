"""Typed words as a query, in any index's clauses."""

import math
from collections.abc import Mapping
from enum import IntEnum
from itertools import accumulate

from nextpick.search.interface import Clause, Clauses
from nextpick.search.tokens import is_unspaced, stems
from nextpick.text.stop_words import STOP_WORDS

MOST_WORDS = 32
ONE_TYPO_FROM, TWO_TYPOS_FROM = 4, 8
_MOST_OF = 0.6
# What each kind of match is worth. BM25 only orders equals, or a rare misspelling would beat the word itself.
_EXACT, _STEM, _PREFIX, _TYPO, _PHRASE, _BM25 = 1.0, 0.85, 0.6, 0.25, 0.3, 0.05
_MOST_WAYS = 6


class Looseness(IntEnum):
    """Each is tried only if the one before finds nothing."""

    AS_TYPED = 0
    TYPOS = 1
    MOST_WORDS = 2


def text_query(
    words: list[str], looseness: Looseness, clauses: Clauses[Clause], columns: Mapping[str, float]
) -> Clause:
    typed = words[:MOST_WORDS]
    # Loosely, a Chinese word is its characters, in any order.
    units = [unit for word in typed for unit in (word if looseness and is_unspaced(word) else [word])]
    if clauses.most and looseness:
        sizes = accumulate(len(columns) * (1 if is_unspaced(unit) else _MOST_WAYS) for unit in units)
        units = [unit for unit, size in zip(units, sizes, strict=True) if size <= clauses.most]
    needed: list[Clause] = []
    optional: list[Clause] = []
    for place, word in enumerate(units, 1):
        unfinished = place == len(units) or (looseness > 0 and len(word) > 2)
        matches = [
            clauses.boosted(_word(clauses, column, word, unfinished, typos=looseness > 0), weight)
            for column, weight in columns.items()
        ]
        (optional if word in STOP_WORDS else needed).append(clauses.best(matches, 0.1))
    if not needed:
        needed, optional = optional, []
    if not needed:
        return clauses.among([], 0)
    least = math.ceil(_MOST_OF * len(needed)) if looseness == Looseness.MOST_WORDS else len(needed)
    in_order = [token for word in typed for token in (word if is_unspaced(word) else [word])]
    if len(typed) > 1:
        optional += [clauses.phrase(column, in_order, _PHRASE * weight) for column, weight in columns.items()]
    return clauses.every([clauses.some(needed, least)], optional)


def _word(clauses: Clauses[Clause], column: str, word: str, unfinished: bool, typos: bool) -> Clause:
    ways = [clauses.term(column, word, _EXACT, _BM25)]
    if is_unspaced(word):
        if len(word) > 1:
            ways.append(clauses.phrase(column, list(word), _STEM))
        return clauses.best(ways)
    ways += [clauses.term(column, stem, _STEM, _BM25) for stem in stems([word]) if stem != word]
    if unfinished:
        ways.append(clauses.near(column, word, 0, _PREFIX, prefix=True))
    # Another number is another thing, not a slip.
    if typos and word.isalpha():
        for distance in range(1, 1 + (len(word) >= ONE_TYPO_FROM) + (len(word) >= TWO_TYPOS_FROM)):
            ways.append(clauses.near(column, word, distance, 2 * _TYPO / distance, prefix=False))
        if unfinished and len(word) > ONE_TYPO_FROM:
            ways.append(clauses.near(column, word, 1, _TYPO, prefix=True))
    return clauses.best(ways)
