"""Terms as statements, with a variable for each part that has a name, branches or repeats."""

from collections import Counter
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from popmodel.compiler.graph import Node, ancestors
from popmodel.translation.blocks import Guard, Line, Test, condition, rendered
from popmodel.translation.formulas import Spelling
from popmodel.translation.names import Names
from popmodel.translation.terms import CONDITIONS, bare, is_short, leaf, leaves, reads

_SMALL = 2  # A part with no more operations than this is written where it is used.


def _larger(a: Node, b: Node) -> Node:
    return (b > a).where(b, a)


def _smaller(a: Node, b: Node) -> Node:
    return (b < a).where(b, a)


# NM-TRAN lacks the first two, and takes no derivatives through MAX and MIN.
_SPELLED_OUT: dict[str, Callable[..., Node]] = {
    "expit": lambda x: 1 / (x.graph.lift(1) + (-x).exp()),
    "LOGIT": lambda p: (p / (1 - p)).log(),
    **dict.fromkeys(("max", "MAX"), lambda *parts: reduce(_larger, parts)),
    **dict.fromkeys(("min", "MIN"), lambda *parts: reduce(_smaller, parts)),
}


class Held(NamedTuple):
    """A variable that has a node's value wherever the guard holds."""

    variable: Node
    guard: Guard = ()


class Writer:
    def __init__(self, spelling: Spelling, names: Names) -> None:
        self.spelling, self.names = spelling, names
        self.suffix = ""  # Tells the variables of one state or record from those of another.
        self.held: dict[Node, Held] = {}
        self.lines: list[Line] = []

    def take(self) -> list[str]:
        """The lines that were written since the last call."""
        lines, self.lines = self.lines, []
        return list(rendered(lines, flat=self.spelling.nonmem))

    def say(self, text: str, guard: Guard = ()) -> None:
        self.lines.append(Line(guard, text))

    def under(self, guard: Guard, condition: Node) -> Guard:
        """A narrower guard. The condition must be able to hold."""
        if condition.op == "and":
            return reduce(self.under, condition.args, guard)
        if condition.constant is not None or any(condition is test.node for test in guard):
            return guard
        test = Test(condition, self.spelling.clauses(self._condition(condition, guard)))
        return (test, *guard) if test.simulating else (*guard, test)

    def condition(self, node: Node, guard: Guard) -> str:
        return condition([Test(node, self.spelling.clauses(self._condition(node, guard)))])

    def formula(self, node: Node, guard: Guard = ()) -> str:
        """Writes what the formula needs first."""
        self._share(node, guard)
        return self.spelling.formula(self._reduced(node, guard))

    def define(self, node: Node, name: str, guard: Guard = ()) -> Node:
        """A variable that holds the node, unless that is a number or already is one."""
        inner = node.args[0] if node.op == "name" and node not in self.held else node
        if (found := self._find(inner, guard)) is not None:
            return found
        if (inner.op == "leaf" and inner.data.kind != "THETA") or inner.constant in (0, 1):
            return inner
        variable = leaf(node.graph, "own", self.names.fresh(name))
        self.assign(variable, inner, guard)
        self.held |= {x: Held(variable, guard) for x in (node, inner) if x.args}
        return variable

    def assign(self, target: Node, node: Node, guard: Guard = (), comment: str = "") -> None:
        self._share(node, guard)
        self._assign(target, self._spelled(node), guard, comment)
        self.forget(target)

    def forget(self, variable: Node) -> None:
        """Nothing that was computed from the variable's earlier value may be used again."""
        self.held = {
            node: held
            for node, held in self.held.items()
            if not any(reads(x, [variable]) for x in (node, *(test.node for test in held.guard)))
        }

    def _assign(self, target: Node, node: Node, guard: Guard, comment: str = "") -> None:
        branches = node.op == "select" and self._find(node, guard) is None
        if not branches or reads(node, [target]):
            value = self._reduced(node, guard) if branches else self._opened(node, guard)
            text = " = ".join(map(self.spelling.formula, (target, value)))
            self.lines.append(Line(guard, text, target, comment))
            return
        condition, then, otherwise = node.args
        if self._size(then) == 0 and self._size(otherwise) and otherwise.op != "select":
            condition, then, otherwise = ~condition, otherwise, then
        # A value that takes arithmetic is computed only where it is meant.
        plain = self._size(otherwise) == 0 or otherwise.op == "select"
        narrower = self.under(guard, condition)
        self._assign(target, otherwise, guard if plain else self.under(guard, ~condition), comment)
        self._assign(target, then, narrower)

    def _find(self, node: Node, guard: Guard) -> Node | None:
        held = self.held.get(node)
        return held.variable if held and set(held.guard) <= set(guard) else None

    def _parts(self, node: Node) -> list[Node]:
        """The operations that remain to be written."""
        parts = ancestors([node], lambda x: () if x in self.held else x.args)
        return [x for x in parts if x.args and x not in self.held]

    def _size(self, node: Node) -> int:
        return sum(part.op != "name" for part in self._parts(node))

    def _share(self, node: Node, guard: Guard) -> None:
        uses = Counter(x for part in self._parts(node) for x in part.args)
        for part in self._parts(node):
            if uses[part] > 1 and part.op not in CONDITIONS and not self._is_small(part):
                self.define(part, self._name(part), guard)

    def _is_small(self, node: Node) -> bool:
        if node.op == "name" and not leaves([node]):
            return bare(node).constant is not None and is_short(bare(node).data)
        return self._size(node) <= _SMALL and all(x.op != "select" for x in self._parts(node))

    def _name(self, node: Node) -> str:
        if node.op == "name" and not leaves([node]):
            return str(node.data)
        stem = str(node.data) if node.op == "name" else "TERM"
        return f"{stem.removesuffix(f'_{self.suffix}')}_{self.suffix}"

    def _spelled(self, node: Node) -> Node:
        if node.op in CONDITIONS:
            return node.where(1, 0)
        if self.spelling.nonmem and node.op in _SPELLED_OUT and node not in self.held:
            return _SPELLED_OUT[node.op](*node.args)
        return node

    def _reduced(self, node: Node, guard: Guard) -> Node:
        """The same value from plain arithmetic on variables."""
        node = self._spelled(node)
        if node.op == "select" or (node.op == "name" and not self._is_small(node)):
            anywhere = not self.spelling.nonmem or not leaves([node])
            return self.define(node, self._name(node), () if anywhere else guard)
        return self._opened(node, guard)

    def _opened(self, node: Node, guard: Guard) -> Node:
        if (found := self._find(node, guard)) is not None:
            return found
        args = [self._reduced(x, guard) for x in self._spelled(node).args or ()]
        if node.op == "name":
            return args[0]
        return node.graph.node(self._spelled(node).op, *args, data=node.data)

    def _condition(self, node: Node, guard: Guard) -> Node:
        if node.op not in CONDITIONS:
            node = node.apply("!=", 0)
        part = self._condition if node.op in ("and", "or") else self._reduced
        return node.graph.node(node.op, *(part(x, guard) for x in node.args))
