"""Puts one request's values into a tree, so that something which knows only the items can evaluate it."""

from collections.abc import Collection

from nextpick.core.times import parse_duration
from nextpick.expressions.evaluation import Evaluation, Scope
from nextpick.expressions.tree import FALSE, TRUE, Call, Constant, Decay, Field, Node, number

_LIVE = ("model", "count", "rate")


def bound(root: Node, scope: Scope, withheld: Collection[str] = ()) -> Node:
    """The same values, with all that does not vary by item worked out, and `age` written as arithmetic.

    Each `withheld` field becomes a call of "withheld".
    """
    evaluation = Evaluation(scope)

    def bind(node: Node) -> Node:
        if isinstance(node, Constant):
            return node
        if isinstance(node, Field):
            if node.owner != "item":
                return evaluation.constant(node)
            return Call(node.kind, "withheld") if node.name in withheld else node
        arguments = tuple(map(bind, node.arguments))
        if isinstance(node, Decay):
            value, origin, scale, offset, decay = arguments
            node = Decay(node.shape, value, origin, scale, offset, decay)
        elif node.name in _LIVE:
            return node
        else:
            node = Call(node.kind, node.name, arguments)
        if all(isinstance(argument, Constant) for argument in arguments):
            return evaluation.constant(node)
        return _simplified(node, scope.now) if isinstance(node, Call) else node

    return bind(root)


def _simplified(node: Call, now: float) -> Node:
    match node.name, node.arguments:
        case "and", conditions if FALSE in conditions:
            return FALSE
        case "or", conditions if TRUE in conditions:
            return TRUE
        case "age", (date, Constant(value=unit)):
            elapsed = Call("number", "+", (number(now), Call("number", "negate", (date,))))
            return Call("number", "/", (elapsed, number(parse_duration("1" + unit))))
    return node
