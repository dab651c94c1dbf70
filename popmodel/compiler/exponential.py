"""The matrix exponential as a node, for a known pattern of zeros."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from popmodel.compiler.graph import Node


class Sparsity(NamedTuple):
    """The elements that can be other than zero in the exponential, the diagonal first."""

    size: int
    elements: tuple[tuple[int, int], ...]


def exponential(matrix: Sequence[Sequence[Node]]) -> list[list[Node]]:
    """Of a matrix with nothing negative off its diagonal, such as a generator times a time."""
    graph, size = matrix[0][0].graph, len(matrix)
    reach = {(i, j) for i, j in product(range(size), repeat=2) if matrix[i][j].constant != 0}
    for k in range(size):
        reach |= {(i, j) for i, j in product(range(size), repeat=2) if {(i, k), (k, j)} <= reach}
    elements = (*((i, i) for i in range(size)), *sorted((i, j) for i, j in reach if i != j))
    whole = graph.node("expm", *(matrix[i][j] for i, j in elements), data=Sparsity(size, elements))
    result = [[graph.lift(0)] * size for _ in matrix]
    for k, (i, j) in enumerate(elements):
        alone = i == j and (len(elements) == size or (i, i) not in reach)
        result[i][j] = matrix[i][i].exp() if alone else graph.node("item", whole, data=k)
    return result


def passage_of(rates: Sequence[Sequence[Node]], time: Node) -> list[list[Node]]:
    """A chain's probabilities of moving in this time, given its generator."""
    rows = exponential([[rate * time for rate in row] for row in rates])
    for i, row in enumerate(rows):
        # Fast moves to and fro round away part of a slow leak, and the row's sum shows how much.
        if any(
            j != i and p.constant is None and rows[j][i].constant is None for j, p in enumerate(row)
        ):
            scale = 1 / time.graph.sum(row)
            rows[i] = [p * scale for p in row]
    return rows


def adjoints(whole: Node, weights: Sequence[Node]) -> list[Node]:
    """The slopes, in each argument, of the sum of an `expm` node's items times these weights."""
    both = whole.graph.node("expm", *whole.args, *weights, data=whole.data)
    return [whole.graph.node("item", both, data=k) for k in range(len(weights))]
