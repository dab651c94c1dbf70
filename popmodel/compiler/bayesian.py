"""The programs that priors and Gibbs sampling add. Each is built when it is first needed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from popmodel.compiler.complete import Complete, one_step
from popmodel.compiler.conjugacy import LINKS, Block, Conjugacy, coefficients, places_in
from popmodel.compiler.coordinates import Coordinates
from popmodel.compiler.derivatives import gradient, tangents
from popmodel.compiler.graph import Node, substitute
from popmodel.compiler.machine import Machine
from popmodel.compiler.priors import StatedPriors, Term
from popmodel.compiler.programs import Programs
from popmodel.compiler.schedule import Program
from popmodel.compiler.transport import Transport
from popmodel.compiler.units import units
from popmodel.compiler.weak_priors import weak_kinds, weak_terms
from popmodel.runtime.conjugate import DIRICHLET, WISHART

SUBJECTS_AT_ONCE = 4


class Bayesian:
    def __init__(self, programs: Programs) -> None:
        self.programs, self.likelihood = programs, programs.likelihood
        self.graph, self.world = programs.graph, programs.world
        self.stated = StatedPriors(programs.model, self.world)
        self.parameters, self.size = self.stated.parameters, len(self.stated.parameters.entries)
        self.coordinates = Coordinates(self.parameters, self.world)
        self.units = list(units(self.likelihood))
        given = {place for term in self.stated.terms for place in term.places}
        self.weak = weak_kinds(
            self.parameters, given, {x.place for x in self.units if x.role == "VAR"}
        )
        self.terms = [*self.stated.terms, *weak_terms(self.world, self.weak)]
        beyond = ((low < high).where(0, low - high + 1e-300) for low, high in self.stated.walls)
        self._violation = self.graph.sum(beyond)

    @cached_property
    def density(self) -> Machine:
        """From the coordinates, and the log-likelihood's slopes in the values: the coordinates'
        log prior, how far they are beyond the walls, the values, the slopes of the log posterior
        and those of that distance."""
        at, graph = self.coordinates, self.graph
        given = [self.world.parameter(k) for k in range(self.size)]
        roots = [graph.sum(term.density for term in self.terms), self._violation, *given]
        prior, violation, *values = substitute(roots, {given[k]: x for k, x in at.values.items()})
        prior += at.log_jacobian
        pulled = graph.sum(
            graph.node("eta", data=len(at.nodes) + k) * x for k, x in at.values.items()
        )
        slopes = [*gradient(prior + pulled, at.nodes), *gradient(violation, at.nodes)]
        return _machine([prior, violation, *values, *slopes], 3 * self.size)

    @cached_property
    def locator(self) -> Machine:
        """The coordinates, from the values."""
        return _machine(self.coordinates.located, self.size)

    @cached_property
    def gradient(self) -> Machine:
        """The likelihood's own, for one draw of the ETAs."""
        machine = self.programs.gradient
        if self.programs.differenced:  # Its lanes are the steps of the differences.
            return machine
        return Machine(replace(machine.schedule.program, width=1))

    @cached_property
    def complete(self) -> Complete:
        return Complete(self.likelihood)

    @cached_property
    def _conditionals(self) -> list[tuple[Block, list[Node], Node]]:
        """Each block, with its prior's coefficients and the rest of its log prior."""
        found = [
            (x, *self._split(x))
            for x in Conjugacy(self.likelihood, self.parameters, self.complete).blocks()
        ]
        return [
            (block, prior, rest)
            for block, prior, rest in found
            if block.family == DIRICHLET
            or block.statistics[-1].constant != 0
            or prior[-1].constant != 0
        ]

    @property
    def blocks(self) -> list[Block]:
        return [block for block, _, _ in self._conditionals]

    @cached_property
    def statistics(self) -> Machine:
        """The first states' log probability, every block's statistics, and the MUs' slopes."""
        opening = self.complete.opening * any(block.opens for block in self.blocks)
        statistics = (x for block in self.blocks for x in block.statistics)
        shifts = (x for block in self.blocks for x in block.shifts)
        return _machine([opening.apply("total"), *statistics, *shifts], self.size)

    @cached_property
    def conditional_priors(self) -> Machine:
        """Laid out as the `statistics`, and then the rest of each block's log prior."""
        priors = (x for _, prior, _ in self._conditionals for x in prior)
        rests = (rest for _, _, rest in self._conditionals)
        return _machine([self.graph.lift(0), *priors, *rests], 3 * self.size)

    @cached_property
    def path_terms(self) -> Machine:
        return _machine([], self.size, self.complete.terms)

    @cached_property
    def one_step(self) -> Machine:
        return _machine([], self.size, [one_step(self.likelihood)])

    @cached_property
    def transport(self) -> tuple[Machine, Machine, list[int]]:
        found = Transport(self.world)
        frame, back = (
            _machine(x, self.size, (), SUBJECTS_AT_ONCE) for x in (found.frame, found.back)
        )
        return frame, back, found.places

    def _split(self, block: Block) -> tuple[list[Node], Node]:
        graph, places = self.graph, set(block.places)
        known, rest = [graph.lift(0)] * len(block.statistics), [self._violation.where(-math.inf, 0)]
        for term in self.terms:
            if places & places_in([term.density]):
                found = self._coefficients(block, term)
                known = list(map(Node.__add__, known, found)) if found else known
                rest += [] if found else [term.density]
        for place, link in zip(block.places, block.links, strict=False):
            value = self.world.parameter(place)
            rest.append(-tangents([LINKS[link](value)], {value: graph.lift(1)})[0].log())
        for place, theta in enumerate(self.parameters.thetas):
            if place in places:
                value = self.world.parameter(place)
                rest.append(((value > theta.lower) & (value < theta.upper)).where(0, -math.inf))
        return known, graph.sum(rest)

    def _coefficients(self, block: Block, term: Term) -> list[Node] | None:
        if block.family == WISHART and term.wishart and block.places[0] in term.places:
            power, scale = term.wishart
            lower = (x for k, row in enumerate(scale) for x in row[: k + 1])
            return [-0.5 * x for x in (power, *lower)]
        linked = {k for k, link in zip(block.places, block.links, strict=False) if link}
        if (block.family == WISHART and block.size > 1) or linked & places_in([term.density]):
            return None
        leaves = list(map(self.world.parameter, block.places[: block.size]))
        return coefficients(term.density, block.family, leaves)


def _machine(
    results: Sequence[Node], inputs: int, table: Sequence[Node] = (), width: int = 1
) -> Machine:
    return Machine(Program(results, table, inputs, width))


@lru_cache(maxsize=16)
def bayesian_for(programs: Programs) -> Bayesian:
    return Bayesian(programs)
