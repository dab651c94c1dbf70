"""Finds the parameters whose likelihood, given the states and ETAs, has a standard form."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from popmodel.compiler import functions as f
from popmodel.compiler.centring import find_centring
from popmodel.compiler.complete import Complete
from popmodel.compiler.graph import Node, ancestors, substitute
from popmodel.compiler.likelihood import Likelihood
from popmodel.compiler.multivariate import cholesky
from popmodel.compiler.powers import LOG, Monomial, Sum, collect, degree
from popmodel.compiler.prior_laws import solve
from popmodel.compiler.priors import free_covariances, free_rows
from popmodel.model.arrays import Ints
from popmodel.model.parameters import Parameters, lower_factor
from popmodel.runtime.conjugate import (
    DEVIATION,
    DIRICHLET,
    LINEAR,
    LOGARITHM,
    LOGIT,
    NORMAL,
    WISHART,
)


class Block(NamedTuple):
    """Parameters that are drawn together. Each subject adds its `statistics` to their prior's."""

    family: int
    places: list[int]  # For a covariance, its whole matrix, and then each that is the SAME.
    size: int
    statistics: list[Node]  # The coefficients of the family's `basis`.
    opens: bool = False  # The first visit's probabilities involve it, outside the statistics.
    links: Sequence[int] = ()  # For the parameters of MUs: the scale on which each is normal.
    shifts: Sequence[Node] = ()  # And each MU's slope in each of them, on that scale.


def basis(family: int, size: int) -> list[Monomial]:
    if family == DIRICHLET:
        return [((k, LOG),) for k in range(size)]
    if family == NORMAL:
        pairs = ((i, j) for i in range(size) for j in range(i + 1))
        squares = [((i, 2.0),) if i == j else ((j, 1.0), (i, 1.0)) for i, j in pairs]
        return [*(((k, 1.0),) for k in range(size)), *squares]
    return [((0, LOG),), ((0, -2.0 if family == DEVIATION else -1.0),)]


def coefficients(node: Node, family: int, leaves: Sequence[Node]) -> list[Node] | None:
    """None unless the node is a constant plus a combination of the family's basis."""
    found, keys = collect(node, leaves, positive=family != NORMAL), basis(family, len(leaves))
    if found is None or not set(found) <= {(), *keys}:
        return None
    return [found.get(key, node.graph.lift(0)) for key in keys]


def rough_places(likelihood: Likelihood) -> set[int]:
    """The parameters with which the likelihood may jump."""
    return places_in(likelihood.record.scope.jumps)


def random_etas(parameters: Parameters) -> list[int]:
    """Those that are not determined by the ETAs before them."""
    at = parameters.covariance_places("OMEGA")
    pivots = lower_factor(parameters.values[at]).diagonal()
    return [k for k, x in enumerate(pivots) if x > 0 or not parameters.entries[at[k, k]].fixed]


class Conjugacy:
    def __init__(self, likelihood: Likelihood, parameters: Parameters, complete: Complete) -> None:
        self.likelihood, self.parameters, self.complete = likelihood, parameters, complete
        self.graph, self.world = likelihood.graph, likelihood.world
        self._used, self._rough = places_in([likelihood.density]), rough_places(likelihood)
        self._thetas = [k for k, theta in enumerate(parameters.thetas) if not theta.fixed]
        # Under $MIX the emissions are those of one class.
        self._proves = likelihood.model.mixture is None

    def blocks(self) -> list[Block]:
        found = [self._given_states(DIRICHLET, [row]) for row in free_rows(self.parameters)]
        found += [*self._means(), self._centred()]
        for place in self._thetas:
            if self.parameters.thetas[place].lower >= 0:
                found += [self._given_states(family, [[place]]) for family in (WISHART, DEVIATION)]
        found += map(self._covariance, free_covariances(self.parameters))
        return [block for block in found if block]

    def _given_states(self, family: int, copies: Sequence[Sequence[int]]) -> Block | None:
        """`copies` are places that hold the same values."""
        places, complete = [k for copy in copies for k in copy], self.complete
        if self._rough & set(places) or not (self._proves or self._used.isdisjoint(places)):
            return None
        for opens, node in enumerate((complete.later + complete.opening, complete.later)):
            parts = [coefficients(node, family, list(map(self.world.parameter, x))) for x in copies]
            if len(known := [part for part in parts if part]) == len(parts):
                totals = [self.graph.sum(xs).apply("total") for xs in zip(*known, strict=True)]
                if len(copies) == 1 or not places_in(totals) & set(places):
                    return Block(family, places, len(copies[0]), totals, bool(opens))
        return None

    def _means(self) -> Iterator[Block | None]:
        """THETAs in which the log-likelihood is quadratic, in groups that do not interact."""
        places = [k for k in self._thetas if self._given_states(NORMAL, [[k]])]
        joint = collect(self.complete.later, list(map(self.world.parameter, places)))
        groups = np.arange(len(places))
        for key in joint if joint and degree(joint) <= 2 else ():
            groups[np.isin(groups, [groups[k] for k, _ in key])] = groups[key[0][0]] if key else 0
        for group in np.unique(groups):
            yield self._given_states(NORMAL, [np.compress(groups == group, places).tolist()])

    def _covariance(self, family: list[Ints]) -> Block | None:
        places, size = np.ravel(family).tolist(), len(family[0])
        diagonal = self.parameters.covariance_places("OMEGA").diagonal().tolist()
        if places[0] not in diagonal:
            return self._given_states(WISHART, [[k] for k in places]) if size == 1 else None
        if any(k in self._used or self.parameters.entries[k].structural for k in places):
            return None
        etas = [[self.likelihood.etas[diagonal.index(k)] for k in at.diagonal()] for at in family]
        pairs = zip(*np.tril_indices(size), strict=True)
        squares = [-0.5 * self.graph.sum(eta[i] * eta[j] for eta in etas) for i, j in pairs]
        return Block(WISHART, places, size, [self.graph.lift(-0.5 * len(family)), *squares])

    def _centred(self) -> Block | None:
        """The THETAs of MUs. With MU + ETA held still, only the ETAs' density involves them."""
        etas, random = self.likelihood.etas, random_etas(self.parameters)
        omega = self.parameters.values[self.parameters.covariance_places("OMEGA")]
        if not etas or np.delete(omega.diagonal(), random).any() or not self._proves:
            return None
        shifts, places = find_centring(self.likelihood.density, etas)
        pinned = places_in([shift for k, shift in enumerate(shifts) if k not in random])
        links: dict[int, int] = {}
        for place in sorted(set(places).intersection(self._thetas) - pinned - self._rough):
            theta = self.parameters.thetas[place]
            allowed = [LINEAR, LOGARITHM, LOGIT][
                : 1 + (theta.lower >= 0) * (1 + (theta.upper <= 1))
            ]
            trials = ({**links, place: link} for link in allowed)
            links = next((trial for trial in trials if self._slopes(shifts, trial)), links)
        return self._regression(links, self._slopes(shifts, links), random) if links else None

    def _slopes(self, shifts: Sequence[Node], links: dict[int, int]) -> list[list[Node]]:
        """Each MU's slopes in the linked parameters, if all the MUs are linear in them."""
        leaves, zero = list(map(self.world.parameter, links)), self.graph.lift(0)
        atoms = [LINKS[link](leaf) for leaf, link in zip(leaves, links.values(), strict=True)]
        sums: list[Sum] = []
        for shift in shifts:
            found = collect(_unsigned(shift, leaves, links), leaves, atoms=atoms)
            if found is None or degree(found) > 1:
                return []
            sums.append(found)
        return [[found.get(((k, 1.0),), zero) for k in range(len(links))] for found in sums]

    def _regression(
        self, links: dict[int, int], slopes: list[list[Node]], random: list[int]
    ) -> Block:
        omega, size = self.world.covariance("OMEGA"), len(links)
        factor = cholesky([[omega[i][j] for j in random] for i in random])
        now = [LINKS[link](self.world.parameter(place)) for place, link in links.items()]

        def dot(a: Sequence[Node], b: Sequence[Node]) -> Node:
            return self.graph.sum(map(Node.__mul__, a, b))

        held = solve(factor, [self.likelihood.etas[k] + dot(slopes[k], now) for k in random])
        design = [solve(factor, [slopes[k][j] for k in random]) for j in range(size)]
        pairs = zip(*np.tril_indices(size), strict=True)
        squares = [(-0.5 if i == j else -1) * dot(design[i], design[j]) for i, j in pairs]
        statistics = [*(dot(column, held) for column in design), *squares]
        shifts = [slope for row in slopes for slope in row]
        return Block(NORMAL, list(links), size, statistics, False, list(links.values()), shifts)


LINKS: dict[int, Callable[[Node], Node]] = {
    LINEAR: lambda x: x,
    LOGARITHM: Node.log,
    LOGIT: f.FUNCTIONS["LOGIT"],
}


def _unsigned(shift: Node, leaves: Sequence[Node], links: dict[int, int]) -> Node:
    """A MU takes the logarithm of a factor's size, which for a positive THETA is the THETA."""
    positive = [
        leaf for leaf, link in zip(leaves, links.values(), strict=True) if link == LOGARITHM
    ]
    zero = shift.graph.lift(0)
    return substitute(
        [shift], {y: z for x in positive for y, z in ((abs(x), x), (x.equals(0), zero))}
    )[0]


def places_in(roots: Sequence[Node]) -> set[int]:
    return {node.data for node in ancestors(roots) if node.op == "parameter"}
