"""Text queries on tantivy. Typed words never meet its parser, so no character has a special meaning."""

from dataclasses import dataclass

from tantivy import Document, Occur, Query, Schema, SchemaBuilder, Searcher

from nextpick.search.documents import ALL_COLUMNS, Words
from nextpick.search.interface import Matches

WRITER_BYTES = 30_000_000


def index_schema() -> Schema:
    builder = SchemaBuilder().add_integer_field("item", indexed=True, fast=True)
    builder.add_integer_field("title_length", fast=True)
    builder.add_boolean_field("unspaced", indexed=True)
    for column in ALL_COLUMNS:
        builder.add_text_field(column, tokenizer_name="whitespace")
    return builder.build()


def index_document(item: int, words: Words) -> Document:
    document = Document()
    document.add_integer("item", item)
    document.add_integer("title_length", words.title_length)
    document.add_boolean("unspaced", words.has_unspaced)
    for column, terms in words.columns.items():
        document.add_text(column, terms)
    return document


def needs_dictionary(searcher: Searcher) -> bool:
    """Whether any item has Chinese text. Where none has, no query makes a worker load the dictionary."""
    return searcher.doc_freq("unspaced", True) > 0


class TantivyClauses:
    most: int | None = None

    def __init__(self) -> None:
        self.schema = index_schema()

    def term(self, column: str, term: str, worth: float, bm25_share: float) -> Query:
        query = Query.term_query(self.schema, column, term, "freq")
        return self.every([Query.const_score_query(query, worth)], [Query.boost_query(query, bm25_share)])

    def phrase(self, column: str, terms: list[str], worth: float) -> Query:
        return Query.const_score_query(Query.phrase_query(self.schema, column, [*terms]), worth)

    def near(self, column: str, word: str, typos: int, worth: float, *, prefix: bool) -> Query:
        return Query.const_score_query(Query.fuzzy_term_query(self.schema, column, word, typos, prefix=prefix), worth)

    def among(self, items: list[int], worth: float) -> Query:
        return Query.const_score_query(Query.term_set_query(self.schema, "item", items), worth)

    def boosted(self, clause: Query, factor: float) -> Query:
        return Query.boost_query(clause, factor)

    def best(self, clauses: list[Query], others_share: float = 0.0) -> Query:
        return Query.disjunction_max_query(clauses, others_share)

    def some(self, clauses: list[Query], least: int) -> Query:
        return Query.boolean_query([(Occur.Should, clause) for clause in clauses], least)

    def every(self, needed: list[Query], optional: list[Query]) -> Query:
        musts = [(Occur.Must, clause) for clause in needed]
        return Query.boolean_query(musts + [(Occur.Should, clause) for clause in optional])


@dataclass(frozen=True)
class TantivyView:
    searcher: Searcher
    clauses: TantivyClauses
    note: str | None = None

    @property
    def has_unspaced(self) -> bool:
        return needs_dictionary(self.searcher)

    def matching(self, query: Query, limit: int) -> Matches:
        found = self.searcher.search(query, limit, count=False).hits
        places = [address for _, address in found]
        items, lengths = (self.searcher.fast_field_values(name, places) for name in ("item", "title_length"))
        return Matches(items, [score for score, _ in found], lengths)  # type: ignore[arg-type]
