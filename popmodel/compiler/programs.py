"""The programs that a model compiles to. Each is built when it is first needed."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

from popmodel.compiler import chain
from popmodel.compiler.centring import find_centring
from popmodel.compiler.derivatives import gradient, tangents
from popmodel.compiler.execution import Execution
from popmodel.compiler.graph import Node, ancestors
from popmodel.compiler.inputs import Shape
from popmodel.compiler.likelihood import Likelihood
from popmodel.compiler.machine import Machine
from popmodel.compiler.schedule import Program
from popmodel.compiler.scope import Scope, World, first_failure
from popmodel.compiler.summaries import summaries
from popmodel.compiler.total import Total, log_sum
from popmodel.model.expressions import Expression
from popmodel.model.model import Model
from popmodel.runtime.cache import loading
from popmodel.runtime.lanes import WIDTH


class Programs:
    def __init__(self, model: Model, shape: Shape, interaction: bool) -> None:
        self.model, self.shape, self.world = model, shape, World.of(model, shape)
        self.graph, self.likelihood = self.world.graph, Likelihood(model, self.world, interaction)
        self.total = Total(self.likelihood)
        random = any(x.kind == "OMEGA" and x.value for x in model.parameters.entries)
        self.free = self._free_parameters([self.total.density])
        # The event loop is compiled once for all models, so no derivative runs through it.
        self.differenced = any(node.op == "advance" for node in ancestors([self.total.density]))
        self.width = 1 if not random else 4 if shape.long and not self.differenced else WIDTH

    @cached_property
    def value(self) -> Machine:
        """The log-likelihood."""
        return self._machine([self.total.checked], [], self.width)

    @cached_property
    def gradient(self) -> Machine:
        """The log-likelihood, then its slopes in the ETAs and in the `free` parameters."""
        total, etas = self.total, self.likelihood.etas
        if self.differenced:
            program = self._program([Total(self._lanewise).checked], [], WIDTH, led=True)
            return Machine(program, (len(etas), *self.free))
        leaves = [*etas, *map(self.world.parameter, self.free)]
        slopes = gradient(total.density, leaves, total.vital)
        return self._machine([total.checked, *slopes], [], self.width)

    @cached_property
    def conditional(self) -> Machine:
        """One class's log-likelihood at a point and its neighbours, with the `free` parameters as
        inputs; and the residual and variance of each normal Y."""
        one = self._lanewise
        table = [one.normal.where(x, 0) for x in (one.residual, one.variance)]
        return Machine(self._program([one.checked], table, WIDTH, led=True))

    @cached_property
    def classes(self) -> Machine:
        """The joint log probability of the data and each class of a mixture."""
        return self._machine([one.density for one in self.total.classes], [])

    @cached_property
    def _lanewise(self) -> Likelihood:
        with loading():
            world = World.of(self.model, self.shape, self.free)
            return Likelihood(self.model, world, self.likelihood.interaction)

    @cached_property
    def centring(self) -> tuple[Machine, list[int]]:
        """Each ETA's MU, then its slopes in the `free` parameters; and those only in MUs."""
        shifts, places = find_centring(self.total.density, self.likelihood.etas)
        one = self.graph.lift(1)
        slopes = [x for k in self.free for x in tangents(shifts, {self.world.parameter(k): one})]
        return self._machine([*shifts, *slopes], []), [k for k in places if k in self.free]

    @property
    def shared(self) -> tuple[list[int], list[int]]:
        """The places of the parameters, and the ETAs, that every state's emission involves."""
        one = self.likelihood
        levels = [one.own, *(member.emissions for member in one.members)]
        nodes = {
            x for level in levels for x in set.intersection(*(set(ancestors([e])) for e in level))
        }
        places = sorted(node.data for node in nodes if node.op == "parameter")
        return places, [k for k, eta in enumerate(one.etas) if eta in nodes]

    @cached_property
    def smoothing(self) -> Machine:
        """Each state's probability on each row, times a weight that follows the ETAs: first the
        chain's states, then each member's.

        That probability is the log-likelihood's slope in the state's log emission on the row.
        """
        densities = []
        for one in self.total.classes:
            markers: list[Node] = []
            own = self._marked(one.own, markers)
            members = [
                x._replace(emissions=self._marked(x.emissions, markers)) for x in one.members
            ]
            density, vital = one.summed(one.with_members(own, members))
            densities.append(density)
        slopes = gradient(log_sum(densities), markers, vital if len(densities) == 1 else ())
        weight = self.graph.node("eta", data=len(self.likelihood.etas))
        return self._machine([], [weight.apply("gate", slope) for slope in slopes], self.width)

    @cached_property
    def viterbi(self) -> Machine:
        """The state on each row, and each member's likeliest given that."""
        likelihood, markers = self.likelihood, list[Node]()
        assert likelihood.record.dynamics
        emissions = self._marked(likelihood.emissions, markers)
        best, _ = chain.likeliest_path(likelihood.record.dynamics, emissions)
        state = self.graph.sum(k * x for k, x in enumerate(gradient(best, markers), 1))
        return self._machine([], [state, *(x.likeliest(state) for x in likelihood.members)])

    @cached_property
    def diagnosis(self) -> Machine:
        """On each row: the number of the first check to fail, its value, and a log-likelihood
        that is finite until the observations become impossible."""
        likelihood = self.likelihood
        running = likelihood.emissions[0]
        if dynamics := likelihood.record.dynamics:
            _, running = chain.likeliest_path(dynamics, likelihood.emissions)
            for x in (*likelihood.emissions, *(p for row in dynamics.matrix for p in row)):
                running = x.equals(x).where(running, math.nan)
        return self._machine([], [*first_failure(self.graph, likelihood.checks), running])

    @cached_property
    def normal(self) -> Machine:
        """The number of observations of a normal Y."""
        return self._machine([self.likelihood.normal.apply("total")], [])

    @cached_property
    def predictions(self) -> Machine:
        """On each row and lane: whether it is a normal Y, Y, and its slope in each EPS."""
        return Machine(self._program([], self._outcome, WIDTH, led=True))

    @cached_property
    def outcomes(self) -> Machine:
        """The same at one point."""
        return self._machine([], self._outcome)

    @property
    def _outcome(self) -> list[Node]:
        one = self.likelihood
        assert one.record.outcome
        return [one.normal, one.record.outcome.value, *one.eps_slopes]

    @cached_property
    def derived(self) -> tuple[Machine, list[str]]:
        """The `$DERIVED` quantities and those of a continuous-time chain, and their names."""
        scope, dynamics = Scope(self.world, []), self.likelihood.record.dynamics
        Execution(scope, self.model.derived).run(self.model.derived)
        named = {name.name: node for name, node in scope.values.items()}
        if self.model.chain and dynamics and self.has_summaries:
            assert dynamics.rates
            named |= summaries(self.model.chain.states, dynamics.rates, scope.columns["elapsed"])
        return self._machine([], list(named.values())), list(named)

    @property
    def has_summaries(self) -> bool:
        """Only rates that stay the same through an interval have sojourn times."""
        record = self.likelihood.record
        return bool(record.dynamics and record.dynamics.rates and record.integrated is None)

    def table(self, expressions: Sequence[Expression]) -> Machine:
        record = self.likelihood.record
        nodes = [record.scope.lower(expression) for expression in expressions]
        record.close()
        return self._machine([], nodes)

    def _marked(self, emissions: Sequence[Node], markers: list[Node]) -> list[Node]:
        """Adds a column of zeros to each log emission, to take slopes in, and to `markers`."""
        new = [
            self.graph.node("column", data=("marker", len(markers) + k))
            for k in range(len(emissions))
        ]
        markers += new
        return [emission + marker for emission, marker in zip(emissions, new, strict=True)]

    def _free_parameters(self, roots: Sequence[Node]) -> list[int]:
        entries = self.model.parameters.entries
        places = (node.data for node in ancestors(roots) if node.op == "parameter")
        return sorted(place for place in places if not entries[place].fixed)

    def _program(
        self, results: Sequence[Node], table: Sequence[Node], width: int, led: bool = False
    ) -> Program:
        return Program(results, table, len(self.model.parameters.entries), width, led)

    def _machine(self, results: Sequence[Node], table: Sequence[Node], width: int = 1) -> Machine:
        return Machine(self._program(results, table, width))


@lru_cache(maxsize=16)
def programs_for(model: Model, shape: Shape, interaction: bool) -> Programs:
    return Programs(model, shape, interaction)
