"""Statements as nodes: a record's code, run on symbols with both arms of every branch."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from popmodel.compiler.distributions import Demand, Law, Noise
from popmodel.compiler.graph import Node, Operand
from popmodel.compiler.laws import law_of
from popmodel.compiler.loops import loop
from popmodel.compiler.multivariate import correlate
from popmodel.compiler.scope import Check, Scope, first_failure
from popmodel.model import expressions as e
from popmodel.model import statements as s

MOST_TURNS = 100_000


class Written(NamedTuple):
    """The value of a `Start` or a `Move`, which counts where its `IF`s hold."""

    statement: s.Start | s.Move
    reached: Node
    value: Node


class Sighting(NamedTuple):
    """A `~` statement in one state. `seen` says of each target whether this row observes it."""

    statement: s.Observe
    member: int  # Whose state it is: 0 for the chain's own, or a perceiving member's number.
    state: int
    law: Law
    seen: Sequence[Node]


class Execution:
    def __init__(self, scope: Scope, code: s.Block) -> None:
        self.scope, self.graph = scope, scope.graph
        self.member = 0
        self._turns: list[Node] = []  # The count of each loop that is open.
        self._written: list[Written] = []
        self._needed = self.graph.lift(1)
        self.sightings: list[Sighting] = []
        self._calls = [id(x) for x in s.walk(code) if isinstance(x, s.Random | s.Redraw)]
        self._zeroed = _conditional_random_variables(code)

    def written(self, block: s.Block, needed: Operand = 1.0) -> list[Written]:
        """Runs a block, and gives its starts and moves, whose values matter where `needed`."""
        scope = self.scope
        # Assignments in the block run on every row, wherever its moves matter.
        self._written, self._needed, outer = [], scope.guard & needed, scope.guard
        scope.guard = self.graph.lift(1)
        self.run(block)
        scope.guard = outer
        return self._written

    def run(self, block: s.Block) -> None:
        scope = self.scope
        for statement in block:
            match statement:
                case s.Assign(target, value):
                    scope.values[target] = scope.lower(value)
                case s.If():
                    self._branch(statement)
                case s.While():
                    self._loop(statement)
                case s.Exit():
                    never = self.graph.lift(0)
                    scope.demand(Demand(never, never, "EXIT was reached"), statement.span)
                case s.Random(target, normal):
                    noise = self._noise(statement)
                    scope.values[target] = noise.normal() if normal else noise.uniform()
                case s.Redraw(kind):
                    matrix = scope.world.covariance("OMEGA" if kind == "ETA" else "SIGMA")
                    draws = correlate(matrix, self._noise(statement))
                    scope.values.update(zip(scope.effects(kind), draws, strict=True))
                case s.Start(value=value) | s.Move(value=value):
                    self._write(statement, value)
                case s.Observe(states) if scope.state in states:
                    self._observe(statement)

    def _branch(self, statement: s.If) -> None:
        scope = self.scope
        condition, before = scope.lower(statement.condition), scope.values
        scope.jumps.append(condition)
        arms = []
        for taken, block in ((condition, statement.then), (~condition, statement.otherwise)):
            scope.values = dict(before)
            if taken.constant != 0:
                with scope.only(taken):
                    self.run(block)
            arms.append(scope.values)
        scope.values = before
        scope.values = {
            name: condition.where(*(arm[name] if name in arm else self._kept(name) for arm in arms))
            for name in arms[0] | arms[1]
        }

    def _kept(self, name: e.Variable | e.Column) -> Node:
        """What a name holds when the arm that is taken does not assign it."""
        return self.graph.lift(0) if name in self._zeroed else self.scope.read(name)

    def _loop(self, statement: s.While) -> None:
        scope, graph = self.scope, self.graph
        names = list(dict.fromkeys(name for x in s.walk(statement.body) for name in self._sets(x)))
        first, guard = [scope.read(name) for name in names], scope.guard
        checks, jumps, inner = scope.checks, scope.jumps, list[Check]()

        def turn(variables: Sequence[Node]) -> tuple[Node, Sequence[Node]]:
            turns, failed, *values = variables
            self._turns.append(turns)
            scope.values.update(zip(names, values, strict=True))
            scope.guard, scope.checks, scope.jumps = graph.lift(1), inner, []
            going = guard & scope.lower(statement.condition) & (turns < MOST_TURNS)
            self.run(statement.body)
            self._turns.pop()
            failing, _ = first_failure(graph, inner)
            return going & failed.equals(0), [turns + 1, failing, *map(scope.read, names)]

        turns, failed, *values = loop(graph, [0, 0, *first], turn)
        scope.guard, scope.checks, scope.jumps = guard, checks, jumps
        scope.values.update(zip(names, values, strict=True))
        # A count of turns is constant almost everywhere, so only its condition shows the jumps.
        scope.jumps.append(turns)
        for number, check in enumerate(inner, 1):
            complaint = check.demand.complaint.replace("{}", "out of range")
            scope.demand(Demand(~failed.equals(number), failed, complaint), check.span)
        complaint = "DO WHILE has not ended after {} turns"
        scope.demand(Demand(turns < MOST_TURNS, turns, complaint), statement.span)

    def _sets(self, statement: e.Located) -> Sequence[e.Variable | e.Column]:
        if isinstance(statement, s.Redraw):
            return self.scope.effects(statement.kind)
        return [statement.target] if isinstance(statement, s.Assign | s.Random) else []

    def _noise(self, statement: s.Random | s.Redraw) -> Noise:
        """A row has one number for each call, so each turn of a loop scrambles it differently."""
        never, source = self.graph.lift(0), self.scope.world.noise
        if source is None:
            complaint = "a random number is drawn outside simulation"
            self.scope.demand(Demand(never, never, complaint), statement.span)
            return Noise(lambda: never, lambda: never)
        noise, turns = source(f"call {self._calls.index(id(statement))}"), list(self._turns)

        def uniform() -> Node:
            return reduce(lambda u, turn: u.apply("scramble", turn), turns, noise.uniform())

        return Noise(uniform, lambda: uniform().apply("ndtri")) if turns else noise

    def _write(self, statement: s.Start | s.Move, value: e.Expression) -> None:
        scope = self.scope
        reached = scope.guard
        with scope.only(self._needed):
            self._written.append(Written(statement, reached, scope.lower(value)))

    def _observe(self, statement: s.Observe) -> None:
        scope, seen = self.scope, []
        for target in statement.targets:
            here = scope.columns["observable"] & scope.columns[f"known {target.column.name}"]
            for column, value in target.selectors:
                here &= scope.columns[column.name].equals(value)
            seen.append(here & scope.guard)
        with scope.only(any_of(seen)):
            law = law_of(statement.distribution, scope)
            for demand in law.demands():
                scope.demand(demand, statement.distribution.span)
        self.sightings.append(Sighting(statement, self.member, scope.state, law, seen))


def any_of(conditions: Sequence[Node]) -> Node:
    found = conditions[0]
    for condition in conditions[1:]:
        found |= condition
    return found


def _conditional_random_variables(code: s.Block) -> set[e.Variable | e.Column]:
    """NM-TRAN sets a variable that involves ETA or EPS to zero when no condition assigns it.

    NONMEM does the same with MDVRES.
    """
    assignments = list(_analysis_assignments(code))
    random: set[object] = set()
    count = -1
    while count != len(random):
        count = len(random)
        for assignment in assignments:
            if any(isinstance(x, e.Eta | e.Eps) or _named(x, random) for x in s.walk(assignment)):
                random.add(assignment.target)
    always = {statement.target for statement in code if isinstance(statement, s.Assign)}
    random.update(x.target for x in assignments if x.target.name == "MDVRES")
    return {x.target for x in assignments if x.target in random and x.target not in always}


def _named(node: e.Located, names: set[object]) -> bool:
    return isinstance(node, e.Variable) and node in names


def _analysis_assignments(code: s.Block) -> list[s.Assign]:
    """Those that stand outside simulation blocks, where the rule does not hold."""
    simulation: set[int] = set()
    for node in s.walk(code):
        if isinstance(node, s.If) and any(
            isinstance(x, e.Builtin) and x.name == "ICALL" for x in s.walk(node.condition)
        ):
            simulation.update(map(id, s.walk(node.then)))
    return [x for x in s.walk(code) if isinstance(x, s.Assign) and id(x) not in simulation]
