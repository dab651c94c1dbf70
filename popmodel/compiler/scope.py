"""Expressions as nodes: what each name stands for at one point of a record's code."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from popmodel.compiler import functions as f
from popmodel.compiler.chain import stationary
from popmodel.compiler.distributions import Demand, Noise
from popmodel.compiler.graph import Graph, Node
from popmodel.compiler.inputs import Pattern, Shape
from popmodel.model import expressions as e
from popmodel.model.diagnostics import Source, Span
from popmodel.model.model import Model
from popmodel.model.parameters import Parameters

_NOWHERE = Span(Source("", ""), 0, 0)


class Check(NamedTuple):
    """A demand that is made wherever `guard` holds."""

    guard: Node
    demand: Demand
    span: Span

    @property
    def fails(self) -> Node:
        return self.guard & ~self.demand.holds


def first_failure(graph: Graph, checks: Sequence[Check]) -> tuple[Node, Node]:
    """The number, from one, of the first check that fails on a row, and its value; or zeros."""
    number = value = graph.lift(0)
    for k, check in reversed(list(enumerate(checks, 1))):
        number, value = check.fails.where(k, number), check.fails.where(check.demand.value, value)
    return number, value


@dataclass
class World:
    """What stays the same through a record's code. Several passes over the code may share it."""

    graph: Graph
    parameters: Parameters
    columns: Mapping[str, Node]
    states: int
    pattern: Pattern
    group: Node  # The subject's class in a mixture.
    # Parameters that differ between lanes, by their places.
    inputs: Mapping[int, Node] = field(default_factory=dict)
    typical: bool = False  # Every ETA is zero.
    noise: Callable[[str], Noise] | None = None  # By what it is for. Only when simulating.
    variables: dict[str, Node] = field(default_factory=dict)  # The carry of each variable.
    previous: dict[e.Column | e.Variable, Node] = field(default_factory=dict)
    amounts: list[Node] = field(default_factory=list)  # The carry of each compartment.

    @classmethod
    def of(cls, model: Model, shape: Shape, lanewise: Sequence[int] = ()) -> "World":
        """A lane's inputs are the ETAs, the class, and the `lanewise` parameters."""
        graph, states = Graph(), len(model.chain.states) if model.chain else 1
        count = len(model.parameters.eta_names)
        inputs = {at: graph.node("eta", data=count + k) for k, at in enumerate(lanewise, 1)}
        group = graph.node("eta", data=count) if model.mixture else graph.lift(1)
        return cls(
            graph, model.parameters, shape.nodes(graph), states, shape.pattern, group, inputs
        )

    def another(self, **changes: Any) -> "World":
        """For a pass over the rows that carries nothing in common with this one."""
        return replace(self, variables={}, previous={}, amounts=[], **changes)

    def parameter(self, place: int) -> Node:
        if self.parameters.entries[place].structural:
            return self.graph.lift(0)
        return self.inputs.get(place, self.graph.node("parameter", data=int(place)))

    def covariance(self, kind: str) -> list[list[Node]]:
        return [list(map(self.parameter, row)) for row in self.parameters.covariance_places(kind)]

    def matrix(self, name: str, stratum: float | None = None) -> list[list[Node]]:
        """A `$PMATRIX`. Without `stratum`, that of each row's own."""
        chosen: list[list[Node]] = []
        for matrix, places in self.parameters.matrix_places():
            if matrix.name != name:
                continue
            rows = [list(map(self.parameter, row)) for row in places]
            if not matrix.stratum or matrix.stratum[1] == stratum:
                return rows
            if stratum is None:
                # The data were checked to have a matrix for every value.
                here = self.columns[matrix.stratum[0]].equals(matrix.stratum[1])
                pairs = zip(rows, chosen or rows, strict=True)
                chosen = [list(map(here.where, mine, others)) for mine, others in pairs]
        return chosen


class Scope:
    def __init__(self, world: World, eps: Sequence[Node], drawn: Mapping[str, Node] = {}) -> None:
        """`drawn` holds simulated observations, which stand in for the data's own."""
        self.world, self.graph, self.eps = world, world.graph, eps
        self.values: dict[e.Variable | e.Column, Node] = {}  # What this record has assigned.
        self.columns = {**world.columns, **drawn}
        self.state = self.states = 1  # The one that `$EMISSION` is run for, and their number.
        self.time = self.columns.get("time", self.graph.lift(0))
        self.amounts: list[Node] = []
        self.passed: list[Node] = []
        self.prediction = self.graph.lift(0)
        self.guard = self.graph.lift(1)
        self.checks: list[Check] = []
        self.jumps: list[Node] = []  # The likelihood may jump where one of these changes.

    @contextmanager
    def only(self, condition: Node) -> Iterator[None]:
        """What is lowered inside this matters only where the condition holds."""
        outer, self.guard = self.guard, self.guard & condition
        yield
        self.guard = outer

    @contextmanager
    def trial(self) -> Iterator[None]:
        """What is lowered inside this leaves no trace in the scope."""
        kept = dict(vars(self))
        self.values, self.checks, self.jumps = dict(self.values), [], []
        yield
        vars(self).update(kept)

    def demand(self, demand: Demand, span: Span) -> None:
        check = Check(self.guard, demand, span)
        if check.fails.constant != 0:
            self.checks.append(check)

    def read(self, name: e.Variable | e.Column) -> Node:
        if name in self.values:
            return self.values[name]
        if isinstance(name, e.Column):
            return self.columns[name.name]
        if name.name not in self.world.variables:
            self.world.variables[name.name] = self.graph.fresh("carry", name.name)
        return self.world.variables[name.name]

    def effects(self, kind: str) -> list[e.Variable]:
        """The names under which each "ETA" or "EPS" is kept once the code has redrawn it."""
        count = len(self.eps if kind == "EPS" else self.world.parameters.eta_names)
        return [e.Variable(f"{kind}({k})", span=_NOWHERE) for k in range(1, count + 1)]

    def lower(self, expression: e.Expression) -> Node:
        world = self.world
        match expression:
            case e.Number(value):
                return self.graph.lift(value)
            case e.Variable() | e.Column():
                return self.read(expression)
            case e.Builtin(name):
                return self._builtin(name)
            case e.Theta(number):
                return world.parameter(number - 1)
            case e.Eta(number):
                given = (
                    self.graph.lift(0) if world.typical else self.graph.node("eta", data=number - 1)
                )
                return self.values.get(e.Variable(f"ETA({number})", span=_NOWHERE), given)
            case e.Amount(number):
                return [*self.amounts, self.graph.lift(0)][number - 1]
            case e.Passed(number):
                return self.passed[number - 1]
            case e.Eps(number):
                return self.values.get(self.effects("EPS")[number - 1], self.eps[number - 1])
            case e.Covariance(kind, row, column):
                return world.covariance(kind)[row - 1][column - 1]
            case e.Probability(name, row, column, stratum):
                across = [self._pick(column, options) for options in world.matrix(name, stratum)]
                return self._pick(row, across)
            case e.Stationary(name, state, stratum):
                return stationary(world.matrix(name, stratum))[state - 1]
            case e.Pick(index, options):
                return self._pick(index, [self.lower(option) for option in options])
            case e.Previous(name, first):
                if name not in world.previous:
                    world.previous[name] = self.graph.fresh("carry")
                last = world.previous[name]
                return last.equals(last).where(last, self.lower(first))
            case e.Call(function, operands):
                lowered = [self.lower(operand) for operand in operands]
                if function in ("INT", "MOD"):
                    self.jumps += lowered
                return f.FUNCTIONS[function](*lowered)

    def _builtin(self, name: str) -> Node:
        simulating = self.world.noise is not None
        match name:
            case "STATE":
                return self.graph.lift(self.state)
            case "T":
                return self.time
            case "F":
                return self.prediction
            case "A_0FLG":
                return self.columns["restart"]
            case "MIXNUM" | "MIXEST":
                return self.world.group
            case "ICALL":
                return self.graph.lift(4 if simulating else 2)
            case "IREP":
                return self.columns["replicate"] if simulating else self.graph.lift(0)
        return self.columns["newind"]

    def _pick(self, index: e.Expression, options: Sequence[Node]) -> Node:
        number = self.lower(index)
        self.jumps.append(number)
        complaint = f"the index is {{}}, not a whole number from 1 to {len(options)}"
        self.demand(Demand(f.is_whole(number, 1, len(options)), number, complaint), index.span)
        return f.pick(number, options, math.nan)
