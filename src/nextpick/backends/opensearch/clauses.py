"""Text queries in the query DSL. Typed words are only ever terms, so no character has a special meaning."""

from nextpick.backends.opensearch.mapping import Json

# The pattern for a prefix with a typo grows with the square of the word's length.
_LONGEST_SLIPPED_PREFIX = 40


class DslClauses:
    # A cluster allows 1,024 by default. The rest are for phrases and ids.
    most: int | None = 1000

    def term(self, column: str, term: str, worth: float, bm25_share: float) -> Json:
        query = {"term": {column: {"value": term, "boost": bm25_share}}}
        return {"function_score": {"query": query, "weight": worth, "boost_mode": "sum"}}

    def phrase(self, column: str, terms: list[str], worth: float) -> Json:
        return _worth({"match_phrase": {column: " ".join(terms)}}, worth)

    def near(self, column: str, word: str, typos: int, worth: float, *, prefix: bool) -> Json:
        if not prefix:
            # Left to itself, it would look at only 50 spellings.
            query: Json = {"fuzzy": {column: {"value": word, "fuzziness": typos, "rewrite": "constant_score"}}}
        elif typos and len(word) <= _LONGEST_SLIPPED_PREFIX:
            query = {"regexp": {column: {"value": f"{_one_slip(word)}.*", "flags": "NONE"}}}
        else:
            query = {"prefix": {column: word}}
        return _worth(query, worth)

    def among(self, items: list[int], worth: float) -> Json:
        return _worth({"terms": {"item": items}}, worth)

    def boosted(self, clause: Json, factor: float) -> Json:
        # A plain boost would not reach the weight in `term`.
        return {"function_score": {"query": clause, "weight": factor}}

    def best(self, clauses: list[Json], others_share: float = 0.0) -> Json:
        return {"dis_max": {"queries": clauses, "tie_breaker": others_share}}

    def some(self, clauses: list[Json], least: int) -> Json:
        return {"bool": {"should": clauses, "minimum_should_match": least}}

    def every(self, needed: list[Json], optional: list[Json]) -> Json:
        return {"bool": {"must": needed, "should": optional}}


def _worth(query: Json, score: float) -> Json:
    return {"constant_score": {"filter": query, "boost": score}}


def _one_slip(word: str) -> str:
    """A pattern for all that is one typo from a word of letters. A fuzzy query cannot match a prefix."""
    if not word:
        return ""
    first, rest = word[0], word[1:]
    swapped = f"|{rest[0]}{first}{rest[1:]}" if rest else ""
    return f"({first}{_one_slip(rest)}|.?{rest}|.{word}{swapped})"
