"""A simulated trial, as each of the models that are fitted to it reads it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.compiler.record import observed_columns
from popmodel.compiler.simulation import Simulated, Simulator
from popmodel.data.dataset import Dataset
from popmodel.data.read import read
from popmodel.model.arrays import Floats
from popmodel.model.data_spec import DataSpec
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.expressions import Column, Expression
from popmodel.model.model import Estimation, Model
from popmodel.model.statements import Assign, walk
from popmodel.studies.recovery import Paths, chains

EXACT = "exact"


@dataclass(frozen=True)
class Candidate:
    """A model to fit, and how."""

    name: str
    model: Model
    steps: tuple[Estimation, ...]
    covariance: Literal["R", "S", "RSR"] | None

    @property
    def methods(self) -> list[tuple[str, bool]]:
        return [(step.method, step.interaction) for step in self.steps]

    @property
    def likelihood(self) -> str:
        """`EXACT`, or the approximation that its objective function is."""
        method, interaction = self.methods[-1]
        random = any(x.kind == "OMEGA" and x.value for x in self.model.parameters.entries)
        if method in ("SAEM", "IMP", "GIBBS") or not random:
            return EXACT
        return method + "I" * (method == "FOCE" and interaction)


@dataclass(frozen=True)
class Trial:
    model: Model  # What the data are simulated from.
    design: Dataset
    # Variables of the model's code that become further columns of the simulated data.
    appended: Mapping[str, Expression] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type["Trial"], tuple[object, ...]]:
        """Machine code stays in the process that loaded it."""
        return Trial, (self.model, self.design, self.appended)

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(self.model, self.design)

    def draw(self, values: Floats, seed: np.random.SeedSequence, sample: int) -> Simulated:
        drawn = self._simulator.draw(values, seed, sample)
        if not self.appended:
            return drawn
        table = self._simulator.tabulate(list(self.appended.values()), values, seed, sample)
        columns = dict(zip(self.appended, table.T, strict=True))
        return replace(drawn, dataset=drawn.dataset.with_columns(columns))

    def truth(self, values: Floats, drawn: Simulated) -> dict[str, float]:
        """The parameters and `$DERIVED` quantities, by name."""
        names = (entry.name for entry in self.model.parameters.entries)
        derived = Engine(self.model, drawn.dataset).derived(values) if self.model.derived else {}
        return dict(zip(names, values.tolist(), strict=True)) | derived

    def seen_by(self, model: Model, drawn: Simulated) -> tuple[Dataset, Paths]:
        """The model's data, and the true states on its records."""
        dataset, records = drawn.dataset, np.arange(drawn.dataset.records)
        if model.source.text != self.model.source.text:
            dataset = reread(model, self.model, dataset)
            records = dataset.lines - 1
        paths = zip(chains(self.model).items(), (drawn.states, *drawn.members), strict=False)
        return dataset, {name: (len(states), path[records]) for (name, states), path in paths}

    def checked(self, model: Model, drawn: Simulated) -> Engine:
        """Refuses a model that could not be fitted to any sample."""
        dataset = self.seen_by(model, drawn)[0]
        refuse(self._not_simulated(model, dataset))
        return Engine(model, dataset)

    def _not_simulated(self, model: Model, dataset: Dataset) -> Iterator[Diagnostic]:
        """A fit of such a column would be of the design's values, the same in every sample."""
        own, design = dataset.origin, self.design.origin
        if not (own and design):
            return
        targets = (node.target for node in walk(self.model.code) if isinstance(node, Assign))
        names = [*observed_columns(self.model), *(x.name for x in targets if isinstance(x, Column))]
        kept = set(range(len(design.sheet.headings))) - set(map(design.positions.get, names))
        for name in observed_columns(model):
            if own.positions.get(name) in kept:
                message = f"this observes {name}, which {self.model.source.name} does not simulate"
                hint = "the simulation model must give every observed column its values"
                yield Diagnostic(model.source.name, message, hint)


def reread(model: Model, reader: Model, dataset: Dataset) -> Dataset:
    """The records that `reader` kept, as another model reads them. Its lines count them from 1."""
    return read(replace(model, data=_unapplied(model.data, reader.data)), dataset.frame())


def _unapplied(own: DataSpec, applied: DataSpec) -> DataSpec:
    """A filter that chose the design must not choose again among the simulated values."""
    filters = own.filters
    if not own.accept and not applied.accept:
        filters = tuple(condition for condition in filters if condition not in applied.filters)
    elif own.accept and applied.accept and set(applied.filters) <= set(filters):
        filters = ()
    records = None if own.records == applied.records else own.records
    return replace(own, filters=filters, accept=own.accept and bool(filters), records=records)
