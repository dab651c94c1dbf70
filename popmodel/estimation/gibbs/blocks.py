"""The conjugate blocks and the hidden paths, laid out for the sweeps."""

from collections.abc import Hashable, Iterator

import numpy as np

from popmodel.compiler.conjugacy import places_in
from popmodel.compiler.machine import Bound, Machine, without_data
from popmodel.estimation.gibbs.prior import Prior
from popmodel.model.arrays import Floats, Ints
from popmodel.runtime.calls import handle
from popmodel.runtime.conjugate import LINEAR, Blocks
from popmodel.runtime.paths import Paths


class Conditionals:
    """Rows that are alike share their terms and their counts, when that at least quarters them."""

    def __init__(self, prior: Prior, random: bool, wanted: bool) -> None:
        self._prior, programs, inputs = prior, prior.programs, prior.engine.inputs
        self.blocks = programs.blocks if wanted else []
        self._terms = self._statistics = self._priors = prior.locator
        self._classes = self._columns = np.zeros(0, dtype=np.int64)
        self._rows, self._starts = np.arange(inputs.starts[-1]), inputs.starts
        if not self.blocks:
            return
        names, count = programs.statistics.schedule.columns, programs.complete.counts
        places = {name: k for k, name in enumerate(names)}
        self._columns = np.array([places.get(("count", k), -1) for k in range(count)])
        if (self._columns >= 0).any():
            self._classes = self._rows
            if not random:
                self._share_rows(programs.path_terms, programs.statistics)
            self._terms = self._bind(programs.path_terms)
        self._statistics = self._bind(programs.statistics)
        self._priors = without_data(programs.conditional_priors)

    def for_chain(self) -> tuple[Blocks, Paths]:
        engine, values = self._prior.engine, self._prior.parameters.values
        terms, statistics = self._terms.at(values), self._statistics.at(values)
        statistics = statistics._replace(rows=statistics.rows.copy())
        blocks = Blocks(
            np.array(list(self._table()), dtype=np.int64).reshape(-1, 8),
            _integers([k for x in self.blocks for k in x.places]),
            _integers([k for x in self.blocks for k in x.links or [LINEAR] * len(x.places)]),
            handle(terms),
            handle(statistics, changing_rows=bool(len(self._classes))),
            handle(self._priors.at(self._prior.inputs if self.blocks else values)),
            terms.table,
            statistics.rows,
            self._columns,
            np.ones(len(self._starts) - 1),
        )
        states, longest = (
            engine.programs.world.states,
            engine.lengths.max() * bool(len(self._classes)),
        )
        paths = Paths(
            _integers([len(member.states) for member in engine.model.perceptions]),
            _integers(engine.inputs.starts),
            self._classes,
            np.zeros((len(self._rows), len(self._columns))),
            np.zeros((longest, states**2)),
            np.zeros((2, states)),
        )
        return blocks, paths

    def _table(self) -> Iterator[list[int]]:
        first, at, changed, stale = 0, 1, set[int](), True
        shifts = 1 + sum(len(block.statistics) for block in self.blocks)
        for block in self.blocks:
            stale = stale or block.opens or bool(changed & places_in(block.statistics))
            last, moves = first + len(block.places), bool(block.shifts)
            yield [block.family, block.size, first, last, at, stale, block.opens, shifts * moves]
            changed = {*block.places, *(() if stale else changed)}
            first, at, stale = last, at + len(block.statistics), moves

    def _share_rows(self, *machines: Machine) -> None:
        if any(node.op == "carry" for machine in machines for node in machine.schedule.nodes):
            return
        names = {x for machine in machines for x in machine.schedule.columns if isinstance(x, str)}
        keys = np.zeros(len(self._rows), dtype=np.int64)
        for name in sorted(names):
            codes = np.unique(self._prior.engine.inputs.column(name), return_inverse=True)[1]
            keys = np.unique(keys * len(keys) + codes, return_inverse=True)[1]
        rows = np.unique(keys, return_index=True)[1]
        if 4 * len(rows) <= len(keys):
            self._rows, self._classes, self._starts = rows, keys, np.arange(len(rows) + 1)

    def _bind(self, machine: Machine) -> Bound:
        def column(name: Hashable) -> Floats:
            return self._prior.engine.inputs.column(name)[self._rows]

        return machine.bind(column, self._starts, 1)


def _integers(numbers: list[int] | Ints) -> Ints:
    return np.array(numbers, dtype=np.int64)
