"""The intermediate form: a graph of pure operations on doubles, in which repeats are one node.

Truth is 1 and falsehood 0. Statements do not exist here: a branch is a `select`, and whatever
outlives a record is a `carry`.
"""

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

# What a node's value varies with.
PARAMETERS, SUBJECTS, ROWS, DRAWS = 1, 2, 4, 8

_VARIES = {
    "parameter": PARAMETERS,
    "covariate": SUBJECTS,  # A column that is constant within each subject.
    "column": SUBJECTS | ROWS,
    "eta": SUBJECTS | DRAWS,
    "carry": SUBJECTS | ROWS,
    # The event loop keeps its place from row to row, in the lanes' own workspace.
    **dict.fromkeys(("advance", "state"), PARAMETERS | SUBJECTS | ROWS | DRAWS),
}
REDUCTIONS = ("total", "final")  # The sum over a subject's rows; a carry's value after the last.
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
FOLDS: dict[str, Callable[..., Any]] = {
    **COMPARISONS,
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide},
    **{"neg": np.negative, "abs": np.abs, "max": np.maximum, "min": np.minimum},
    **{"exp": np.exp, "log": np.log, "sqrt": np.sqrt, "pow": np.power, "trunc": np.trunc},
    **{"and": np.logical_and, "or": np.logical_or, "not": np.logical_not, "select": np.where},
}

Operand: TypeAlias = "Node | float"


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    graph: "Graph"
    number: int  # Larger than that of any argument.
    op: str
    args: tuple["Node", ...]
    data: Any
    varies: int  # At least this. Only `schedule` knows what flows in through a carry.

    @property
    def constant(self) -> float | None:
        return float(self.data) if self.op == "constant" else None

    def apply(self, op: str, *others: Operand) -> "Node":
        return self.graph.node(op, self, *others)

    def where(self, then: Operand, otherwise: Operand) -> "Node":
        return self.apply("select", then, otherwise)

    def equals(self, other: Operand) -> "Node":
        return self.apply("==", other)

    def exp(self) -> "Node":
        return self.apply("exp")

    def log(self) -> "Node":
        return self.apply("log")

    def sqrt(self) -> "Node":
        return self.apply("sqrt")

    def __add__(self, other: Operand) -> "Node":
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> "Node":
        return self.apply("sub", other)

    def __mul__(self, other: Operand) -> "Node":
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> "Node":
        return self.apply("div", other)

    def __rsub__(self, other: float) -> "Node":
        return self.graph.node("sub", other, self)

    def __rtruediv__(self, other: float) -> "Node":
        return self.graph.node("div", other, self)

    def __neg__(self) -> "Node":
        return self.apply("neg")

    def __abs__(self) -> "Node":
        return self.apply("abs")

    def __lt__(self, other: Operand) -> "Node":
        return self.apply("<", other)

    def __le__(self, other: Operand) -> "Node":
        return self.apply("<=", other)

    def __gt__(self, other: Operand) -> "Node":
        return self.graph.node("<", other, self)

    def __ge__(self, other: Operand) -> "Node":
        return self.graph.node("<=", other, self)

    def __and__(self, other: Operand) -> "Node":
        return self.apply("and", other)

    def __or__(self, other: Operand) -> "Node":
        return self.apply("or", other)

    def __invert__(self) -> "Node":
        return self.apply("not")

    def __bool__(self) -> bool:
        raise TypeError("a node has no truth value until its kernel runs")

    def __repr__(self) -> str:
        return f"<{self.op} {self.number}>"

    __radd__, __rmul__ = __add__, __mul__


@dataclass(frozen=True, slots=True)
class Carry:
    """A value that each row hands to the next, or to the one before it when `backward`."""

    first: Node | None  # None: whatever the subject before left, as in NM-TRAN.
    following: Node
    backward: bool = False


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}
        self.carries: dict[Node, Carry] = {}
        # A graph that is to be printed has its own spelling of some functions, by their names.
        self.idioms: Mapping[str, Callable[..., object]] = {}

    def simplify(self, op: str, args: tuple[Node, ...]) -> "Operand | None":
        return _simplify(op, args)

    def node(self, op: str, *operands: Operand, data: Hashable = None) -> Node:
        args = tuple(map(self.lift, operands))
        simpler = self.simplify(op, args) if args else None
        if simpler is not None:
            return self.lift(simpler)
        key = (op, args, repr(data) if op == "constant" else data)
        if key not in self._nodes:
            varies = combine(op, (arg.varies for arg in args))
            self._nodes[key] = Node(self, len(self._nodes), op, args, data, varies)
        return self._nodes[key]

    def lift(self, operand: Operand) -> Node:
        if isinstance(operand, Node):
            return operand
        return self.node("constant", data=float(operand) + 0.0)

    def fresh(self, op: str, label: str = "") -> Node:
        """A leaf that equals no other."""
        return self.node(op, data=(label, len(self._nodes)))

    def sum(self, terms: Iterable[Operand]) -> Node:
        """The slowest-varying terms are added first, so that their sum is computed least often."""
        ordered = sorted(map(self.lift, terms), key=lambda term: term.varies)
        return sum(ordered, self.lift(0))


def combine(op: str, varying: Iterable[int]) -> int:
    """What an operation's value varies with, given what its arguments do."""
    varies = _VARIES.get(op, 0)
    for part in varying:
        varies |= part
    if op in REDUCTIONS:
        return varies & ~ROWS | SUBJECTS
    # What could not be folded to a constant is computed with the parameters.
    return varies if varies or op in ("constant", "variable") else PARAMETERS


def sources(node: Node) -> tuple[Node, ...]:
    """A node's arguments or, for a carry, what it is set from."""
    carry = node.graph.carries.get(node)
    if carry is None:
        return node.args
    return (carry.following,) if carry.first is None else (carry.first, carry.following)


def ancestors(
    roots: Iterable[Node], parents: Callable[[Node], Iterable[Node]] = sources
) -> list[Node]:
    """The roots and all that they are computed from, arguments first."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for parent in parents(pending.pop()):
            if parent not in seen:
                seen.add(parent)
                pending.append(parent)
    return sorted(seen, key=lambda node: node.number)


def arguments(node: Node) -> tuple[Node, ...]:
    """As the `parents` of `ancestors`, this stays within one row."""
    return node.args


def users(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    """The nodes that read each node."""
    found: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in found:
        for source in sources(node):
            found[source].append(node)
    return found


def dependents(roots: Iterable[Node], leaves: Iterable[Node]) -> set[Node]:
    """The ancestors of the roots that depend on any of the leaves, on any row."""
    readers = users(ancestors(roots))
    return set(ancestors((leaf for leaf in leaves if leaf in readers), readers.__getitem__))


def substitute(roots: Iterable[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """The roots with some nodes replaced, within one row."""
    roots, new = list(roots), dict(replacements)
    for node in ancestors(roots, lambda node: () if node in replacements else node.args):
        if node not in new:
            new[node] = node.graph.node(node.op, *(new[a] for a in node.args), data=node.data)
    return [new[root] for root in roots]


def _simplify(op: str, args: tuple[Node, ...]) -> "Operand | None":
    constants = [arg.constant for arg in args]
    if op in FOLDS and None not in constants:
        with np.errstate(all="ignore"):
            return float(FOLDS[op](*constants))
    first, last = args[0], args[-1]
    match op, *constants:
        case ("add", 0, _) | ("mul" | "gate", 1, _) | ("and", 1, _) | ("or", 0, _):
            return last
        case ("add" | "sub", _, 0) | ("mul" | "div" | "gate", _, 1) | ("and", _, 1) | ("or", _, 0):
            return first
        case ("mul" | "gate" | "and", 0, _) | ("mul" | "gate" | "and", _, 0) | ("total", 0):
            return 0.0
        case ("or", 1, _) | ("or", _, 1):
            return 1.0
        case ("sub", 0, _) | ("mul" | "gate", -1, _):
            return -last
        case "mul" | "gate", _, -1:
            return -first
        case "gate", _, float(factor) if math.isfinite(factor):
            return first * last
        case "sub", 1, _ if last.op == "expit":  # Stays accurate where the probability nears 1.
            return (-last.args[0]).apply("expit")
        case "select", float(condition), _, _:
            return args[1] if condition else last
        case "select", _, _, _ if args[1] is last:
            return last
        case "and" | "or", _, _ if first is last:
            return first
        case ("neg" | "not", _) if first.op == op:
            return first.args[0]
        case "log", _ if first.op == "exp":
            return first.args[0]
        case "div", _, _ if first.varies & (PARAMETERS | DRAWS) and first.varies & ~last.varies:
            # The reciprocal can be computed further out. Arithmetic on data alone stays exact.
            return first * (1 / last)
    return None
