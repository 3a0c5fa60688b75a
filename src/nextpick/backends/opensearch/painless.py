"""A bound expression as a Painless script, which repeats our arithmetic in double precision.

The cluster's own decay functions round to single precision, where all far items tie at 0, and know nothing of SQL's
null. Here a number, a date and a truth value are doubles, with NaN for null. A text is a list of one. Every value of
the user's is a parameter, so it stays data, and expressions of one shape share one compiled script.
"""

from functools import reduce
from typing import Any

from nextpick.backends.opensearch.mapping import Json, keyword, longitude_field, number_field, text_field
from nextpick.backends.opensearch.painless_functions import definitions
from nextpick.expressions.tree import Call, Constant, Decay, Field, Kind, Node, walk
from nextpick.search.interface import Untranslatable

# The cluster's default for script.max_size_in_bytes.
LONGEST_SCRIPT = 65_535
NULL_SCORE = -1.7976931348623157e308
COMPARISONS = {"=": "==", "<": "<", "<=": "<=", ">": ">", ">=": ">="}

_TYPES = {"text": "List", "list": "List", "point": "double[]"}
_FORMULAS = {
    **{name: f"finite(Math.{name}({{}}))" for name in ("abs", "ceil", "exp", "floor", "log10", "sqrt")},
    "ln": "finite(Math.log({}))",
    "log2": "finite(binaryLog({}))",
    "sign": "Math.signum({})",
    "negate": "-{}",
    "/": "finite({} / {})",
    "%": "finite({} % {})",
    "pow": "finite(power({}, {}))",
    "point": "place({}, {})",
    "add_months": "addMonths({}, {})",
    "distance": "arc({}, {})",
    "not": "1 - {}",
    "number": "{}",
    "list": "{}",
    "overlap": "share({}, {})",
}
_FOLDS = {
    "+": "{} + {}",
    "*": "{} * {}",
    "least": "least({}, {})",
    "greatest": "greatest({}, {})",
    "and": "both({}, {})",
    "or": "either({}, {})",
}
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}
# Java and NumPy may differ in the last digit of these.
_INEXACT = frozenset({"exp", "ln", "log2", "log10", "pow", "distance"})
_CLOSE = 1e-9


def score_script(score: Node) -> Json:
    script = _Script()
    value = script.value(score)
    return script.returning(f"Double.isNaN({value}) ? {NULL_SCORE} : {value} + 0.0")


def condition_scripts(condition: Node, wanted: bool) -> tuple[Json, Json]:
    """Whether the condition surely has this truth value, and whether it may. They differ where rounding could tell."""
    script = _Script()
    holds = f"{script.value(condition)} == {int(wanted)}"
    inexact = any(isinstance(node, Decay) or getattr(node, "name", "") in _INEXACT for node in walk(condition))
    if not (inexact and isinstance(condition, Call) and condition.name in COMPARISONS):
        return (exact := script.returning(holds)), exact
    if condition.arguments[0].kind in _TYPES:
        return (exact := script.returning(holds)), exact
    a, b = map(script.value, condition.arguments)
    close = f"Math.abs({a} - {b}) <= {_CLOSE} * Math.abs({b})"
    return script.returning(f"{holds} && !({close})"), script.returning(f"{holds} || {close}")


class _Script:
    """One statement for each distinct node."""

    def __init__(self) -> None:
        self._statements: list[str] = []
        self._names: dict[Node, str] = {}
        self._constants: list[Any] = []

    def returning(self, result: str) -> Json:
        body = f"List c = params.c; {' '.join(self._statements)} return {result};"
        if len(source := definitions(body) + body) > LONGEST_SCRIPT:
            raise Untranslatable("The expression is too long for a script.")
        return {"source": source, "params": {"c": self._constants}}

    def value(self, node: Node) -> str:
        if isinstance(node, Constant):
            # Never shared: the script would then depend on which values happen to be equal.
            return self._assign(node.kind, self._constant(node))
        if node not in self._names:
            self._names[node] = self._assign(node.kind, self._formula(node))
        return self._names[node]

    def _assign(self, kind: Kind, formula: str) -> str:
        name = f"v{len(self._statements)}"
        self._statements.append(f"{_TYPES.get(kind, 'double')} {name} = {formula};")
        return name

    def _parameter(self, value: Any) -> str:
        self._constants.append(value)
        return f"c[{len(self._constants) - 1}]"

    def _constant(self, node: Constant) -> str:
        if node.kind in ("text", "list"):
            texts = [node.value] if isinstance(node.value, str) else node.value
            return self._parameter(None if texts is None else list(map(keyword, texts)))
        if node.kind == "point":
            return "place(given({}), given({}))".format(*map(self._parameter, node.value or (None, None)))
        return f"given({self._parameter(None if node.value is None else float(node.value))})"

    def _formula(self, node: Field | Call | Decay) -> str:
        if isinstance(node, Field):
            number = f"stored(doc, '{number_field(node.name)}')"
            if node.kind == "point":
                return f"place({number}, stored(doc, '{longitude_field(node.name)}'))"
            return f"texts(doc, '{text_field(node.name)}', {number})" if node.kind in _TYPES else number
        if isinstance(node, Decay):
            if node.value.kind == "point":
                distance = self.value(Call("number", "distance", (node.value, node.origin)))
            else:
                distance = f"Math.abs({self.value(node.value)} - {self.value(node.origin)})"
            settings = ", ".join(map(self.value, (node.scale, node.offset, node.decay)))
            return f"decayed({('linear', 'exp', 'gauss').index(node.shape)}, {distance}, {settings})"
        match node.name, node.arguments:
            case "length", (Field(name=name),):
                return f"stored(doc, '{number_field(name)}')"
            case "date_trunc", (date, Constant(value=unit)):
                return _start_of(unit, self.value(date))
            case "in", (value, *options):
                numbers = [option.value for option in options if isinstance(option, Constant)]
                return f"among({self.value(value)}, {self._parameter(numbers)})"
        return self._call(node, list(map(self.value, node.arguments)))

    def _call(self, node: Call, values: list[str]) -> str:
        name, kind = node.name, node.arguments[0].kind if node.arguments else "null"
        if name in _FORMULAS:
            return _FORMULAS[name].format(*values)
        if name in _FOLDS:
            return f"finite({reduce(lambda a, b: self._assign('number', _FOLDS[name].format(a, b)), values)})"
        if name == "round":
            return f"finite(rounded({values[0]}, {values[1] if values[1:] else 0.0}))"
        if name == "is_null":
            return f"{_is_missing(kind, values[0])} ? 1.0 : 0.0"
        if name in ("case", "coalesce"):
            result = values.pop()
            while values:
                chosen = values.pop()
                applies = f"{values.pop()} == 1" if name == "case" else f"!({_is_missing(node.kind, chosen)})"
                result = self._assign(node.kind, f"{applies} ? {chosen} : {result}")
            return result
        if name == "=" and kind == "text":
            return _FORMULAS["overlap"].format(*values)
        if name in COMPARISONS and kind != "text":
            a, b = values
            return f"truth({a} {COMPARISONS[name]} {b}, {a}, {b})"
        raise Untranslatable(f"The index cannot evaluate {name}.")


def _is_missing(kind: Kind, value: str) -> str:
    if kind in ("text", "list"):
        return f"{value} == null"
    return f"Double.isNaN({value}[0])" if kind == "point" else f"Double.isNaN({value})"


def _start_of(unit: str, date: str) -> str:
    if unit in _SECONDS:
        return f"multiple({date}, {_SECONDS[unit]})"
    if unit == "week":
        # 1970 began on a Thursday.
        return f"multiple({date} + 259200, 604800) - 259200"
    return f"firstDay({date}, {str(unit == 'year').lower()})"
