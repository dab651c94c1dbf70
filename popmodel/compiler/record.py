"""One pass over all of a record's code: its chain, its observations and its Y."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from popmodel.compiler import functions as f
from popmodel.compiler.chain import Dynamics, stationary
from popmodel.compiler.derivatives import tangents
from popmodel.compiler.distributions import ROUNDING, Demand, probability, sums_to_one
from popmodel.compiler.execution import Execution, Written
from popmodel.compiler.graph import COMPARISONS, Carry, Node, ancestors, substitute
from popmodel.compiler.scope import Scope, World
from popmodel.model import expressions as e
from popmodel.model import statements as s
from popmodel.model.diagnostics import Span
from popmodel.model.model import Chain, Model


class Outcome(NamedTuple):
    """NONMEM's Y, and its F_FLAG: 0 for a prediction, 1 for a likelihood, 2 for -2 log of one."""

    value: Node
    flag: Node
    span: Span


class Record:
    def __init__(
        self, model: Model, world: World, eps: Sequence[Node], drawn: Mapping[str, Node] = {}
    ) -> None:
        self.model, self.world, self.graph = model, world, world.graph
        self.scope = scope = Scope(world, eps, drawn)
        self._execution = execution = Execution(scope, model.code)
        execution.run(model.pred)
        self.outcome = self._outcome()
        self.dynamics = self._dynamics(model.chain) if model.chain else None
        common = scope.values
        for scope.state in range(1, world.states + 1):
            scope.values = dict(common)
            execution.run(model.emission)
        scope.values = common
        self.sightings = execution.sightings

    def close(self, simulated: Mapping[str, Node] = {}) -> None:
        """Hand what this record leaves behind to the next one."""
        scope, graph, columns = self.scope, self.graph, self.world.columns
        assigned = {
            name.name: x for name, x in scope.values.items() if isinstance(name, e.Variable)
        }
        for name, carry in self.world.variables.items():
            following = columns["real"].where(assigned.get(name, carry), carry)
            graph.carries[carry] = Carry(None, following)
        observed = observed_columns(self.model)
        for source, carry in self.world.previous.items():
            value, counts = assigned.get(source.name, carry), columns["real"]
            if isinstance(source, e.Column):
                value = simulated[source.name] if source.name in simulated else scope.read(source)
                counts = columns["observable" if source.name in observed else "real"]
            following = (counts & value.equals(value)).where(value, carry)
            graph.carries[carry] = Carry(graph.lift(math.nan), following)

    def residual_variance(self) -> Node:
        """Y is linearised in EPS, at zero."""
        graph, sigma = self.graph, self.world.covariance("SIGMA")
        eps = [graph.fresh("variable") for _ in sigma]
        symbolic = Record(self.model, self.world, eps).outcome
        assert symbolic
        slopes = [tangents([symbolic.value], {x: graph.lift(1)})[0] for x in eps]
        h = substitute(slopes, dict.fromkeys(eps, graph.lift(0)))
        return graph.sum(
            a * b * covariance
            for a, row in zip(h, sigma, strict=True)
            for b, covariance in zip(h, row, strict=True)
        )

    def _outcome(self) -> Outcome | None:
        if self.model.y is None:
            return None
        targets = {
            x.target.name: x.target for x in s.walk(self.model.pred) if isinstance(x, s.Assign)
        }
        flag = self.graph.lift(("PREDICTION", "LIKELIHOOD", "-2LL").index(self.model.y))
        if "F_FLAG" in targets:
            flag = self.scope.read(targets["F_FLAG"])
        return Outcome(self.scope.read(targets["Y"]), flag, targets["Y"].span)

    def _dynamics(self, chain: Chain) -> Dynamics:
        scope, transition = self.scope, chain.transition
        begins, moves = scope.columns["begins"], scope.columns["moves"]
        self._execution.run(chain.initial.code + transition.code)
        with scope.only(moves | (begins if chain.initial.form == "STATIONARY" else 0)):
            matrix = self._matrix(chain)
        with scope.only(begins):
            initial = self._initial(chain, matrix)
        rows = begins, moves, scope.columns["visits"]
        return Dynamics(initial, matrix, *rows, self.world.pattern, self._never_zero)

    def _matrix(self, chain: Chain) -> list[list[Node]]:
        if chain.transition.matrix:
            return self.world.matrix(chain.transition.matrix)
        rows = []
        for source, name in enumerate(chain.states, 1):
            moves = [
                (move.target, x)
                for x in self._execution.written
                if isinstance(move := x.statement, s.Move) and move.source == source
            ]
            what = f"the probabilities of leaving {name}"
            rows.append(self._shares(chain.transition.form, moves, source, what))
        return rows

    def _initial(self, chain: Chain, matrix: list[list[Node]]) -> list[Node]:
        initial, states = chain.initial, range(1, len(chain.states) + 1)
        if initial.form == "OBSERVED":
            return [self.scope.columns["first state"].equals(state) for state in states]
        if initial.form == "STATIONARY":
            shares = stationary(matrix)
            complaint = "the chain has no single stationary distribution"
            self.scope.demand(Demand(shares[0] >= 0, shares[0], complaint), initial.span)
            return shares
        starts = [
            (start.state, x)
            for x in self._execution.written
            if isinstance(start := x.statement, s.Start)
        ]
        rest = next((state for state in states if state not in dict(starts)), None)
        return self._shares(initial.form, starts, rest, "the initial probabilities")

    def _shares(
        self, form: str, written: Sequence[tuple[int, Written]], rest: int | None, what: str
    ) -> list[Node]:
        """A probability for each state. That of `rest` is the remainder, or has logit zero."""
        graph, scope, states = self.graph, self.scope, range(1, self.world.states + 1)
        given: dict[int, Node] = {}
        for state, (statement, reached, value) in written:
            given[state] = reached.where(
                value, given.get(state, -math.inf if form == "LOGITS" else 0)
            )
            if form != "LOGITS":
                with scope.only(reached):
                    scope.demand(probability(value, "the probability"), statement.span)
        if form == "LOGITS":
            shares = f.softmax([graph.lift(0) if k == rest else given.get(k) for k in states])
            return [graph.lift(0) if share is None else share for share in shares]
        total = graph.sum(given.values())
        if rest is None:
            scope.demand(sums_to_one([total], what), written[-1][1].statement.span)
        elif len(given) > 1:
            demand = Demand(total <= 1 + ROUNDING**2, total, f"{what} sum to {{}}, more than 1")
            scope.demand(demand, written[-1][1].statement.span)
        remainder = abs(1 - total) if len(given) > 1 else 1 - total
        return [remainder if k == rest else given.get(k, graph.lift(0)) for k in states]

    def _never_zero(self, probability: Node) -> bool:
        """A smooth function of estimated values is never exactly zero; a switch may be."""

        def parents(node: Node) -> Sequence[Node]:
            return () if node.op in ("exp", "expit") else node.args[node.op == "select" :]

        def switch(node: Node) -> bool:
            if node.op == "parameter":
                entry = self.world.parameters.entries[node.data]
                return entry.fixed and entry.value in (0, 1)
            if node.op == "select":
                return any(arm.constant in (0, 1) for arm in node.args[1:])
            if node.op in ("exp", "expit"):
                return any(x.constant == -math.inf for x in ancestors([node]))
            return node.op in ("column", "covariate", "carry", "max", "min", "item", *COMPARISONS)

        return probability.constant != 0 and not any(map(switch, ancestors([probability], parents)))


def observed_columns(model: Model) -> list[str]:
    """The columns on the left of `~`, and DV if there is a Y."""
    names = [target.column.name for x in model.observations for target in x.targets]
    return list(dict.fromkeys([*names, *["DV"] * bool(model.y)]))
