"""The compiler's graph, kept in the shape in which a person would write it.

Nothing is rearranged for speed, a `name` node remembers the variable that held a value, and the
language's functions stay whole, under their upper-case names.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from popmodel.compiler.graph import COMPARISONS, Graph, Node, Operand, ancestors
from popmodel.translation.numbers import apply

CONDITIONS = (*COMPARISONS, "and", "or")
_FLOOR = 1e-100  # The distributions raise some arguments to at most this, against rounding.


class Leaf(NamedTuple):
    """`kind` is "column", "variable", "supplied", "own", or what is indexed, such as "THETA"."""

    kind: str
    key: str


class Terms(Graph):
    def __init__(self) -> None:
        super().__init__()
        self.idioms = _IDIOMS

    def leaf(self, kind: str, key: object) -> Node:
        return leaf(self, kind, key)

    def simplify(self, op: str, args: tuple[Node, ...]) -> "Operand | None":
        first, last, constants = args[0], args[-1], [x.constant for x in args]
        if op == "name":
            return first if _needs_no_name(first) else None
        if None not in constants and op != "select":
            value = float(apply(op, *(x.data for x in args)))
            return value if is_short(value) or value in (last.data, -last.data) else None
        match op, *constants:
            case ("max", _, float(floor)) if 0 <= floor <= _FLOOR:
                return first
            case ("pow" | "div", _, 1):
                return first
            case ("pow", _, 0):
                return 1.0
            case ("div", 0, _):
                return 0.0
            case ("div", _, _):
                odds = first.op == "exp" and last.op == "add" and first in last.args
                logistic = odds and 1 in (part.constant for part in last.args)
                return first.args[0].apply("expit") if logistic else None
            case ("mul", _, _) if first is last:
                return first.args[0] if first.op == "sqrt" else first.apply("pow", 2)
            case ("mul", None, float(factor)) if factor < 0:
                return last * first
            case ("select", None, _, float(other)) if math.isnan(other):
                return args[1]
            case ("select", None, float(), _) if _repeats_default(*args):
                return last
            case ("not", _):
                return _negated(first)
        simpler = _simpler_sum(op, first, last)
        return super().simplify(op, args) if simpler is None else simpler


def leaf(graph: Graph, kind: str, key: object) -> Node:
    return graph.node("leaf", data=Leaf(kind, str(key)))


def named(node: Node, name: str) -> Node:
    own = node.data == Leaf("variable", name)
    return node if own else node.graph.node("name", node, data=name)


def bare(node: Node) -> Node:
    while node.op == "name":
        node = node.args[0]
    return node


def leaves(roots: Iterable[Node], *kinds: str) -> list[Node]:
    """Those of these kinds, or else all."""
    found = (x for x in ancestors(roots) if x.op == "leaf")
    return [x for x in found if not kinds or x.data.kind in kinds]


def reads(node: Node, others: Iterable[Node]) -> bool:
    return not set(ancestors([node])).isdisjoint(others)


def at(node: Node, values: Mapping[Node, Operand]) -> Node:
    """The node with other values in place of some of its parts."""
    new = {part: node.graph.lift(value) for part, value in values.items()}
    for part in ancestors([node], lambda x: () if x in values else x.args):
        if part not in new:
            new[part] = rebuilt(part, [new[x] for x in part.args])
    return new[node]


def rebuilt(node: Node, args: Sequence[Node]) -> Node:
    """A variable that has become a mere copy of another loses its name."""
    if node.op == "name" and args[0] is not node.args[0] and args[0].op in ("name", "leaf"):
        return args[0]
    return node.graph.node(node.op, *args, data=node.data)


def total(graph: Graph, terms: Iterable[Operand]) -> Node:
    """In the given order."""
    return sum(map(graph.lift, terms), graph.lift(0))


def product(graph: Graph, factors: Iterable[Node]) -> Node:
    return math.prod(factors, start=graph.lift(1))


def summands(node: Node, sign: int = 1) -> list[tuple[int, Node]]:
    if node.op == "neg":
        return summands(node.args[0], -sign)
    if node.op in ("add", "sub"):
        right = -sign if node.op == "sub" else sign
        return summands(node.args[0], sign) + summands(node.args[1], right)
    return [(sign, node)]


def factors(node: Node, deep: bool, power: int = 1) -> list[tuple[int, Node]]:
    """Each with the power 1 or -1. If `deep`, variables that hold products are opened."""
    inner = bare(node) if deep else node
    if inner.op in ("mul", "div"):
        right = -power if inner.op == "div" else power
        return factors(inner.args[0], deep, power) + factors(inner.args[1], deep, right)
    return [] if node.constant == 1 else [(power, node)]


def exponential(node: Node, scale: float = 1.0) -> Node:
    """exp(scale * node), with the logarithms in the node undone."""
    inner = bare(node)
    match inner.op, *(x.constant for x in inner.args):
        case "log", _ if scale == 1:
            return inner.args[0]
        case "neg", _:
            return exponential(inner.args[0], -scale)
        case ("mul", float(factor), _) | ("mul", _, float(factor)) if abs(factor) == 2:
            return exponential(inner.args[inner.args[0].constant == factor], scale * factor)
        case "select", *_:
            return inner.args[0].where(*(exponential(arm, scale) for arm in inner.args[1:]))
    return (scale * node).exp()


def is_short(value: float) -> bool:
    return len(repr(value)) <= 8


def _needs_no_name(node: Node) -> bool:
    """Loop counters and switches must be seen as the numbers that they are."""
    return node.constant is not None and node.constant.is_integer()


def _is_level(node: Node) -> bool:
    """Whether it chooses among whole numbers."""
    return node.op == "select" and all(_needs_no_name(x) or _is_level(x) for x in node.args[1:])


def _repeats_default(condition: Node, then: Node, otherwise: Node) -> bool:
    """Whether a choice among the values of one item gives one of them what it would get anyway."""
    tests = [condition]
    while otherwise.op == "select":
        tests.append(otherwise.args[0])
        otherwise = otherwise.args[2]
    plain = all(x.op == "==" and x.args[1].constant is not None for x in tests)
    one_item = plain and len({x.args[0] for x in tests}) == 1
    return one_item and otherwise is then and condition not in tests[1:]


def _negated(condition: Node) -> Node:
    first, last = (condition.args[k] for k in (0, -1)) if condition.args else (condition,) * 2
    match condition.op:
        case "and" | "or":
            return (~first).apply("or" if condition.op == "and" else "and", ~last)
        case "<" | "<=":
            return last.apply("<=" if condition.op == "<" else "<", first)
        case "==" | "!=":
            return first.apply("!=" if condition.op == "==" else "==", last)
    return condition.equals(0)


def _simpler_sum(op: str, first: Node, last: Node) -> "Operand | None":
    if op == "sub" and bare(first) is bare(last):
        return 0.0
    if op == "sub" and last.op == "sub" and last.args[0] is first:
        return last.args[1]
    if op in ("add", "sub") and _is_level(first) and _needs_no_name(last):
        return first.args[0].where(*(arm.apply(op, last) for arm in first.args[1:]))
    if op in ("add", "sub") and (last.op == "neg" or (last.constant or 0) < 0):
        return first.apply("sub" if op == "add" else "add", -last)
    shifted = first.op in ("add", "sub") and _needs_no_name(first.args[1])
    if op in ("add", "sub", "==") and shifted and _needs_no_name(last):
        inner, shift = first.args[0], first.args[1].data * (1 if first.op == "add" else -1)
        if op == "==":
            return inner.equals(last.data - shift)
        return inner + (shift + last.data * (1 if op == "add" else -1))
    return None


def _normal_terms(residual: Node, variance: Node) -> tuple[Node, Node]:
    residual, variance = named(residual, "RES"), named(variance, "VAR")
    two_pi = named(residual.graph.lift(2 * math.pi), "TWO_PI")
    whole = -0.5 * (residual * residual / variance + (two_pi * variance).log())
    return residual.graph.lift(0), whole


def _choose(uniform: Node, probabilities: Sequence[Node]) -> Node:
    possible = {k: p for k, p in enumerate(probabilities, 1) if bare(p).constant != 0}
    first, *others = possible
    chosen = uniform.graph.lift(first)
    for number, below in zip(others, accumulate(possible.values()), strict=False):
        chosen = (uniform >= below).where(number, chosen)
    return chosen


_IDIOMS: dict[str, Callable[..., object]] = {
    "log_gamma": lambda x: x.apply("GAMLN"),
    "log_rising": lambda r, n: (r + n).apply("GAMLN") - r.apply("GAMLN") - n * r.log(),
    "log1p": lambda x: (1 + x).log(),
    "normal_cdf": lambda z: z.apply("PHI"),
    "log_normal_cdf": lambda z: z.apply("PHI").log(),
    "normal_terms": _normal_terms,
    "choose": _choose,
}
