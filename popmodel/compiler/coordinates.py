"""Unconstrained coordinates for sampling: logarithms, logits and scaled Cholesky factors."""

import math

from popmodel.compiler import functions as f
from popmodel.compiler.graph import Node
from popmodel.compiler.multivariate import cholesky
from popmodel.compiler.priors import free_covariances, free_rows
from popmodel.compiler.scope import World
from popmodel.model.arrays import Ints
from popmodel.model.parameters import Parameters, ThetaSpec


class Coordinates:
    """A kernel takes the coordinates where the likelihood's take ETAs."""

    def __init__(self, parameters: Parameters, world: World) -> None:
        self._entries, self._world, self._graph = parameters.entries, world, world.graph
        self.nodes: list[Node] = []
        self.owners: list[int] = []  # The place that each coordinate is named after.
        self.located: list[Node] = []  # Each coordinate, from the values.
        self.values: dict[int, Node] = {}  # Each estimated value, from the coordinates.
        self.log_jacobian = self._graph.lift(0)
        for place, theta in enumerate(parameters.thetas):
            if not theta.fixed:
                self._theta(place, theta)
        for family in free_covariances(parameters):
            self._covariance(family)
        for row in free_rows(parameters):
            self._row(row)

    def _add(self, owner: int, located: Node) -> Node:
        self.nodes.append(self._graph.node("eta", data=len(self.nodes)))
        self.owners.append(int(owner))
        self.located.append(located)
        return self.nodes[-1]

    def _theta(self, place: int, theta: ThetaSpec) -> None:
        value, lower, upper = self._world.parameter(place), theta.lower, theta.upper
        if math.isfinite(lower) and math.isfinite(upper):
            x = self._add(place, (value - lower).log() - (upper - value).log())
            self.values[place] = lower + (upper - lower) * f.expit(x)
            self.log_jacobian += f.expit(x).log() + f.expit(-x).log()
        elif math.isfinite(lower) or math.isfinite(upper):
            bound, sign = (lower, 1) if math.isfinite(lower) else (upper, -1)
            x = self._add(place, (sign * (value - bound)).log())
            self.values[place] = bound + sign * x.exp()
            self.log_jacobian += x
        else:
            self.values[place] = self._add(place, value)

    def _covariance(self, family: list[Ints]) -> None:
        """Each row of the Cholesky factor is its last element times a row that ends in one."""
        at, zero = family[0], self._graph.lift(0)
        given = cholesky([list(map(self._world.parameter, row)) for row in at])
        factor: list[list[Node]] = []
        for i, row in enumerate(given):
            scale = self._add(at[i, i], row[i].log())
            ratios = [
                zero if self._entries[at[i, j]].structural else self._add(at[i, j], row[j] / row[i])
                for j in range(i)
            ]
            factor.append([*(ratio * scale.exp() for ratio in ratios), scale.exp()])
            self.log_jacobian += (1 + sum(not self._entries[k].structural for k in at[i])) * scale
            for j in range(i + 1):
                product = self._graph.sum(map(Node.__mul__, factor[i], factor[j]))
                if not self._entries[at[i, j]].structural:
                    self.values.update((int(same[i, j]), product) for same in family)

    def _row(self, places: list[int]) -> None:
        *others, last = (self._world.parameter(place).log() for place in places)
        logits = [*map(self._add, places, (x - last for x in others)), self._graph.lift(0)]
        top = f.maximum(logits).apply("frozen")
        total = self._graph.sum((logit - top).exp() for logit in logits).log() + top
        for place, logit in zip(places, logits, strict=True):
            self.values[place] = (logit - total).exp()
            self.log_jacobian += logit - total
