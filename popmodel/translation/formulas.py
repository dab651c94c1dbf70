"""Terms without branches, as text."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from popmodel.compiler.graph import COMPARISONS, Node
from popmodel.model.expressions import FUNCTIONS
from popmodel.translation.terms import Leaf

_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_INFIX = {"add": " + ", "sub": " - ", "mul": " * ", "div": " / ", "pow": "**"}
# How tightly each operator binds, and how tightly its left and right operands must.
_BINDING = {
    "add": (_SUM, _SUM, _SUM),
    "sub": (_SUM, _SUM, _PRODUCT),
    "mul": (_PRODUCT, _PRODUCT, _PRODUCT),
    "div": (_PRODUCT, _PRODUCT, _POWER),
    "pow": (_POWER, _ATOM, _ATOM),
}
_MIRRORED = {"<": ">", "<=": ">="}
_DOTTED = {"<": ".LT.", "<=": ".LE.", ">": ".GT.", ">=": ".GE.", "==": ".EQ.", "/=": ".NE."}
_NO_CHANCE = -1000.0  # A logarithm whose exponential is exactly zero.

Clauses = tuple[tuple[str, ...], ...]  # It holds if all the comparisons of any one clause do.


class UnwritableError(Exception):
    """The language has no way to say this operation."""


class Spelling(NamedTuple):
    leaf: Callable[[Leaf], str]
    nonmem: bool

    def formula(self, node: Node) -> str:
        return self._bound(node)[0]

    def clauses(self, condition: Node) -> Clauses:
        """NM-TRAN allows no brackets around conditions, so they are multiplied out."""
        if condition.op in ("and", "or"):
            first, last = map(self.clauses, condition.args)
            return first + last if condition.op == "or" else both(first, last)
        assert condition.op in COMPARISONS
        (left, right), op = condition.args, condition.op.replace("!", "/")
        if left.constant is not None:
            left, right, op = right, left, _MIRRORED.get(op, op)
        sign = _DOTTED[op] if self.nonmem else f" {op} "
        return ((self.formula(left) + sign + self.formula(right),),)

    def _bound(self, node: Node) -> tuple[str, int]:
        if node.constant is not None:
            return number(node.constant), _PRODUCT if node.constant < 0 else _ATOM
        if node.op == "leaf":
            return self.leaf(node.data), _ATOM
        if node.op == "neg":
            return "-" + self._operand(node.args[0], _PRODUCT, first=False), _PRODUCT
        if node.op in _INFIX:
            own, left, right = _BINDING[node.op]
            sides = self._operand(node.args[0], left), self._operand(node.args[1], right, False)
            return _INFIX[node.op].join(sides), own
        function = "INT" if node.op == "trunc" else node.op.upper()
        if function not in FUNCTIONS or (self.nonmem and function == "PROBIT"):
            raise UnwritableError(function)
        return f"{function}({', '.join(map(self.formula, node.args))})", _ATOM

    def _operand(self, node: Node, least: int, first: bool = True) -> str:
        text, binding = self._bound(node)
        return f"({text})" if binding < least or (text[0] == "-" and not first) else text


def both(left: Clauses, right: Clauses) -> Clauses:
    return tuple(tuple(dict.fromkeys(a + b)) for a, b in product(left, right))


def number(value: float) -> str:
    """The shortest text that reads back as the same number."""
    value = _NO_CHANCE if value == -math.inf else float(value)
    return repr(value).removesuffix(".0").upper()


def plain_leaf(leaf: Leaf) -> str:
    return f"{leaf.kind}({leaf.key})" if leaf.kind.isupper() else leaf.key
