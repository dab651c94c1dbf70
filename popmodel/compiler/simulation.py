"""Simulation: the same code and distributions as the likelihood, fed with random numbers."""

import itertools
import math
import zlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from popmodel.compiler.chain import sample_path
from popmodel.compiler.complaints import complain
from popmodel.compiler.distributions import Demand, Noise
from popmodel.compiler.graph import Node
from popmodel.compiler.inputs import Inputs
from popmodel.compiler.machine import Machine
from popmodel.compiler.multivariate import correlate
from popmodel.compiler.record import Record
from popmodel.compiler.schedule import Program
from popmodel.compiler.scope import World, first_failure
from popmodel.data.dataset import Dataset
from popmodel.data.selection import selected
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.expressions import Column, Expression
from popmodel.model.model import Model
from popmodel.model.parameters import lower_factor
from popmodel.model.statements import Assign, walk


@dataclass(frozen=True)
class Simulated:
    dataset: Dataset
    etas: Floats  # (subjects, etas)
    states: Floats  # For each record, from 1; NaN where it is not part of a visit.


class Simulator:
    def __init__(self, model: Model, dataset: Dataset) -> None:
        refuse(_obstacles(model))
        self.model, self.dataset, self._inputs = model, dataset, Inputs(model, dataset)
        self._world = world = World.of(model, self._inputs.shape)
        self._graph = world.graph
        world.noise = self._noise
        world.columns = {
            **world.columns,
            "replicate": self._graph.node("covariate", data="replicate"),
        }
        # Code may read an observation that is itself simulated. Each pass makes one more of them
        # known; one that is needed for its own draw stays NaN, which a check reports.
        targets = [target for statement in model.observations for target in statement.targets]
        names = {target.column.name for target in targets}
        drawn = dict.fromkeys(names, self._graph.lift(math.nan))
        for _ in range(len(names) + 1):
            eps = correlate(world.covariance("SIGMA"), self._noise("eps"))
            self._record = Record(model, world, eps, {name: drawn[name] for name in names})
            state, drawn = self._draws()
        self._record.close(drawn)
        self._names, self._checks = list(drawn), self._record.scope.checks
        failure = first_failure(self._graph, self._checks)
        self._machine = self._compile([*failure, state, *drawn.values()])
        self._in_visit = selected(targets, dataset) & bool(model.chain)

    def draw(self, values: Floats, seed: np.random.SeedSequence, replicate: int = 1) -> Simulated:
        etas, table = self._run(self._machine, values, seed, replicate)
        refuse(self._mistakes(table[:, 0], table[:, 1]))
        states, *columns = table[self._inputs.timeline.real, 2:].T
        dataset = self.dataset.with_columns(dict(zip(self._names, columns, strict=True)))
        return Simulated(dataset, etas, np.where(self._in_visit, states, np.nan))

    def tabulate(
        self,
        expressions: Sequence[Expression],
        values: Floats,
        seed: np.random.SeedSequence,
        replicate: int = 1,
    ) -> Floats:
        """The expressions on each record of the draw that the same arguments give."""
        drawn = dict(zip(self._names, self._machine.schedule.program.table[3:], strict=True))
        nodes = [
            drawn[x.name]
            if isinstance(x, Column) and x.name in drawn
            else self._record.scope.lower(x)
            for x in expressions
        ]
        self._record.close(drawn)
        return self._run(self._compile(nodes), values, seed, replicate)[1][
            self._inputs.timeline.real
        ]

    def _noise(self, purpose: str) -> Noise:
        """Streams are named by their purpose, so an edit elsewhere in a model leaves them alone."""
        numbers = itertools.count()

        def column(kind: str) -> Node:
            return self._graph.node("column", data=(kind, purpose, next(numbers)))

        return Noise(lambda: column("uniform"), lambda: column("normal"))

    def _draws(self) -> tuple[Node, dict[str, Node]]:
        """The state, and the new value of each column that changes."""
        record, graph, scope = self._record, self._graph, self._record.scope
        state, columns = graph.lift(1), self._world.columns
        if record.dynamics:
            state = sample_path(record.dynamics, self._noise("state").uniform())
        drawn = {name.name: x for name, x in scope.values.items() if isinstance(name, Column)}
        for name in {x.column.name for s in self.model.observations for x in s.targets} - set(
            drawn
        ):
            drawn[name] = columns["observable"].where(math.nan, columns[name])
        observed_dv = graph.lift(0)
        for statement, in_state, law, seen in record.sightings:
            names = [target.column.name for target in statement.targets]
            for name, here, y in zip(names, seen, law.draw(self._noise(names[0])), strict=True):
                with scope.only(here & state.equals(in_state)):
                    drawn[name] = scope.guard.where(y, drawn[name])
                    observed_dv |= scope.guard & (name == "DV")
                    if statement.distribution.name != "NONE":
                        complaint = f"the simulated {name} is {{}}"
                        scope.demand(Demand(abs(y) < math.inf, y, complaint), statement.span)
        if record.outcome:
            y, flag, span = record.outcome
            known = columns.get("known DV", graph.lift(1))
            given = scope.values.get(Column("DV", span=span), graph.lift(math.nan))
            y = flag.equals(0).where(y, given)
            with scope.only(columns["observable"] & known & ~observed_dv):
                kept = drawn.get("DV", columns.get("DV", graph.lift(0)))
                drawn["DV"] = scope.guard.where(y, kept)
                complaint = (
                    "the simulated DV is {}; where Y is a likelihood, assign DV if ICALL is 4"
                )
                scope.demand(Demand(abs(y) < math.inf, y, complaint), span)
        return state, dict(sorted(drawn.items()))

    def _compile(self, table: Sequence[Node]) -> Machine:
        return Machine(Program([], table, len(self.model.parameters.entries)))

    def _run(
        self, machine: Machine, values: Floats, seed: np.random.SeedSequence, replicate: int
    ) -> tuple[Floats, Floats]:
        rows = int(self._inputs.starts[-1])

        def stream(name: Hashable) -> np.random.Generator:
            key = (*seed.spawn_key, zlib.crc32(repr(name).encode()))
            return np.random.default_rng(np.random.SeedSequence(seed.entropy, spawn_key=key))

        def column(name: Hashable) -> Floats:
            match name:
                case "replicate":
                    return np.full(rows, float(replicate))
                case "uniform", *_:
                    return stream(name).uniform(2.0**-53, 1, rows)
                case "normal", *_:
                    return stream(name).standard_normal(rows)
            return self._inputs.column(name)

        factor = lower_factor(values[self.model.parameters.covariance_places("OMEGA")])
        normals = stream("etas").standard_normal((self.dataset.subjects, len(factor)))
        etas = np.einsum("jk,ik->ij", factor, normals)
        return etas, machine.bind(column, self._inputs.starts, 1).run(values, etas[:, :, None])[1]

    def _mistakes(self, numbers: Floats, offending: Floats) -> Iterator[Diagnostic]:
        for number in np.unique(numbers[numbers > 0]).astype(int):
            rows = np.flatnonzero(numbers == number)
            records, when = self._inputs.timeline.record[rows], "this is at the simulated values"
            yield from complain(
                self._checks[number - 1], self.dataset, records, offending[rows], when
            )


def _obstacles(model: Model) -> Iterator[Diagnostic]:
    for statement in model.observations:
        if statement.distribution.name == "LOGLIK":
            hint = "only a named distribution says how to draw a value"
            yield Diagnostic(statement.distribution.span, "LOGLIK cannot be simulated", hint)
    targets = {x.target.name: x.target for x in walk(model.pred) if isinstance(x, Assign)}
    if model.y in ("LIKELIHOOD", "-2LL") and "DV" not in targets:
        yield Diagnostic(
            targets["Y"].span,
            "Y is a likelihood, so it cannot be simulated",
            "assign DV under IF (ICALL.EQ.4), or write the distribution in $EMISSION",
        )
