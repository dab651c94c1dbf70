"""Simulation as a graph: the likelihood's own code and distributions, fed with random numbers."""

import itertools
import math
from collections.abc import Iterator, Sequence

from popmodel.compiler import functions as f
from popmodel.compiler.chain import sample_path
from popmodel.compiler.distributions import Demand, Noise
from popmodel.compiler.graph import Node
from popmodel.compiler.inputs import Shape
from popmodel.compiler.mixture import class_shares
from popmodel.compiler.multivariate import correlate
from popmodel.compiler.perception import sample_member
from popmodel.compiler.record import Outcome, Record
from popmodel.compiler.residuals import shared_in_group
from popmodel.compiler.scope import Check, World
from popmodel.model.diagnostics import Diagnostic
from popmodel.model.expressions import Column, Expression
from popmodel.model.model import Model
from popmodel.model.statements import Assign, Random, walk


class Drawing:
    """Random numbers are columns named (kind, purpose, number)."""

    def __init__(self, model: Model, shape: Shape) -> None:
        self.model, self._world = model, World.of(model, shape)
        self.graph = graph = self._world.graph
        self._world.noise = self._noise
        self._world.columns = {
            **self._world.columns,
            **{name: graph.node("column", data=name) for name in ("replicate", "given state")},
        }
        eps = correlate(self._world.covariance("SIGMA"), self._noise("eps"))
        if "new L2" in self._world.columns:
            eps = [shared_in_group(x, self._world.columns["new L2"]) for x in eps]
        mixing: list[Check] = []
        if model.mixture:
            shares, mixing = class_shares(model.mixture, self._world)
            self._world.group = f.choose(graph.node("covariate", data=("uniform", "class")), shares)
        self._observed = {x.column.name for s in model.observations for x in s.targets}
        # Code may read an observation that is itself simulated. Each pass makes one more of them
        # known; one that is needed for its own draw stays NaN, which a check reports.
        self.columns = dict.fromkeys(self._observed, graph.lift(math.nan))
        for _ in range(len(self._observed) + 1):
            known = {name: self.columns[name] for name in self._observed}
            self._record = Record(model, self._world, eps, known)
            self.states, self.entry = self._states()
            self.columns = self._columns()
        self._record.close(self.columns)
        self.redrawn = [self._record.scope.read(name) for name in self._record.etas]
        self.checks = [*mixing, *self._record.scope.checks]

    def lower(self, expressions: Sequence[Expression]) -> list[Node]:
        scope, drawn = self._record.scope, self.columns
        nodes = [
            drawn[x.name] if isinstance(x, Column) and x.name in drawn else scope.lower(x)
            for x in expressions
        ]
        self._record.close(drawn)
        return nodes

    def _noise(self, purpose: str) -> Noise:
        """Streams are named by their purpose, so an edit elsewhere in a model leaves them alone."""
        numbers = itertools.count()

        def column(kind: str) -> Node:
            return self.graph.node("column", data=(kind, purpose, next(numbers)))

        return Noise(lambda: column("uniform"), lambda: column("normal"))

    def _states(self) -> tuple[list[Node], Node]:
        """The chain's state and each member's; and the probability of the row's move, if it
        enters a state whose time of entry is exact, or else zero."""
        dynamics, columns, entry = self._record.dynamics, self._world.columns, self.graph.lift(0)
        if dynamics is None or self.model.chain is None:
            return [self.graph.lift(1)], entry
        before, state = sample_path(
            dynamics, self._noise("state").uniform(), columns["given state"]
        )
        for exact in self.model.chain.transition.exact:
            enters = dynamics.moves & state.equals(exact) & ~before.equals(exact)
            entry = enters.where(
                f.pick(before, [row[exact - 1] for row in dynamics.passage]), entry
            )
        members = [
            sample_member(matrix, state, columns["visits"], self._noise(f"by {x.name}").uniform())
            for x, matrix in zip(self.model.perceptions, self._record.perceptions, strict=True)
        ]
        return [state, *members], entry

    def _columns(self) -> dict[str, Node]:
        """The new value of each column that changes."""
        scope, columns = self._record.scope, self._world.columns
        drawn = {x: columns["observable"].where(math.nan, columns[x]) for x in self._observed}
        drawn |= {name.name: x for name, x in scope.values.items() if isinstance(name, Column)}
        observed_dv = self.graph.lift(0)
        for statement, member, state, law, seen in self._record.sightings:
            names = [target.column.name for target in statement.targets]
            for name, here, y in zip(names, seen, law.draw(self._noise(names[0])), strict=True):
                with scope.only(here & self.states[member].equals(state)):
                    drawn[name] = scope.guard.where(y, drawn[name])
                    observed_dv |= scope.guard & (name == "DV")
                    if statement.distribution.name != "NONE":
                        complaint = f"the simulated {name} is {{}}"
                        scope.demand(Demand(abs(y) < math.inf, y, complaint), statement.span)
        if self._record.outcome:
            known = columns.get("known DV", self.graph.lift(1))
            with scope.only(columns["observable"] & known & ~observed_dv):
                kept = drawn.get("DV", columns.get("DV", self.graph.lift(0)))
                drawn["DV"] = scope.guard.where(self._dv(self._record.outcome), kept)
        return dict(sorted(drawn.items()))

    def _dv(self, outcome: Outcome) -> Node:
        scope, (y, flag, span) = self._record.scope, outcome
        y = flag.equals(0).where(y, scope.values.get(Column("DV", span=span), math.nan))
        complaint = "the simulated DV is {}; where Y is a likelihood, assign DV if ICALL is 4"
        scope.demand(Demand(abs(y) < math.inf, y, complaint), span)
        return y


def obstacles(model: Model) -> Iterator[Diagnostic]:
    """What keeps a model from being simulated."""
    for statement in model.observations:
        if statement.distribution.name == "LOGLIK":
            hint = "only a named distribution says how to draw a value"
            yield Diagnostic(statement.distribution.span, "LOGLIK cannot be simulated", hint)
    if model.simulation and model.simulation.from_prior:
        hint = "remove it to simulate at the initial estimates"
        yield Diagnostic(model.simulation.span, "TRUE=PRIOR is not supported", hint)
    observed = {x.column for statement in model.observations for x in statement.targets}
    starting = walk(model.chain.initial.code if model.chain else ())
    if read := next((x for x in starting if isinstance(x, Column) and x in observed), None):
        hint = "to start from the first observation, write $INITIAL OBSERVED"
        yield Diagnostic(read.span, f"$INITIAL reads {read.name}, which is itself simulated", hint)
    for call in walk(model.code):
        if isinstance(call, Random) and not call.declared:
            hint = "list it in $SIMULATION, such as (1234) (5678 UNIFORM)"
            yield Diagnostic(call.span, "nothing says what this source's distribution is", hint)
    targets = {x.target.name: x.target for x in walk(model.pred) if isinstance(x, Assign)}
    if model.y in ("LIKELIHOOD", "-2LL") and "DV" not in targets:
        yield Diagnostic(
            targets["Y"].span,
            "Y is a likelihood, so it cannot be simulated",
            "assign DV under IF (ICALL.EQ.4), or write the distribution in $EMISSION",
        )
