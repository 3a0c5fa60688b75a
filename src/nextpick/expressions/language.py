"""Compiles filters, scores and function_score documents. The results are immutable and cached."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextpick.core.errors import InvalidInput, TooLarge
from nextpick.core.times import parse_duration
from nextpick.expressions.evaluation import Evaluation, Scope
from nextpick.expressions.function_score.document import Document, read_document
from nextpick.expressions.numeric import Numbers
from nextpick.expressions.printing import to_text
from nextpick.expressions.schema import Schema
from nextpick.expressions.translation import translate
from nextpick.expressions.tree import MODEL, NULL, Call, Constant, Field, Node, operands, walk

__all__ = [
    "Filter",
    "FunctionScore",
    "Part",
    "Schema",
    "Scope",
    "Score",
    "Scored",
    "compile_filter",
    "compile_function_score",
    "compile_score",
]

MAX_JSON_LENGTH = 250_000
MAX_JSON_NESTING = 60
_CACHED = 256
# Single precision, in which Elasticsearch compares a score with min_score.
_MIN_SCORE_SLACK = 1e-7


class Part(NamedTuple):
    text: str
    values: NDArray[Any]


class Scored(NamedTuple):
    """`dropped` marks the rows that the query or min_score excludes. Their scores are NaN."""

    scores: Numbers
    dropped: NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Expression:
    """`counts` holds each event type that is counted, with its window in seconds."""

    text: str
    tree: Node
    uses_model: bool
    item_fields: frozenset[str]
    user_fields: frozenset[str]
    params: frozenset[str]
    counts: frozenset[tuple[str, float]]


@dataclass(frozen=True, slots=True)
class Filter(Expression):
    def evaluate(self, scope: Scope) -> NDArray[np.bool_]:
        """Which rows pass. As in SQL, null does not."""
        # A table whose fields are not all at hand may know a cheaper way than to read every row.
        if (sieve := getattr(scope.table, "sieve", None)) and (passed := sieve(self, scope)) is not None:
            return passed  # type: ignore[no-any-return]
        return Evaluation(scope).holds(self.tree)

    def parts(self, scope: Scope) -> list[Part]:
        """Each condition of the outermost AND, and the rows that pass it."""
        evaluation = Evaluation(scope)
        return [Part(to_text(part), evaluation.holds(part)) for part in operands(self.tree, "and")]


@dataclass(frozen=True, slots=True)
class Score(Expression):
    def evaluate(self, scope: Scope) -> Numbers:
        """Each row's score: finite, or NaN for null."""
        return Evaluation(scope).numbers(self.tree)

    def parts(self, scope: Scope) -> list[Part]:
        """Each factor of the outermost product, or term of the outermost sum, and its values."""
        return _score_parts(self.tree, scope)


@dataclass(frozen=True, slots=True)
class FunctionScore(Expression):
    """`tree` and `text` are the score. `document` also holds the query and min_score."""

    document: Document

    @property
    def query(self) -> Filter:
        return Filter(to_text(self.document.query), self.document.query, **_reads([self.document.query]))

    def evaluate(self, scope: Scope) -> Scored:
        """Raises InvalidInput, as Elasticsearch fails, if a field_value_factor has no valid value for a row."""
        document, evaluation = self.document, Evaluation(scope)
        kept = evaluation.holds(document.query)
        if document.fault != NULL:
            faults = evaluation.numbers(document.fault)
            for row in np.flatnonzero(kept & ~np.isnan(faults))[:1]:
                ids = scope.table.texts("id")
                item = ids.vocabulary.texts[ids.codes[row]]
                raise InvalidInput(f"For the item {item!r}, {document.faults[int(faults[row])]}")
        scores = evaluation.numbers(self.tree)
        if document.min_score is not None:
            kept &= scores >= document.min_score - abs(document.min_score) * _MIN_SCORE_SLACK
        return Scored(np.where(kept, scores, np.nan), ~kept)

    def parts(self, scope: Scope) -> list[Part]:
        return _score_parts(self.tree, scope)


@lru_cache(maxsize=_CACHED)
def compile_filter(text: str, schema: Schema) -> Filter:
    tree = translate(text, schema, "boolean")
    return Filter(text, tree, **_reads([tree]))


@lru_cache(maxsize=_CACHED)
def compile_score(text: str, schema: Schema) -> Score:
    tree = translate(text, schema, "number")
    return Score(text, tree, **_reads([tree]))


def compile_function_score(document: Any, schema: Schema, has_model: bool = False) -> FunctionScore:
    """`document` is decoded JSON. The query's score is `model` if `has_model`, and otherwise 1."""
    _check_nesting(document)
    encoded = json.dumps(document, separators=(",", ":"), ensure_ascii=False, default=str)
    if len(encoded) > MAX_JSON_LENGTH:
        raise TooLarge(f"function_score has {len(encoded):,} characters, and the limit is {MAX_JSON_LENGTH:,}.")
    return _compile_json(encoded, schema, has_model)


def _check_nesting(document: Any) -> None:
    level = [document]
    for _ in range(MAX_JSON_NESTING + 1):
        groups = [
            value.values() if isinstance(value, dict) else value for value in level if isinstance(value, dict | list)
        ]
        if not groups:
            return
        level = [member for group in groups for member in group]
    raise TooLarge(f"function_score nests more than {MAX_JSON_NESTING} deep, the limit. Flatten it.")


@lru_cache(maxsize=_CACHED)
def _compile_json(encoded: str, schema: Schema, has_model: bool) -> FunctionScore:
    document = read_document(json.loads(encoded), schema, has_model)
    reads = _reads([document.score, document.query, document.fault])
    return FunctionScore(to_text(document.score), document.score, **reads, document=document)


def _score_parts(tree: Node, scope: Scope) -> list[Part]:
    evaluation = Evaluation(scope)
    parts = max(operands(tree, "*"), operands(tree, "+"), key=len)
    return [Part(to_text(part), evaluation.numbers(part)) for part in parts]


def _reads(trees: Iterable[Node]) -> dict[str, Any]:
    """Walking the trees also checks their limits, before anything recurses over them."""
    nodes = [node for tree in trees for node in walk(tree)]
    fields = {node for node in nodes if isinstance(node, Field)}
    counters = [node for node in nodes if isinstance(node, Call) and node.name in ("count", "rate")]
    return {
        "uses_model": MODEL in nodes,
        "item_fields": frozenset(field.name for field in fields if field.owner == "item"),
        "user_fields": frozenset(field.name for field in fields if field.owner == "user"),
        "params": frozenset(field.name for field in fields if field.owner == "params"),
        "counts": frozenset(count for counter in counters for count in _counted(counter)),
    }


def _counted(counter: Call) -> list[tuple[str, float]]:
    *event_types, window = (
        node.value for node in counter.arguments if isinstance(node, Constant) and node.kind == "text"
    )
    return [(event_type, parse_duration(window)) for event_type in event_types]
