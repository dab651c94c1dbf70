"""The multivariate normal distribution, with missing and censored components."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

from popmodel.compiler import functions as f
from popmodel.compiler.distributions import Demand, Law, Noise, normal_terms
from popmodel.compiler.graph import Node, Operand
from popmodel.compiler.loops import loop


def cholesky(matrix: Sequence[Sequence[Node]]) -> list[list[Node]]:
    """The rows of the lower factor. A variance of zero gives a column of zeros."""
    factor: list[list[Node]] = []
    for i, row in enumerate(matrix):
        factor.append([])
        for j in range(i + 1):
            rest = row[j] - row[j].graph.sum(factor[i][k] * factor[j][k] for k in range(j))
            pivot = rest.apply("max", 0).sqrt() if i == j else factor[j][j]
            factor[i].append(pivot if i == j else pivot.equals(0).where(0, rest / pivot))
    return factor


def correlate(matrix: Sequence[Sequence[Node]], noise: Noise) -> list[Node]:
    """A draw with mean zero and this covariance."""
    normals = [noise.normal() for _ in matrix]
    return [
        row[0].graph.sum(weight * z for weight, z in zip(row, normals, strict=False))
        for row in cholesky(matrix)
    ]


class MultivariateNormal(Law):
    def demands(self) -> Iterator[Demand]:
        yield from self.spread_demands()
        for r in self.vector("CORR"):
            yield Demand(abs(r) < 1, r, "a correlation is {}, not strictly between -1 and 1")
        for row in cholesky(self._correlations())[2:]:
            complaint = "the correlations are not positive definite: they leave a variance of {}"
            yield Demand(row[-1] > 0, row[-1], complaint)

    def support(self, values: Sequence[Node]) -> Iterator[Demand]:
        censored = self.graph.sum(abs(side) for side, _ in self._censoring(values))
        yield Demand(censored <= 2, censored, "{} components are censored, and the most is 2")

    def log_density(self, values: Sequence[Node], seen: Sequence[Node]) -> Node:
        """Conditions on one component after another, skipping those that have no exact value."""
        sides, points = zip(*self._censoring(values), strict=True)
        residuals = [y - mean for y, mean in zip(points, self.vector("MEAN"), strict=True)]
        covariance, terms = self._covariance(), list[Node]()
        size = range(len(values))
        for j in size:
            exact, pivot = seen[j] & sides[j].equals(0), list(covariance[j])
            constant, square = normal_terms(residuals[j], pivot[j])
            terms += exact.where(constant, 0), exact.where(square, 0)
            surprise = exact.where(residuals[j], 0)
            for i in size:
                gain = exact.where(pivot[i] / pivot[j], 0)
                residuals[i] -= gain * surprise
                covariance[i] = [covariance[i][k] - gain * pivot[k] for k in size]
        return self.graph.sum([*terms, self._log_tails(sides, residuals, covariance)])

    def draw(self, noise: Noise) -> list[Node]:
        errors = correlate(self._covariance(), noise)
        values = [mean + error for mean, error in zip(self.vector("MEAN"), errors, strict=True)]
        return [point for _, point in self._censoring(values)]

    def _correlations(self) -> list[list[Node]]:
        size = len(self.vector("MEAN"))
        matrix = [[self.graph.lift(i == j) for j in range(size)] for i in range(size)]
        pairs = ((i, j) for i in range(size) for j in range(i))
        for (i, j), r in zip(pairs, self.vector("CORR"), strict=False):
            matrix[i][j] = matrix[j][i] = r
        return matrix

    def _covariance(self) -> list[list[Node]]:
        sd = self.spread()
        return [
            [r * (sd[min(i, j)] * sd[max(i, j)]) for j, r in enumerate(row)]
            for i, row in enumerate(self._correlations())
        ]

    def _censoring(self, values: Sequence[Node]) -> list[tuple[Node, Node]]:
        """For each value: 1 if it is censored from below, -1 from above, or 0; and where."""
        found = [(self.graph.lift(0), y) for y in values]
        for name, side in (("LLOQ", 1), ("ULOQ", -1)):
            for k, limit in enumerate(self.vector(name)):
                past = side * values[k] <= side * limit
                found[k] = past.where(side, found[k][0]), past.where(limit, found[k][1])
        return found

    def _log_tails(
        self, sides: Sequence[Node], residuals: Sequence[Node], covariance: Sequence[Sequence[Node]]
    ) -> Operand:
        """The log probability of the censored components, given the exact ones."""
        count = self.graph.lift(0)
        ranks = []  # Which censored component, of the one or two, each is.
        for side in sides:
            count += abs(side)
            ranks.append(abs(side) * count)
        if count.constant == 0:
            return 0.0
        scales = [side / covariance[k][k].sqrt() for k, side in enumerate(sides)]
        size = range(len(sides))
        first, second = (
            self.graph.sum(ranks[k].equals(n).where(scales[k] * residuals[k], 0) for k in size)
            for n in (1, 2)
        )
        correlation = self.graph.sum(
            (ranks[i].equals(1) & ranks[j].equals(2)).where(
                scales[i] * scales[j] * covariance[i][j], 0
            )
            for i, j in product(size, size)
            if i < j
        )
        both = _log_bivariate_cdf(first, second, correlation, count.equals(2))
        return f.pick(count, [f.log_normal_cdf(first), both], 0)


def _log_bivariate_cdf(a: Node, b: Node, correlation: Node, wanted: Node) -> Node:
    """Averages b's conditional probability over a's tail, by the tanh-sinh rule."""
    low, high = a.apply("min", b), a.apply("max", b)
    tail, step, reach = f.normal_cdf(low), 0.125, 2.9

    def turn(variables: Sequence[Node]) -> tuple[Node, Sequence[Node]]:
        t, total = variables
        share = f.expit(math.pi / 2 * (t.exp() - (-t).exp()))
        weight = step * math.pi / 2 * (t.exp() + (-t).exp()) * share * (1 - share)
        z = (share * tail).apply("max", 1e-300).apply("ndtri")
        given = f.normal_cdf((high - correlation * z) / (1 - correlation * correlation).sqrt())
        return wanted & (t < reach), (t + step, total + weight * given)

    return f.log_normal_cdf(low) + loop(a.graph, (-reach, 0), turn)[1].log()
