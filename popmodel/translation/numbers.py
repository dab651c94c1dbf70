"""The values of nodes, on whole arrays and without compiling."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from popmodel.compiler.functions import FUNCTIONS
from popmodel.compiler.graph import FOLDS, Graph, Node, ancestors
from popmodel.model.arrays import Floats

_OPERATIONS: dict[str, Callable[..., Any]] = {
    **FOLDS,
    **{"sin": np.sin, "cos": np.cos, "tan": np.tan, "log10": np.log10, "mod": np.fmod},
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan},
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "name": lambda x: x,
}


class Values:
    """Calling it gives a node's values. `leaf` gives those of a node without arguments."""

    def __init__(self, leaf: Callable[[Node], Floats]) -> None:
        self._leaf, self._known = leaf, dict[Node, Floats]()

    def __call__(self, root: Node) -> Floats:
        known = self._known
        for node in ancestors([root], lambda x: () if x in known else x.args):
            if node in known:
                continue
            if node.args:
                known[node] = apply(node.op, *(known[x] for x in node.args))
            else:
                known[node] = np.array(node.data) if node.op == "constant" else self._leaf(node)
        return known[root]

    def given(self, others: Mapping[Node, Floats]) -> "Values":
        """With other values for some leaves."""
        return Values(lambda node: others[node] if node in others else self(node))


def apply(op: str, *values: Floats | float) -> Floats:
    arrays = [np.asarray(value) for value in values]
    if op in FUNCTIONS and op not in _OPERATIONS:
        arguments, result = _definition(op, len(values))
        return Values(dict(zip(arguments, arrays, strict=True)).__getitem__)(result)
    function = _OPERATIONS.get(op) or getattr(import_module("scipy.special"), op)
    with np.errstate(all="ignore"):
        return np.asarray(function(*arrays), dtype=float)


def agree(first: Floats, second: Floats | float, tolerance: float = 1e-9) -> bool:
    """Whether two functions are one, judged by their values at random points.

    Points outside a function's domain say nothing, but a fair share must lie inside.
    """
    first, other = np.broadcast_arrays(first, second)
    valid = np.isfinite(first) & np.isfinite(other)
    close = abs(first[valid] - other[valid]) <= tolerance * (1 + abs(other[valid]))
    return bool(valid.mean() >= 0.2 and close.all())


@cache
def _definition(function: str, count: int) -> tuple[list[Node], Node]:
    graph = Graph()
    arguments = [graph.fresh("variable") for _ in range(count)]
    return arguments, FUNCTIONS[function](*arguments)
