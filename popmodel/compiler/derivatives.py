"""Exact derivatives of the intermediate form, forward within a row and backward across rows."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from popmodel.compiler.exponential import adjoints
from popmodel.compiler.graph import (
    REDUCTIONS,
    ROWS,
    Carry,
    Node,
    Operand,
    ancestors,
    arguments,
    dependents,
    sources,
    substitute,
)
from popmodel.compiler.loops import Loop, loop
from popmodel.runtime.special import SPECIAL

# These can have an infinite slope where the value is finite or does not matter.
_SINGULAR = ("log", "sqrt", "pow", "div", "asin", "acos", "item", *SPECIAL)


def tangents(roots: Sequence[Node], seeds: Mapping[Node, Node]) -> list[Node]:
    """The roots' rates of change when the seeds' keys change at the given rates, within a row."""
    rates = dict(seeds)
    for node in ancestors(roots, arguments):
        if node not in rates and node.op != "loop":
            moving = [(k, rates[x]) for k, x in enumerate(_inputs(node)) if x in rates]
            if moving:
                rates[node] = node.graph.sum(_chain(node, k, rate, False) for k, rate in moving)
    return [rates.get(root, root.graph.lift(0)) for root in roots]


def gradient(root: Node, leaves: Sequence[Node], vital: Iterable[Node] = ()) -> list[Node]:
    """The derivatives of a subject's result; for a leaf that is a column, one on each row.

    `vital` nodes are those whose being NaN would spoil the result anyway.
    """
    graph = root.graph
    active = dependents([root], leaves)
    nodes = [node for node in ancestors([root]) if node in active and node.op != "loop"]
    late = dependents([root], (node for node in nodes if node.op in REDUCTIONS))
    strict = set(ancestors([root, *vital], _propagating))
    parts: defaultdict[Node, list[Node]] = defaultdict(list, {root: [graph.lift(1)]})
    row_parts: defaultdict[Node, list[Node]] = defaultdict(list)

    def spread(group: Iterable[Node], into: defaultdict[Node, list[Node]]) -> None:
        for node in sorted(group, key=lambda node: -node.number):
            if node.op == "expm":
                items = (graph.node("item", node, data=k) for k in range(len(node.args)))
                slopes = adjoints(node, [graph.sum(into[item]) for item in items])
                for x, slope in zip(node.args, slopes, strict=True):
                    into[x].append(slope)
                continue
            adjoint = graph.sum(into[node])
            for k, x in enumerate(() if node.op in REDUCTIONS else _inputs(node)):
                if x in active:
                    into[x].append(graph.lift(_chain(node, k, adjoint, node in strict)))

    spread(late, parts)
    for node in nodes:
        if node.op == "total":
            row_parts[node.args[0]] += parts[node]
    returning = {node: graph.fresh("carry") for node in nodes if node.op == "carry"}
    for carry, back in returning.items():
        row_parts[graph.carries[carry].following].append(back)
    spread((node for node in nodes if node.varies & ROWS), row_parts)
    for carry, back in returning.items():
        last = graph.sum(parts[carry.apply("final")])
        graph.carries[back] = Carry(last, graph.sum(row_parts[carry]), backward=True)
        if (first := graph.carries[carry].first) is not None:
            parts[first].append(back.apply("final"))
    early = [node for node in nodes if node not in late and not node.varies & ROWS]
    for node in early:
        parts[node].append(graph.sum(row_parts[node]).apply("total"))
    spread(early, parts)
    return [graph.sum((row_parts if leaf.varies & ROWS else parts)[leaf]) for leaf in leaves]


def _propagating(node: Node) -> Iterable[Node]:
    """The sources whose NaN would make this node NaN."""
    return () if node.op in ("select", "gate", "max", "min", "carry", "loop") else sources(node)


def _inputs(node: Node) -> tuple[Node, ...]:
    """What a node is differentiated in. The items of an `expm` are differentiated together."""
    if node.op == "item":
        return node.args[0].args if node.args[0].op == "loop" else ()
    return node.args


def _chain(node: Node, k: int, rate: Node, strict: bool) -> Operand:
    """`rate` times the slope of the node in its input k.

    A branch that is not taken may hold NaN, so unless `strict`, a rate of zero gives zero.
    """
    match node.op, k:
        case "select", 0:
            return 0.0
        case "select", _:
            return node.args[0].where(*((rate, 0.0) if k == 1 else (0.0, rate)))
        case "max" | "min", _:
            a, b = node.args
            second = a < b if node.op == "max" else b < a
            return second.where(*((rate, 0.0) if k == 1 else (0.0, rate)))
    slope = _slope(node, k)
    return rate * slope if strict and node.op not in _SINGULAR else rate.apply("gate", slope)


def _slope(node: Node, k: int) -> Operand:
    x, last = node.args[0], node.args[-1]
    match node.op, k:
        case ("add", _) | ("sub", 0) | ("mod", 0):
            return 1.0
        case ("sub", 1) | ("neg", _):
            return -1.0
        case "mul" | "gate", _:
            return node.args[1 - k]
        case "div", _:
            return 1 / last if k == 0 else -node * (1 / last)
        case "exp" | "exp_of_negative" | "known_exp", 0:
            return node
        case "log", _:
            return 1 / x
        case "log10", _:
            return 1 / (x * math.log(10))
        case "expit", _:
            return node - node * node
        case "sqrt", _:
            return (x > 0).where(0.5 / node, 0)
        case "pow", _:
            return x.equals(0).where(0, node * (last / x if k == 0 else x.log()))
        case "abs", _:
            return (x < 0).where(-1, 1)
        case "mod", 1:
            return -(x / last).apply("trunc")
        case "sin", _:
            return x.apply("cos")
        case "cos", _:
            return -x.apply("sin")
        case "tan", _:
            return 1 + node * node
        case "asin" | "acos", _:
            return (1 if node.op == "asin" else -1) / (1 - x * x).sqrt()
        case "atan", _:
            return 1 / (1 + x * x)
        case "erfc", _:
            return -2 / math.sqrt(math.pi) * (-x * x).exp()
        case "ndtri", _:
            return math.sqrt(2 * math.pi) * (0.5 * node * node).exp()
        case "item", _:
            return _loop_slopes(x, k)[node.data]
        case op, _ if op in SPECIAL:
            return _difference(node, k)
    return 0.0  # Comparisons, logic and rounding are constant almost everywhere.


def _difference(node: Node, k: int) -> Node:
    """A central difference, for functions whose slope in a shape has no closed form."""
    x = node.args[k]
    step = x.equals(0).where(1e-8, 1e-5 * abs(x))

    def at(moved: Node) -> Node:
        return node.graph.node(node.op, *node.args[:k], moved, *node.args[k + 1 :])

    return (at(x + step) - at(x - step)) / (2 * step)


def _loop_slopes(node: Node, k: int) -> list[Node]:
    """The slopes of a loop's results in its argument k, from a loop that carries them along."""
    graph, body = node.graph, node.data
    assert isinstance(body, Loop)
    count = len(body.variables)
    if (node, k) not in body.slopes:

        def turn(variables: Sequence[Node]) -> tuple[Node, Sequence[Node]]:
            # Stand-ins keep apart two arguments that happen to be the same node.
            stand_ins = [graph.fresh("variable") for _ in node.args]
            condition, following = body.turn(stand_ins)
            seeds = dict(zip(stand_ins, variables[count:], strict=False))
            if k >= count:
                seeds[stand_ins[k]] = graph.lift(1)
            actual = dict(zip(stand_ins, (*variables[:count], *node.args[count:]), strict=True))
            condition, *after = substitute(
                (condition, *following, *tangents(following, seeds)), actual
            )
            return condition, after

        first: list[Operand] = [*node.args[:count], *(float(j == k) for j in range(count))]
        body.slopes[node, k] = loop(graph, first, turn)[count:]
    return body.slopes[node, k]
