"""Simulated data sets, on the design of a real one."""

import zlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from popmodel.compiler.complaints import complain
from popmodel.compiler.drawing import Drawing, obstacles
from popmodel.compiler.entries import Entries
from popmodel.compiler.graph import Node
from popmodel.compiler.inputs import Inputs
from popmodel.compiler.machine import Machine
from popmodel.compiler.schedule import Program
from popmodel.compiler.scope import first_failure
from popmodel.data.dataset import Dataset
from popmodel.data.selection import selected
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.expressions import Expression
from popmodel.model.model import Model
from popmodel.model.parameters import lower_factor


@dataclass(frozen=True)
class Simulated:
    dataset: Dataset  # It has fewer records than the design where an exact entry ends a subject.
    etas: Floats  # (subjects, etas)
    states: Floats  # For each record, from 1; NaN where it is not part of a visit.
    members: tuple[Floats, ...] = ()  # The same for each perceiving member.


class _Replicate:
    """One draw's random numbers, and the columns that it has changed."""

    def __init__(
        self,
        model: Model,
        inputs: Inputs,
        values: Floats,
        seed: np.random.SeedSequence,
        number: int,
    ) -> None:
        self._inputs, self._values, self._seed, self._rows = inputs, values, seed, inputs.starts[-1]
        self.columns: dict[Hashable, Floats] = {
            "replicate": np.full(self._rows, float(number)),
            "given state": np.zeros(self._rows),
        }
        factor = lower_factor(values[model.parameters.covariance_places("OMEGA")])
        normals = self.stream("etas").standard_normal((len(inputs.starts) - 1, len(factor)))
        self.etas = np.einsum("jk,ik->ij", factor, normals)

    def stream(self, name: Hashable) -> np.random.Generator:
        key = (*self._seed.spawn_key, zlib.crc32(repr(name).encode()))
        return np.random.default_rng(np.random.SeedSequence(self._seed.entropy, spawn_key=key))

    def column(self, name: Hashable) -> Floats:
        if name not in self.columns:
            match name:
                case "uniform", *_:
                    self.columns[name] = self.stream(name).uniform(2.0**-53, 1, self._rows)
                case "normal", *_:
                    self.columns[name] = self.stream(name).standard_normal(self._rows)
                case _:
                    self.columns[name] = self._inputs.column(name).astype(float)
        return self.columns[name]

    def run(self, machine: Machine) -> Floats:
        bound = machine.bind(self.column, self._inputs.starts, 1)
        return bound.run(self._values, self.etas[:, :, None])[1]


class Simulator:
    def __init__(self, model: Model, dataset: Dataset) -> None:
        refuse(obstacles(model))
        self.model, self.dataset, self._inputs = model, dataset, Inputs(model, dataset)
        shape = self._inputs.shape
        if model.chain and model.chain.transition.exact:
            # An entry changes the times, also where the design has one for each subject.
            kinds = dict(shape.kinds)
            for name in kinds.keys() & Entries.COLUMNS:
                kinds[name] = "column"
            shape = replace(shape, kinds=tuple(kinds.items()))
        self._drawing = drawing = Drawing(model, shape)
        failure = first_failure(drawing.graph, drawing.checks)
        self._machine = self._compile(
            [*failure, drawing.entry, *drawing.states, *drawing.columns.values(), *drawing.redrawn]
        )
        targets = (target for statement in model.observations for target in statement.targets)
        self._in_visit = selected(targets, dataset) & bool(model.chain)

    def draw(self, values: Floats, seed: np.random.SeedSequence, replicate: int = 1) -> Simulated:
        drawn, entries, table = self._realise(values, seed, replicate)
        count = len(self._drawing.states)
        found = table[self._inputs.timeline.real, 3:].T
        columns = dict(zip(self._drawing.columns, found[count:], strict=False))
        if redrawn := len(self._drawing.redrawn):
            drawn.etas = table[self._inputs.starts[1:] - 1, -redrawn:]
        state, *members = np.where(self._in_visit, found[:count], np.nan)[:, entries.kept]
        dataset = entries.applied(self.dataset.with_columns(columns))
        return Simulated(dataset, drawn.etas, state, tuple(members))

    def tabulate(
        self,
        expressions: Sequence[Expression],
        values: Floats,
        seed: np.random.SeedSequence,
        replicate: int = 1,
    ) -> Floats:
        """The expressions on each record of the draw that the same arguments give."""
        drawn, entries, _ = self._realise(values, seed, replicate)
        table = drawn.run(self._compile(self._drawing.lower(expressions)))
        return table[self._inputs.timeline.real][entries.kept]

    def _realise(
        self, values: Floats, seed: np.random.SeedSequence, number: int
    ) -> tuple[_Replicate, Entries, Floats]:
        drawn = _Replicate(self.model, self._inputs, values, seed, number)
        table = drawn.run(self._machine)
        entries = Entries(self.model, self._inputs, self._in_visit, table[:, 2])
        if len(entries.rows):
            drawn.column("given state")[entries.rows] = table[entries.rows, 3]
            shares = drawn.stream("entry").random(len(table))
            entries.place(drawn.column, lambda: drawn.run(self._machine)[:, 2], shares)
            table = drawn.run(self._machine)
        refuse(self._mistakes(np.where(entries.lived, table[:, 0], 0), table[:, 1]))
        return drawn, entries, table

    def _compile(self, table: Sequence[Node]) -> Machine:
        return Machine(Program([], table, len(self.model.parameters.entries)))

    def _mistakes(self, numbers: Floats, offending: Floats) -> Iterator[Diagnostic]:
        for number in np.unique(numbers[numbers > 0]).astype(int):
            rows, check = np.flatnonzero(numbers == number), self._drawing.checks[number - 1]
            records, when = self._inputs.timeline.record[rows], "this is at the simulated values"
            yield from complain(check, self.dataset, records, offending[rows], when)
