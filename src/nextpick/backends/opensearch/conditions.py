"""A bound condition in the query DSL.

SQL has a third truth value, so "is false" is not the complement of "is true", and each is translated by itself. What
the cluster cannot tell exactly gives two queries, and the items between them are left for the engine to decide.
"""

from collections.abc import Iterable
from typing import NamedTuple

from nextpick.backends.opensearch.mapping import HASHED, PLAIN, Json, keyword, number_field, plain_zero, text_field
from nextpick.backends.opensearch.painless import COMPARISONS, condition_scripts
from nextpick.expressions.tree import Call, Constant, Field, Node
from nextpick.search.interface import Untranslatable

ALL: Json = {"match_all": {}}
NONE: Json = {"match_none": {}}

_RANGES = {"=": ("gte", "lte"), "<": ("lt",), "<=": ("lte",), ">": ("gt",), ">=": ("gte",)}
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
# Python takes these for cases of i, s and k. The cluster folds only ASCII.
_FOLDED_TO_ASCII = "\u0130\u0131\u017f\u212a"
# No degree of latitude is shorter.
_KM_PER_DEGREE = 111.19


class Bounds(NamedTuple):
    """Every item of `sure` matches, and none outside `possible`."""

    sure: Json
    possible: Json


UNDECIDED = Bounds(NONE, ALL)


def bounds(condition: Node, wanted: bool = True) -> Bounds:
    """Of the items for which the condition has this truth value."""
    match condition:
        case Constant(value=value):
            return _exactly(ALL if value is wanted else NONE)
        case Field(name=name):
            return _exactly({"term": {number_field(name): float(wanted)}})
        case Call(name="not", arguments=(inner,)):
            return bounds(inner, not wanted)
        case Call(name="and" | "or" as name, arguments=parts):
            join = all_of if (name == "and") == wanted else any_of
            sures, possibles = zip(*(bounds(part, wanted) for part in parts), strict=True)
            return Bounds(join(sures), join(possibles))
        case Call(name="is_null", arguments=(Field(name=name),)):
            return _exactly(none_of(_exists(name)) if wanted else _exists(name))
        case Call(name=name, arguments=arguments) if name in (*COMPARISONS, "overlap", "like", "ilike"):
            if any(isinstance(argument, Constant) and argument.value is None for argument in arguments):
                return _exactly(NONE)
    if not (native := _native(condition)):
        return _scripted(condition, wanted)
    name, holds = native
    if wanted:
        return holds
    return Bounds(all_of([_exists(name), none_of(holds.possible)]), all_of([_exists(name), none_of(holds.sure)]))


def all_of(queries: Iterable[Json]) -> Json:
    kept = [query for query in queries if query != ALL]
    return NONE if NONE in kept else {"bool": {"filter": kept}} if kept[1:] else kept[0] if kept else ALL


def any_of(queries: Iterable[Json]) -> Json:
    kept = [query for query in queries if query != NONE]
    return ALL if ALL in kept else {"bool": {"should": kept}} if kept[1:] else kept[0] if kept else NONE


def none_of(query: Json) -> Json:
    return NONE if query == ALL else ALL if query == NONE else {"bool": {"must_not": query}}


def _exactly(query: Json) -> Bounds:
    return Bounds(query, query)


def _exists(name: str) -> Json:
    return {"exists": {"field": number_field(name)}}


def _native(condition: Node) -> tuple[str, Bounds] | None:
    """For a test of one field against constants: the field, and where the test is true."""
    if not isinstance(condition, Call) or not condition.arguments:
        return None
    operator, (field, *rest) = condition.name, condition.arguments
    if isinstance(field, Constant) and operator in (*COMPARISONS, "overlap"):
        operator, field, rest = _MIRRORED.get(operator, operator), rest[0], [field]
    values = [node.value for node in rest if isinstance(node, Constant)]
    if not isinstance(field, Field) or len(values) < len(rest):
        return None
    name, textual = field.name, field.kind in ("text", "list")
    if operator in ("like", "ilike"):
        return name, _like(text_field(name), values[0], "".join(values[1:]), operator == "ilike")
    if textual and operator in ("=", "overlap"):
        texts = [values[0]] if isinstance(values[0], str) else values[0]
        return name, _exactly({"terms": {text_field(name): list(map(keyword, texts))}})
    if operator == "in":
        return name, _exactly({"terms": {number_field(name): list(map(plain_zero, values))}})
    if not textual and operator in _RANGES:
        return name, _exactly({"range": {number_field(name): dict.fromkeys(_RANGES[operator], plain_zero(values[0]))}})
    return None


def _like(field: str, pattern: str, escape: str, ignore_case: bool) -> Bounds:
    exact, loose, characters = PLAIN, PLAIN, iter(pattern)
    for character in characters:
        if character != escape and character in "%_":
            piece = "*" if character == "%" else "?"
        else:
            character = next(characters, escape) if character == escape else character
            piece = f"\\{character}" if character in "*?\\" else character
        has_unknown_cases = ignore_case and not character.isascii() and character.lower() != character.upper()
        exact, loose = exact + piece, loose + ("?" if has_unknown_cases else piece)
    sure, close = ({"wildcard": {field: {"value": text, "case_insensitive": ignore_case}}} for text in (exact, loose))
    possible: list[Json] = [close, {"prefix": {field: HASHED}}]
    if ignore_case:
        possible.append({"regexp": {field: f".*[{_FOLDED_TO_ASCII}].*"}})
    return Bounds(sure, any_of(possible))


def _scripted(condition: Node, wanted: bool) -> Bounds:
    try:
        scripts = condition_scripts(condition, wanted)
    except Untranslatable:
        return UNDECIDED
    band = _latitudes(condition) if wanted else ALL
    return Bounds(*(all_of([band, {"script": {"script": script}}]) for script in scripts))


def _latitudes(condition: Node) -> Json:
    """A script runs on every item that nothing cheaper has ruled out."""
    match condition:
        case Call(name="<" | "<=", arguments=(Call(name="distance", arguments=ends), Constant(value=kilometres))):
            match sorted(ends, key=lambda end: isinstance(end, Constant)):
                case [Field(name=name), Constant(value=(lat, _))]:
                    reach = min(kilometres / _KM_PER_DEGREE + 1e-6, 180)
                    return {"range": {number_field(name): {"gte": lat - reach, "lte": lat + reach}}}
    return ALL
