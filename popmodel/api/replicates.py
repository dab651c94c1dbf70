"""Simulated replicates as DataFrames."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from popmodel.api.inputs import Inputs
from popmodel.api.tables import diagnostics, filled_tables, unfilled, variables
from popmodel.compiler.engine import Engine
from popmodel.compiler.record import observed_columns
from popmodel.compiler.simulation import Simulated, Simulator
from popmodel.data.dataset import Dataset
from popmodel.model.arrays import Floats
from popmodel.model.expressions import Builtin, Expression
from popmodel.model.model import Model
from popmodel.nonmem.diagnostics import WEIGHTED
from popmodel.results.tables import Tables


def replicate_seed(seed: int, replicate: int) -> np.random.SeedSequence:
    """The stream of one replicate, whatever others are drawn. Number 0 resamples the design."""
    return np.random.SeedSequence(seed, spawn_key=(replicate,))


def design_of(inputs: Inputs, subjects: int | None, seed: int) -> Dataset:
    """Whole copies of the design and a random part of one. Both keep its arms in proportion."""
    model, design = inputs.model, inputs.dataset
    if subjects is None:
        return design
    copies, extra = divmod(subjects, design.subjects)
    random = np.random.default_rng(replicate_seed(seed, 0))
    # Even steps through subjects that are sorted by their design take a share of every kind.
    steps = (np.arange(extra) + random.random()) * design.subjects / max(extra, 1)
    order = np.lexsort([random.random(design.subjects), *_design_keys(model, design)])
    everyone, chosen = np.tile(np.arange(design.subjects), copies), order[steps.astype(np.int64)]
    return design.take(np.concatenate([everyone, np.sort(chosen)]), renumber=True)


def _design_keys(model: Model, design: Dataset) -> list[Floats]:
    """Each subject's largest value in each column. That with the fewest values comes last."""
    names = sorted(design.columns.keys() - {"ID", *observed_columns(model)})
    keys = [np.fmax.reduceat(design.columns[name], design.starts[:-1]) for name in names]
    return sorted(keys, key=lambda values: -len(np.unique(values)))


class Replicates:
    """Draws any replicate, counted from one, at the model's initial estimates."""

    def __init__(self, model: Model, design: Dataset, seed: int, threads: int = 1) -> None:
        self.model, self.design, self.seed, self.threads = model, design, seed, threads
        self.values = model.parameters.values
        self.simulator = Simulator(model, design)

    def draw(self, number: int) -> Simulated:
        return self.simulator.draw(self.values, replicate_seed(self.seed, number), number)

    def frame(self, number: int) -> pd.DataFrame:
        """The design's columns keep their places, so that `$INPUT` can read the result."""
        drawn = self.draw(number)
        frame = drawn.dataset.frame()
        for place, heading in enumerate(frame.columns):
            # Another simulation's hidden truth would pass for this one's.
            if (
                heading.upper().startswith("TRUE_")
                and heading.upper() not in self._columns_in_use()
            ):
                frame.isetitem(place, np.full(len(frame), np.nan))
        for name, values in self._truth(drawn, number):
            while name in self._columns_in_use():
                name = f"SIM_{name}"
            same = [k for k, heading in enumerate(frame.columns) if heading.upper() == name]
            for place in same:
                frame.isetitem(place, values)
            if not same:
                frame[name] = values
        return frame

    def tables(self, number: int) -> Tables:
        def tabulate(expressions: Sequence[Expression]) -> Floats:
            seed = replicate_seed(self.seed, number)
            return self.simulator.tabulate(expressions, self.values, seed, number)

        model, drawn = self.model, self.draw(number)
        dataset, etas, values = drawn.dataset, drawn.etas, variables(model, tabulate)
        # As under NONMEM's ONLYSIMULATION, nothing is fitted or weighted.
        values.update(dict.fromkeys((*WEIGHTED, "OBJI"), np.zeros(dataset.records)))
        if items := unfilled(model, values):
            if model.mixture:
                classes = tabulate([Builtin("MIXNUM", span=model.mixture.span)])
                etas = np.hstack([etas, classes[dataset.starts[:-1]]])
            values |= diagnostics(Engine(model, dataset, self.threads), self.values, etas, items)
        return filled_tables(model, dataset, values)

    def _truth(self, drawn: Simulated, number: int) -> Iterator[tuple[str, np.ndarray]]:
        yield "REP", np.full(drawn.dataset.records, number)
        etas = drawn.etas[drawn.dataset.subject_of].T
        yield from zip(self.model.parameters.eta_names, etas, strict=True)
        if self.model.chain:
            yield "TRUE_STATE", drawn.states
        names = (f"TRUE_{member.name}" for member in self.model.perceptions)
        yield from zip(names, drawn.members, strict=True)

    def _columns_in_use(self) -> set[str]:
        """Replacing one of these would change what the model reads from the result."""
        spec = self.model.data
        filtered = (condition.column for condition in spec.filters)
        return {*self.design.columns, *filtered, *(old.upper() for _, old in spec.renames)}
