"""The distributions that only a prior may have."""

import math
from collections.abc import Iterator, Sequence

from popmodel.compiler import functions as f
from popmodel.compiler.distributions import Continuous, Demand, Gamma, Noise, positive
from popmodel.compiler.graph import Node
from popmodel.compiler.multivariate import cholesky

Matrix = Sequence[Sequence[Node]]


class Uniform(Continuous):
    """The density takes no notice of the ends, which the prior treats as walls."""

    def demands(self) -> Iterator[Demand]:
        yield positive(self["HIGH"] - self["LOW"], "the width")

    def log_pdf(self, y: Node) -> Node:
        return -(self["HIGH"] - self["LOW"]).log()

    def log_tail(self, y: Node, upper: bool) -> Node:
        part = self["HIGH"] - y if upper else y - self["LOW"]
        return (part / (self["HIGH"] - self["LOW"])).apply("max", 0).apply("min", 1).log()

    def sample(self, noise: Noise) -> Node:
        return self["LOW"] + (self["HIGH"] - self["LOW"]) * noise.uniform()


class InverseGamma(Continuous):
    def demands(self) -> Iterator[Demand]:
        return (positive(self[name], name) for name in ("SHAPE", "SCALE"))

    def _reciprocal(self) -> Gamma:
        return Gamma(self.graph, {"SHAPE": [self["SHAPE"]], "RATE": [self["SCALE"]]})

    def log_pdf(self, y: Node) -> Node:
        return self._reciprocal().log_pdf(1 / y) - 2 * y.log()

    def log_tail(self, y: Node, upper: bool) -> Node:
        return self._reciprocal().log_tail(1 / y, not upper)

    def sample(self, noise: Noise) -> Node:
        return 1 / self._reciprocal().sample(noise)


def dirichlet(row: Sequence[Node], concentrations: Sequence[Node]) -> Node:
    graph = row[0].graph
    terms = ((a - 1) * p.log() - f.log_gamma(a) for p, a in zip(row, concentrations, strict=True))
    density = f.log_gamma(graph.sum(concentrations)) + graph.sum(terms)
    return density + graph.sum((a > 0).where(0, math.nan) for a in concentrations)


def inverse_wishart(covariance: Matrix, df: Node, scale: Matrix) -> Node:
    size = len(covariance)
    gammas = df.graph.sum(f.log_gamma((df - k) / 2) for k in range(size))
    constant = df / 2 * (log_determinant(scale) - size * math.log(2)) - gammas
    constant -= size * (size - 1) / 4 * math.log(math.pi)
    return (df > size - 1).where(constant, math.nan) + wishart_kernel(
        covariance, df + size + 1, scale
    )


def wishart_kernel(covariance: Matrix, power: Node, scale: Matrix) -> Node:
    """-(power log|covariance| + trace(scale / covariance)) / 2."""
    factor, root = cholesky(covariance), cholesky(scale)
    columns = (
        [row[k] if k < len(row) else power.graph.lift(0) for row in root] for k in range(len(root))
    )
    trace = power.graph.sum(z * z for column in columns for z in solve(factor, column))
    return -0.5 * (power * log_determinant(covariance) + trace)


def log_determinant(matrix: Matrix) -> Node:
    return 2 * matrix[0][0].graph.sum(row[-1].log() for row in cholesky(matrix))


def solve(factor: Matrix, target: Sequence[Node]) -> list[Node]:
    """The x for which `factor @ x` is the target, where the factor is lower triangular."""
    found: list[Node] = []
    for k, (row, value) in enumerate(zip(factor, target, strict=True)):
        found.append((value - value.graph.sum(map(Node.__mul__, row, found))) / row[k])
    return found
