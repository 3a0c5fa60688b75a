"""Evaluates a tree over columns.

A value that is the same for every item is a column of one row, which NumPy broadcasts. Arguments are folded
as they are evaluated, so memory does not grow with the number of factors.
"""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.core.errors import InvalidInput
from nextpick.core.fields import as_list, fit
from nextpick.core.times import parse_duration, parse_time
from nextpick.expressions import numeric, strings
from nextpick.expressions.geometry import great_circle
from nextpick.expressions.numeric import Numbers
from nextpick.expressions.table import Table, Vocabulary
from nextpick.expressions.tree import Call, Constant, Decay, Field, Kind, Node
from nextpick.expressions.truth import NO, UNKNOWN, YES, Truth, truth

_COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True, slots=True)
class Scope:
    """What an expression is evaluated for. Without `model`, the learned score is null."""

    table: Table
    user: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    now: float = float("nan")
    model: NDArray[np.floating[Any]] | None = None


class Evaluation:
    """One pass over a scope, which reads each field once however many nodes name it."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._fields: dict[Field, Any] = {}
        self._last_distance: tuple[Node, Node, Numbers] | None = None

    def holds(self, node: Node) -> NDArray[np.bool_]:
        """For each row, whether the condition is true."""
        with np.errstate(all="ignore"):
            return np.full(len(self._scope.table), self._value(node) == YES, np.bool_)

    def numbers(self, node: Node) -> Numbers:
        """A new array with a number, date or point for each row."""
        rows = len(self._scope.table)
        with np.errstate(all="ignore"):
            return np.full((rows, 2) if node.kind == "point" else rows, self._value(node), np.float64)

    def constant(self, node: Node) -> Constant:
        """The value of a node that is the same for every item."""
        with np.errstate(all="ignore"):
            value = self._value(node)
        if _missing(node.kind, value)[0]:
            return Constant(node.kind, None)
        match node.kind:
            case "text" | "list":
                texts = tuple(value.vocabulary.texts[code] for code in value.codes)
                return Constant(node.kind, texts[0] if node.kind == "text" else texts)
            case "boolean":
                return Constant(node.kind, bool(value[0] == YES))
            case "point":
                return Constant(node.kind, tuple(value[0].tolist()))
        return Constant(node.kind, float(value[0]))

    def _value(self, node: Node) -> Any:
        if isinstance(node, Constant):
            return _one(node.kind, node.value)
        if isinstance(node, Field):
            if node not in self._fields:
                self._fields[node] = self._column(node) if node.owner == "item" else self._given(node)
            return self._fields[node]
        if isinstance(node, Decay):
            return self._decay(node)
        if fold := numeric.FOLDS.get(node.name):
            return numeric.finite(reduce(fold, map(self._value, node.arguments)))
        if function := numeric.ELEMENTWISE.get(node.name):
            return numeric.finite(function(*map(self._value, node.arguments)))
        if node.name in ("case", "coalesce"):
            return self._choice(node)
        return self._condition(node) if node.kind == "boolean" else self._function(node)

    def _column(self, node: Field) -> Any:
        table = self._scope.table
        if node.name not in table.types and node.name != "id":
            return _one(node.kind, True if node.name == "available" else None)
        match node.kind:
            case "text":
                return table.texts(node.name)
            case "list":
                return table.lists(node.name)
            case "point":
                return table.points(node.name)
            case "boolean":
                values = table.numbers(node.name)
                return truth(values != 0, None if node.name == "available" else np.isnan(values))
        return table.numbers(node.name)

    def _given(self, node: Field) -> Any:
        value = (self._scope.user if node.owner == "user" else self._scope.params).get(node.name)
        if value is None or node.kind == "null":
            return _one(node.kind, None)
        try:
            value = fit(value, node.kind)
        except InvalidInput as error:
            raise InvalidInput(f"{node.owner}.{node.name}: {error}.") from None
        match node.kind:
            case "date":
                value = parse_time(value)
            case "point":
                value = value["lat"], value["lon"]
            case "list":
                value = as_list(value)
        return _one(node.kind, value)

    def _condition(self, node: Call) -> Truth:
        values, kind = map(self._value, node.arguments), node.arguments[0].kind
        result: Truth
        match node.name:
            case "and" | "or":
                fold, settled = (np.minimum, NO) if node.name == "and" else (np.maximum, YES)
                result = next(values)
                # As in `params.x IS NULL OR ...`, one value for all rows often settles it.
                while not (len(result) == 1 and result[0] == settled) and (other := next(values, None)) is not None:
                    result = fold(result, other)
            case "not":
                result = YES - next(values)
            case "is_null":
                result = truth(_missing(kind, next(values)))
            case "in":
                value = next(values)
                result = truth(np.isin(value, np.concatenate(list(values))), np.isnan(value))
            case "overlap":
                result = strings.overlap(*values)
            case "like" | "ilike":
                escape = "".join(_constants(node.arguments[2:]))
                result = strings.like(next(values), next(values), escape, node.name == "ilike")
            case "=" if kind == "text":
                result = strings.equal(*values)
            case _ if kind == "text":
                result = strings.ordered(_COMPARISONS[node.name], *values)
            case _:
                a, b = values
                result = truth(_COMPARISONS[node.name](a, b), _missing(kind, a) | _missing(kind, b))
        return result

    def _function(self, node: Call) -> Any:
        scope = self._scope
        match node.name:
            case "model":
                return _one("number", None) if scope.model is None else np.asarray(scope.model, np.float64)
            case "now":
                return _one("date", scope.now)
            case "distance":
                return self._distance(*node.arguments)
            case "count":
                return self._count(*_constants(node.arguments))
            case "rate":
                success, trial, window, prior, strength = _constants(node.arguments)
                return numeric.smoothed_rate(self._count(success, window), self._count(trial, window), prior, strength)
        value, settings = self._value(node.arguments[0]), _constants(node.arguments[1:])
        match node.name:
            case "number":
                return np.array([0.0, np.nan, 1.0])[value] if node.arguments[0].kind == "boolean" else value
            case "list":
                return strings.as_lists(value)
            case "lower" | "upper":
                return strings.rewritten(value, str.lower if node.name == "lower" else str.upper, Vocabulary())
            case "length":
                return strings.lengths(value)
            case "age":
                return numeric.finite((scope.now - value) / parse_duration("1" + settings[0]))
            case "date_trunc":
                return numeric.start_of(settings[0], value)
        raise AssertionError(f"No way to evaluate {node.name}")

    def _choice(self, node: Call) -> Any:
        """CASE and COALESCE, from the last option to the first, so that the first to apply wins."""
        options, vocabulary = list(node.arguments), Vocabulary()
        textual = node.kind in ("text", "list")
        result = self._value(options.pop())
        if textual:
            result = strings.rewritten(result, str, vocabulary)
        while options:
            chosen = self._value(options.pop())
            applies = self._value(options.pop()) == YES if node.name == "case" else ~_missing(node.kind, chosen)
            if textual:
                result = strings.choose(applies, chosen, result, vocabulary)
            else:
                result = np.where(applies[:, None] if node.kind == "point" else applies, chosen, result)
        return result

    def _decay(self, node: Decay) -> Numbers:
        if node.value.kind == "point":
            distance = self._distance(node.value, node.origin)
        else:
            distance = np.abs(self._value(node.value) - self._value(node.origin))
        return numeric.decayed(node.shape, distance, *map(self._value, (node.scale, node.offset, node.decay)))

    def _distance(self, a: Node, b: Node) -> Numbers:
        if self._last_distance is None or self._last_distance[:2] != (a, b):
            self._last_distance = a, b, great_circle(self._value(a), self._value(b))
        return self._last_distance[2]

    def _count(self, event_type: str, window: str) -> Numbers:
        return self._scope.table.count(event_type, parse_duration(window), self._scope.now)


def _constants(nodes: Iterable[Node]) -> list[Any]:
    return [node.value for node in nodes if isinstance(node, Constant)]


def _one(kind: Kind, value: Any) -> Any:
    match kind:
        case "text":
            return strings.one_text(value)
        case "list":
            return strings.one_list(value)
        case "boolean":
            return np.array([UNKNOWN if value is None else YES if value else NO])
        case "point":
            return np.array([value or (np.nan, np.nan)], np.float64)
    return np.array([np.nan if value is None else value], np.float64)


def _missing(kind: Kind, values: Any) -> NDArray[np.bool_]:
    if kind in ("text", "list"):
        return strings.missing(values)
    absent: NDArray[np.bool_] = values == UNKNOWN if kind == "boolean" else np.isnan(values)
    return absent[:, 0] if kind == "point" else absent
