"""`DO WHILE` in the intermediate form: one node, with a body of its own."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from popmodel.compiler.graph import Graph, Node, Operand, ancestors, arguments, substitute

# From the variables at the top of a turn: whether to take it, and the variables after it.
Turn: TypeAlias = Callable[[Sequence[Node]], tuple[Node, Sequence[Node]]]


@dataclass(frozen=True, slots=True, eq=False)
class Loop:
    """The data of a `loop` node, whose arguments are the values of `variables + captured`."""

    variables: tuple[Node, ...]
    captured: tuple[Node, ...]
    condition: Node
    following: tuple[Node, ...]
    # The results' derivatives in one argument, kept so that they all share one further loop.
    slopes: dict[tuple[Node, int], list[Node]] = field(default_factory=dict)

    def inside(self, roots: Sequence[Node]) -> list[Node]:
        """What must be computed on each turn to know the roots."""
        given = {*self.variables, *self.captured}
        nodes = ancestors(roots, lambda node: () if node in given else node.args)
        return [node for node in nodes if node not in given]

    def turn(self, values: Sequence[Node]) -> tuple[Node, list[Node]]:
        """The condition and the body, with `values` in place of `variables + captured`."""
        given = dict(zip(self.variables + self.captured, values, strict=True))
        condition, *following = substitute((self.condition, *self.following), given)
        return condition, following


def loop(graph: Graph, first: Sequence[Operand], turn: Turn) -> list[Node]:
    """The variables once the condition fails. It is the caller's to make sure that it will."""
    variables = tuple(graph.fresh("variable") for _ in first)
    condition, following = turn(variables)
    captured = captured_by([condition, *following], variables)
    whole = graph.node(
        "loop", *first, *captured, data=Loop(variables, captured, condition, tuple(following))
    )
    return [graph.node("item", whole, data=k) for k in range(len(first))]


def captured_by(roots: Sequence[Node], variables: Iterable[Node]) -> tuple[Node, ...]:
    """The largest parts of the roots that do not depend on the variables."""
    changing = set(variables)
    for node in ancestors(roots, arguments):
        if not changing.isdisjoint(node.args):
            changing.add(node)
    read = [*roots, *(arg for node in changing for arg in node.args)]
    return tuple(sorted(set(read) - changing, key=lambda node: node.number))
