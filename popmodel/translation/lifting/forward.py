"""Reads a forward algorithm's update as a transition matrix and a density for each state."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from popmodel.compiler.graph import Node, ancestors
from popmodel.model.arrays import Bools
from popmodel.translation.lifting import linear
from popmodel.translation.lifting.code import PROBES, Code, UnliftableError
from popmodel.translation.lifting.linear import Expansion, Factors, Form, Ratio
from popmodel.translation.lifting.settling import settled
from popmodel.translation.numbers import Values, agree
from popmodel.translation.terms import bare, leaves, reads

_MOST_MOVED = 3

Matrix = list[list[Form]]


class Step(NamedTuple):
    moves: list[list[Node]]
    densities: list[Factors]
    ahead: bool  # The variables are carried after the move to the next record.


def recursive_variables(code: Code, likelihood: Node) -> list[Node]:
    """Those that are computed from their own earlier values, parameters and observations."""
    carried = code.carried(likelihood)

    def inputs(variable: Node) -> list[Node]:
        return leaves(map(code.following, code.carried(variable)))

    def recursive(variable: Node) -> bool:
        own = (x for x in ancestors([code.following(variable)]) if x.op in ("mul", "div", "exp"))
        return any(variable in code.carried(x) for x in own)

    found = [x for x in carried if recursive(x) and leaves(inputs(x), "THETA", "ETA", "A")]
    if any(code.dv in inputs(x) for x in [*carried, *found]) or reads(likelihood, [code.dv]):
        found = [x for x in found if code.dv in inputs(x)]
    return [x for x in carried if not set(code.carried(x)).isdisjoint(found)]


class Forward:
    """The states are those of the recursive variables that feed one another."""

    def __init__(self, code: Code, rows: Bools, deep: bool) -> None:
        """`rows` are records on which the chain moves."""
        self.code, self.deep = code, deep
        expand, updates = Expansion(code.forward, deep), dict[Node, Ratio]()
        for variable in code.forward:
            try:
                updates[variable] = expand(self.following(variable, rows))
            except UnliftableError:
                continue  # It may only sum up the log-likelihood.
        states = set(updates)
        while (fed := {x for y in states for x, _ in updates[y].top if x is not None}) != states:
            if not fed <= states:
                raise UnliftableError(linear.NOT_LINEAR)
            states = fed
        if not states:
            raise UnliftableError(linear.NOT_LINEAR)
        self.variables = [x for x in self._in_order() if x in states]
        self.has_rest = self._has_rest([updates[x] for x in self.variables], rows)

    def following(self, variable: Node, rows: Bools) -> Node:
        return settled(self.code, self.code.following(variable), rows, self.code.forward)

    def weights(self, ratios: Sequence[Ratio]) -> list[Form]:
        """Those of all states, on one scale. A state that is not carried has what is left."""
        if len({frozenset(x.bottom.items()) for x in ratios if x.top}) > 1:
            raise UnliftableError("they are not all divided by the same number")
        tops = [ratio.top for ratio in ratios]
        return [*tops, _rest(ratios)] if self.has_rest else tops

    def matrix(self, rows: Bools) -> Matrix:
        """What the update multiplies each state's variable by, for each state's new one."""
        expand = Expansion(self.code.forward, self.deep)
        weights = self.weights([expand(self.following(x, rows)) for x in self.variables])
        # The variables sum to 1, so a term without any is one with each.
        constants = [linear.coefficient(weight, None) for weight in weights]
        found = [
            [
                linear.added(linear.coefficient(w, x), c)
                for w, c in zip(weights, constants, strict=True)
            ]
            for x in self.variables
        ]
        return [*found, constants] if self.has_rest else found

    def step(self, matrix: Matrix, rows: Bools) -> Step:
        probes = self.code.probes(rows)
        for ahead in (False, True):
            lines = matrix if ahead else [list(column) for column in zip(*matrix, strict=True)]
            common = [linear.common_factors(line) for line in lines]
            for densities in self._splits(common):
                moves = [
                    [self._node(form, densities[i if ahead else j]) for j, form in enumerate(row)]
                    for i, row in enumerate(matrix)
                ]
                if all(_sums_to_one(row, probes) for row in moves):
                    return Step(moves, densities, ahead)
        raise UnliftableError("the probabilities of the moves from a state do not sum to 1")

    def _node(self, form: Form, density: Factors) -> Node:
        return linear.sum_of(self.code.terms, linear.without(form, density))

    def _splits(self, common: list[Factors]) -> Iterator[list[Factors]]:
        """A factor of all the ways into a state is its density's, unless the moves need it."""
        doubtful = [
            (state, factor)
            for state, own in enumerate(common)
            for factor in sorted(own, key=lambda x: x[0].number)
            if not reads(factor[0], [self.code.dv])
        ]
        for size in range(_MOST_MOVED + 1):
            for moved in combinations(doubtful, size):
                yield [own - {x for k, x in moved if k == j} for j, own in enumerate(common)]

    def _in_order(self) -> list[Node]:
        """That in which the code last assigns them."""
        return sorted(self.code.forward, key=lambda x: self.code.following(x).number)

    def _has_rest(self, ratios: Sequence[Ratio], rows: Bools) -> bool:
        if not any(x is None for ratio in ratios for x, _ in ratio.top):
            return False
        if any(ratio.bottom == linear.ONE for ratio in ratios):
            raise UnliftableError(linear.NOT_LINEAR)
        rest, probes = _rest(ratios), self.code.probes(rows)
        parts = (linear.coefficient(rest, x) for x in (None, *self.variables))
        sizes = (probes(linear.sum_of(self.code.terms, part)) for part in parts)
        return any(np.nan_to_num(size).any() for size in sizes)


def _rest(ratios: Sequence[Ratio]) -> Form:
    rest = next((x.bottom for x in ratios if x.top), linear.ONE)
    for ratio in ratios:
        rest = linear.added(rest, ratio.top, -1)
    return rest


def _sums_to_one(row: Sequence[Node], probes: Values) -> bool:
    return agree(np.sum([np.broadcast_to(probes(x), PROBES) for x in row], axis=0), 1)


def is_diagonal(matrix: Matrix) -> bool:
    return not any(form for i, row in enumerate(matrix) for j, form in enumerate(row) if i != j)


def simplest(node: Node, among: Sequence[Node], probes: Values) -> Node:
    """The modeller's own variable for a value that had to be put together again."""
    if node.op == "name" or not bare(node).args:
        return node
    names = (x for x in among if x.op == "name" and set(leaves([x])) == set(leaves([node])))
    return next((x for x in names if agree(probes(x.log()), probes(node.log()), 1e-12)), node)
