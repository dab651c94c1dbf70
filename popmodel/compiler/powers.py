"""Writes a node as a sum of coefficients times powers or logarithms of some variables.

Success is a proof: the coefficients are nodes that do not depend on those variables.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from popmodel.compiler.graph import Node, ancestors, dependents

LOG = 0.0  # The power that stands for the logarithm.

# Pairs of a variable's number and its power. The empty product is the constant term.
Monomial: TypeAlias = tuple[tuple[int, float], ...]
Sum: TypeAlias = dict[Monomial, Node]
_Cases: TypeAlias = list[tuple[Node, Sum]]  # One of the conditions holds.


class _NoSuchForm(Exception):
    pass


def collect(
    root: Node, leaves: Sequence[Node], positive: bool = False, atoms: Sequence[Node] = ()
) -> Sum | None:
    """The variables are the leaves, or else `atoms`, through which alone the leaves may enter."""
    one = root.graph.lift(1)
    active = dependents([root], leaves)
    known: dict[Node, _Cases] = {
        x: [(one, {((k, 1.0),): one})] for k, x in enumerate(atoms or leaves)
    }
    try:
        for node in ancestors([root], lambda x: x.args if x in active and x not in known else ()):
            if node not in known:
                known[node] = (
                    _cases(node, known, active, positive) if node in active else [(one, {(): node})]
                )
    except _NoSuchForm:
        return None
    return {key: x for key, x in _merged(known[root]).items() if x.constant != 0}


def degree(found: Sum) -> float:
    """Infinite unless it is a polynomial."""
    if any(power not in (1, 2) for key in found for _, power in key):
        return float("inf")
    return max((sum(power for _, power in key) for key in found), default=0)


def _cases(node: Node, known: Mapping[Node, _Cases], active: set[Node], positive: bool) -> _Cases:
    parts = [known[arg] for arg in node.args]
    match node.op:
        case "select" if node.args[0] not in active:
            sides = (node.args[0], parts[1]), (~node.args[0], parts[2])
            return [(side & condition, x) for side, cases in sides for condition, x in cases]
        case "add" | "sub":
            a, b, zero = _merged(parts[0]), _merged(parts[1]), node.graph.lift(0)
            summed = {key: a.get(key, zero).apply(node.op, b.get(key, zero)) for key in a | b}
            return [(node.graph.lift(1), summed)]
        case "mul" | "gate":
            return _paired(node.op, *parts)
        case "div":
            return _paired("mul", parts[0], [(c, _raised(x, -1)) for c, x in parts[1]])
        case "neg":
            return [(c, {key: -x for key, x in terms.items()}) for c, terms in parts[0]]
        case "sqrt" if positive:
            return [(c, _raised(x, 0.5)) for c, x in parts[0]]
        case "log" if positive:
            return [(c, _logarithm(x)) for c, x in parts[0]]
        case "max" if positive and node.args[1].constant == 0:
            return [
                (c, {key: x.apply("max", 0)})
                for c, terms in parts[0]
                for key, x in [_single(terms)]
            ]
    raise _NoSuchForm


def _merged(cases: _Cases) -> Sum:
    terms = defaultdict(list)
    for condition, case in cases:
        for key, x in case.items():
            terms[key].append(condition.where(x, 0))
    return {key: xs[0].graph.sum(xs) for key, xs in terms.items()}


def _paired(op: str, a: _Cases, b: _Cases) -> _Cases:
    if len(a) == len(b) and all(x[0] is y[0] for x, y in zip(a, b, strict=True)):
        return [(c, _product(op, x, y)) for (c, x), (_, y) in zip(a, b, strict=True)]
    if len(a) > len(b):
        return [(c, _product(op, x, _merged(b))) for c, x in a]
    return [(c, _product(op, _merged(a), y)) for c, y in b]


def _product(op: str, a: Sum, b: Sum) -> Sum:
    terms = defaultdict(list)
    for first, x in a.items():
        for second, y in b.items():
            terms[_times(first, second)].append(x.apply(op, y))
    return {key: xs[0].graph.sum(xs) for key, xs in terms.items()}


def _times(a: Monomial, b: Monomial) -> Monomial:
    if not a or not b:
        return a or b
    powers = defaultdict[int, float](float)
    for variable, power in (*a, *b):
        powers[variable] += power
        if power == LOG or len(powers) > 2 or abs(powers[variable]) > 4:
            raise _NoSuchForm
    return tuple(sorted(item for item in powers.items() if item[1]))


def _single(terms: Sum) -> tuple[Monomial, Node]:
    left = [(key, x) for key, x in terms.items() if x.constant != 0] or [*terms.items()][:1]
    if len(left) != 1 or any(power == LOG for _, power in left[0][0]):
        raise _NoSuchForm
    return left[0]


def _raised(terms: Sum, exponent: float) -> Sum:
    key, x = _single(terms)
    return {tuple((k, power * exponent) for k, power in key): 1 / x if exponent < 0 else x.sqrt()}


def _logarithm(terms: Sum) -> Sum:
    key, x = _single(terms)
    return {(): x.log(), **{((k, LOG),): x.graph.lift(power) for k, power in key}}
