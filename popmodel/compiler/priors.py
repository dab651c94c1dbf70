"""The log density of the stated priors, as a graph."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from popmodel.compiler import prior_laws
from popmodel.compiler.distributions import Continuous
from popmodel.compiler.graph import Node, ancestors
from popmodel.compiler.laws import law_of
from popmodel.compiler.prior_laws import Matrix
from popmodel.compiler.scope import Scope, World
from popmodel.model import priors as p
from popmodel.model.arrays import Ints
from popmodel.model.model import Model
from popmodel.model.parameters import Parameters, ThetaSpec

_POSITIVE = (0.0, math.inf)
_SUPPORTS = {"LOGNORMAL": _POSITIVE, "GAMMA": _POSITIVE, "INVGAMMA": _POSITIVE, "BETA": (0.0, 1.0)}


class Term(NamedTuple):
    """A summand of the log prior, and the places whose distribution it gives."""

    places: tuple[int, ...]
    density: Node
    prior: p.Prior | None = None  # None for a default.
    wishart: tuple[Node, Matrix] | None = None  # The arguments of `wishart_kernel`.


class StatedPriors:
    """As a `penalty`, NWPRI's covariances have NONMEM's own formula, which is no density."""

    def __init__(self, model: Model, world: World, penalty: bool = False) -> None:
        self.world, self.graph, self._penalty = world, world.graph, penalty
        self._scope = Scope(world, [])
        self.walls: list[tuple[Node, Node]] = []  # The prior is zero unless each pair increases.
        self._thetas = list(model.parameters.thetas)
        self.terms = [term for prior in model.priors for term in self._terms(prior)]
        # The parameters, with the bounds of THETAs narrowed to where their priors are not zero.
        self.parameters: Parameters = replace(model.parameters, thetas=tuple(self._thetas))

    def _terms(self, prior: p.Prior) -> Iterator[Term]:
        match prior:
            case p.Order(terms):
                self.walls += pairwise(map(self._scope.lower, terms))
            case p.ThetaPrior(theta):
                yield Term((theta - 1,), self._theta(prior), prior)
            case p.NormalPrior(thetas):
                yield Term(tuple(k - 1 for k in thetas), self._normal(prior), prior)
            case p.DirichletPrior():
                yield from self._rows(prior)
            case p.WishartPrior():
                yield self._wishart(prior)

    def _theta(self, prior: p.ThetaPrior) -> Node:
        place, law = prior.theta - 1, law_of(prior.distribution, self._scope)
        assert isinstance(law, Continuous)
        value, written = self.world.parameter(place), self._thetas[place]
        low, high = map(
            self.graph.lift, _SUPPORTS.get(prior.distribution.name, (-math.inf, math.inf))
        )
        if prior.distribution.name == "UNIFORM":
            low, high = law["LOW"], law["HIGH"]
        self.walls += [
            (a, b) for a, b in ((low, value), (value, high)) if a.constant is b.constant is None
        ]
        self._thetas[place] = _narrowed(written, low.constant, high.constant)
        terms = [law.log_pdf(value), *(x.holds.where(0, math.nan) for x in law.demands())]
        if self._estimated([x for name in law.arguments for x in law.vector(name)]):
            # The share that the bounds cut off changes with the arguments.
            least, most = low.constant, high.constant
            cuts = (written.lower, least, False), (written.upper, most, True)
            lost = (
                law.log_tail(self.graph.lift(bound), upper).exp()
                for bound, end, upper in cuts
                if math.isfinite(bound) and (end is None or (bound < end if upper else bound > end))
            )
            terms.append(-(1 - self.graph.sum(lost)).log())
        return self.graph.sum(terms)

    def _estimated(self, nodes: Sequence[Node]) -> bool:
        entries = self.world.parameters.entries
        return any(x.op == "parameter" and not entries[x.data].fixed for x in ancestors(nodes))

    def _normal(self, prior: p.NormalPrior) -> Node:
        """Without its constant, as in NONMEM."""
        away = [
            self.world.parameter(k - 1) - m for k, m in zip(prior.thetas, prior.means, strict=True)
        ]
        factor = [list(map(self.graph.lift, row)) for row in np.linalg.cholesky(prior.covariance)]
        return -0.5 * self.graph.sum(z * z for z in prior_laws.solve(factor, away))

    def _rows(self, prior: p.DirichletPrior) -> Iterator[Term]:
        parameters = self.world.parameters
        at = list(parameters.matrix_places())[prior.matrix][1]
        for places, given in zip(at.tolist(), prior.concentrations, strict=True):
            free = {
                k: a for k, a in zip(places, given, strict=True) if not parameters.entries[k].fixed
            }
            if free:
                row = list(map(self.world.parameter, free))
                density = prior_laws.dirichlet(row, list(map(self._scope.lower, free.values())))
                yield Term(tuple(free), density, prior)

    def _wishart(self, prior: p.WishartPrior) -> Term:
        at = list(self.world.parameters.block_places(prior.kind))[prior.block][1]
        covariance = [list(map(self.world.parameter, row)) for row in at]
        df, scale = (
            self._scope.lower(prior.df),
            [list(map(self._scope.lower, row)) for row in prior.scale],
        )
        power = df if prior.nonmem and self._penalty else df + len(at) + 1
        if prior.nonmem:
            density = prior_laws.wishart_kernel(covariance, power, scale)
        else:
            density = prior_laws.inverse_wishart(covariance, df, scale)
        return Term(tuple(np.unique(at).tolist()), density, prior, (power, scale))


def _narrowed(theta: ThetaSpec, low: float | None, high: float | None) -> ThetaSpec:
    lower = theta.lower if low is None else max(theta.lower, low)
    upper = theta.upper if high is None else min(theta.upper, high)
    value = theta.value
    if (
        not theta.fixed
        and not lower < value < upper
        and (lower, upper) != (theta.lower, theta.upper)
    ):
        inset = min(upper - lower, max(abs(value), 1)) / 10
        value = lower + inset if value <= lower else upper - inset
    return replace(theta, value=value, lower=lower, upper=upper)


def free_rows(parameters: Parameters) -> Iterator[list[int]]:
    """The estimated places of each `$PMATRIX` row that has any."""
    for _, at in parameters.matrix_places():
        rows = ([k for k in row if not parameters.entries[k].fixed] for row in at.tolist())
        yield from filter(None, rows)


def free_covariances(parameters: Parameters) -> Iterator[list[Ints]]:
    """The places of each estimated block of SIGMA and OMEGA, and of those that are the SAME."""
    families: list[list[Ints]] = []
    for kind in ("SIGMA", "OMEGA"):
        for block, at in parameters.block_places(kind):
            families += [] if block.same else [[]]
            families[-1].append(at)
    return (family for family in families if not parameters.entries[family[0][0, 0]].fixed)
