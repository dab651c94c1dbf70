"""One pass over all of a record's code: its chain, its observations and its Y."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from popmodel.compiler.compartments import advance, error_called, run_where
from popmodel.compiler.derivatives import tangents
from popmodel.compiler.dynamics import dynamics_of, perception_matrix
from popmodel.compiler.execution import Execution
from popmodel.compiler.graph import Carry, Node, substitute
from popmodel.compiler.mixture import class_shares
from popmodel.compiler.scope import Scope, World
from popmodel.model import expressions as e
from popmodel.model import statements as s
from popmodel.model.diagnostics import Span
from popmodel.model.model import Model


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
        execution = Execution(scope, model.code)
        if model.mixture:  # MIXP reads them.
            shares = zip(model.mixture.shares, class_shares(model.mixture, world)[0], strict=True)
            scope.values |= {name: x for name, x in shares if isinstance(name, e.Variable)}
        self.etas = self._redrawable() if world.noise else []
        self.integrated = advance(model, execution)
        called = error_called(model.kinetics, scope)
        run_where(execution, model.pred, called)
        self.outcome = self._outcome(called)
        self.dynamics, self.perceptions = None, []
        if chain := model.chain:
            self.dynamics = dynamics_of(chain, execution, self.integrated)
            self.perceptions = [perception_matrix(chain, x, execution) for x in chain.perceptions]
        common = scope.values
        for execution.member, (block, states) in enumerate(emission_blocks(model)):
            for scope.state in range(1, len(states) + 1):
                scope.values, scope.states = dict(common), len(states)
                execution.run(block)
        scope.values = common
        self.sightings = execution.sightings

    def _redrawable(self) -> list[e.Variable]:
        """Makes variables of the effects that the code redraws, and gives those of the ETAs."""
        scope, kinds = (
            self.scope,
            {x.kind for x in s.walk(self.model.code) if isinstance(x, s.Redraw)},
        )
        if "EPS" in kinds:
            scope.values.update(zip(scope.effects("EPS"), scope.eps, strict=True))
        names = scope.effects("ETA") if "ETA" in kinds else []
        for k, name in enumerate(names):
            drawn = self.graph.node("eta", data=k)
            scope.values[name] = (scope.columns["newind"] < 2).where(drawn, scope.read(name))
        return names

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

    def residual_slopes(self) -> list[Node]:
        """Y is linearised in each EPS, at zero."""
        graph = self.graph
        eps = [graph.fresh("variable") for _ in self.scope.eps]
        symbolic = Record(self.model, self.world, eps).outcome
        assert symbolic
        slopes = [tangents([symbolic.value], {x: graph.lift(1)})[0] for x in eps]
        return substitute(slopes, dict.fromkeys(eps, graph.lift(0)))

    def _outcome(self, called: Node) -> Outcome | None:
        if self.model.y is None:
            return None
        targets = s.assigned_variables(self.model.pred)
        flag = self.graph.lift(("PREDICTION", "LIKELIHOOD", "-2LL").index(self.model.y))
        if "F_FLAG" in targets:
            flag = self.scope.read(targets["F_FLAG"])
        y = called.where(self.scope.read(targets["Y"]), self.scope.prediction)
        return Outcome(y, flag, targets["Y"].span)


def emission_blocks(model: Model) -> list[tuple[s.Block, tuple[str, ...]]]:
    """The chain's `$EMISSION` and then each member's, with the names of its states."""
    own = model.emission, model.chain.states if model.chain else ("1",)
    return [own, *((member.emission, member.states) for member in model.perceptions)]


def observed_columns(model: Model) -> list[str]:
    """The columns on the left of `~`, and DV if there is a Y."""
    names = [target.column.name for x in model.observations for target in x.targets]
    return list(dict.fromkeys([*names, *["DV"] * bool(model.y)]))
