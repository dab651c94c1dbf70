"""The records that NONMEM will read: the data, the chain's further steps, and flags."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from popmodel.compiler.graph import Node
from popmodel.compiler.inputs import Inputs
from popmodel.data.dataset import RESETS, Dataset
from popmodel.data.needs import DOSING_ITEMS
from popmodel.data.origin import as_series
from popmodel.data.selection import selected
from popmodel.language.reserved import COUNTERS
from popmodel.model.arrays import Bools, Floats
from popmodel.model.model import Model
from popmodel.translation.names import Names
from popmodel.translation.terms import Terms

_FOR_Y, _MAIN, _MARK = range(3)  # The records that one row of the timeline can become.


class Layout:
    """A record has one Y, so one that observes both DV's Y and a `~` statement becomes two."""

    def __init__(self, model: Model, dataset: Dataset, terms: Terms, names: Names) -> None:
        self._model, self._dataset, self._terms, self._names = model, dataset, terms, names
        self._inputs = Inputs(model, dataset)
        self._rows = rows = self._inputs.timeline
        self.continuous = bool(model.chain and model.chain.transition.form == "RATES")
        self._targets = [target for one in model.observations for target in one.targets]
        emits, predicts = self._observations()
        parts = np.column_stack([emits & predicts, np.ones_like(emits), self._marks()])
        self._row, self._part = np.nonzero(parts)
        self._real = rows.real[self._row] & (self._part != _MARK)
        subjects = dataset.subject_of[rows.record[self._row]]
        self.first = np.diff(subjects, prepend=-1) != 0
        self.emits = self._on_main(emits)
        for_y = predicts[self._row] & (self._part == np.where(emits[self._row], _FOR_Y, _MAIN))
        self.columns = self._columns(self.emits | for_y)
        newind = terms.leaf("supplied", "NEWIND")
        self._flags = [(newind.apply("!=", 2), self.first), (newind.equals(2), ~self.first)]
        if "MDV" in self.columns:
            self._flags.append((terms.leaf("column", "MDV").equals(0), self.columns["MDV"] == 0))

    @property
    def added(self) -> int:
        return len(self._row) - self._dataset.records

    def conditions(self) -> dict[str, Node]:
        """What the compiler's flags mean here. Those that no test can replace become columns."""
        chosen = self._real & selected(self._targets, self._dataset)[self._rows.record[self._row]]
        found = {
            "observable": self.flag(
                "SCORED", self.emits, chosen | (self._part == _MARK) | ~self._real
            )
        }
        for name in dict.fromkeys(target.column.name for target in self._targets):
            found[f"known {name}"] = self.known(name, self.emits)
        if self._model.chain:
            found |= self._chain_conditions()
        return found

    def known(self, name: str, where: Bools) -> Node:
        return self.flag(f"HAS_{name}", ~np.isnan(self.columns[name]), where)

    def remembered(self, name: str) -> Node:
        """Where PREVIOUS takes a new value of this column or variable."""
        rows = self._on_main(self._rows.real)
        if name in self.columns:
            rows &= ~np.isnan(self.columns[name])
        if name in [*(x.column.name for x in self._targets), *["DV"] * bool(self._model.y)]:
            rows &= self._on_main(self._inputs.column("observable") != 0)
        return self.flag(f"KEEP_{name}", rows)

    def marks(self) -> Node:
        return self.flag("MARK", self._part == _MARK)

    def flag(self, name: str, holds: Bools, where: Bools | None = None) -> Node:
        """A condition that agrees with `holds` on the records where it matters."""
        matters = np.ones_like(holds) if where is None else where
        if holds[matters].all() or not holds[matters].any():
            return self._terms.lift(bool(holds[matters].all()))
        for condition, values in self._flags:
            if np.array_equal(values[matters], holds[matters]):
                return condition
        self._flags.append((self._added(name, holds.astype(float)).equals(1), holds))
        return self._flags[-1][0]

    def is_constant(self, name: str) -> bool:
        """Within each subject."""
        values = self.columns.get(name)
        return values is not None and bool((values == np.roll(values, 1))[~self.first].all())

    def is_unchanged(self) -> bool:
        own = {x: y for x, y in self._dataset.columns.items() if x in self.columns}
        same = all(np.array_equal(values, self.columns[x]) for x, values in own.items())
        return same and own.keys() == self.columns.keys()

    def text(self, labels: Mapping[str, str]) -> str:
        frame = pd.DataFrame({labels[x]: as_series(values) for x, values in self.columns.items()})
        return frame.to_csv(index=False, na_rep=".", lineterminator="\n")

    def _added(self, name: str, values: Floats) -> Node:
        self.columns[own := self._names.fresh(name)] = values
        return self._terms.leaf("column", own)

    def _on_main(self, flags: Bools) -> Bools:
        return flags[self._row] & (self._part == _MAIN)

    def _chain_conditions(self) -> dict[str, Node]:
        chain, rows = self._model.chain, self._rows
        assert chain
        moves = rows.visits & ~rows.begins if self.continuous else rows.moves
        begins = self._on_main(rows.begins)
        found = {"moves": self.flag("MOVE", self._on_main(moves))}
        # The forward variables need values from each subject's first record on.
        found["begins"] = self.flag("BEGIN", begins | self.first)
        found["visits"] = found["closes"] = self._terms.lift(1)
        found["elapsed"] = self._terms.lift(1)
        found["arrives"] = self._terms.lift(1)
        if chain.transition.exact:
            found["arrives"] = self.flag("SEEN", self._on_main(self._seen()), self._on_main(moves))
        if chain.initial.form == "OBSERVED":
            states = np.where(begins, rows.first_state[self._row], 1)
            found["first state"] = self._added("FIRST_STATE", states)
        return found

    def splits_visits(self) -> bool:
        return not np.array_equal(self._inputs.column("closes"), self._rows.visits)

    def _known(self) -> Bools:
        dataset, found = self._dataset, np.zeros(self._dataset.records, dtype=bool)
        for target in self._targets:
            found |= selected([target], dataset) & ~np.isnan(dataset.columns[target.column.name])
        return found[self._rows.record] & self._rows.real

    def _seen(self) -> Bools:
        """The rows of the visits that observe anything."""
        visit = np.cumsum(self._rows.visits)
        return np.isin(visit, visit[self._known()])

    def _observations(self) -> tuple[Bools, Bools]:
        """The rows that `~` statements score, and those that Y does."""
        model, dataset, rows = self._model, self._dataset, self._rows
        # Not to have entered an exact state is an observation too.
        emits = self._known() | (rows.visits & bool(model.chain and model.chain.transition.exact))
        taken = selected([x for x in self._targets if x.column.name == "DV"], dataset)
        own = dataset.observable & ~taken & ~np.isnan(dataset.columns.get("DV", np.zeros(1)))
        return emits, own[rows.record] & rows.real & bool(model.y)

    def _marks(self) -> Bools:
        """In continuous time, a record follows wherever the probabilities start to gather anew."""
        rows = self._rows
        if not self.continuous:
            return np.zeros_like(rows.real)
        subject = self._dataset.subject_of[rows.record]
        last = np.zeros(self._dataset.subjects, dtype=int)
        last[subject[rows.visits]] = np.flatnonzero(rows.visits)
        opening = np.isin(np.arange(len(subject)), rows.starts)
        marks: Bools = (rows.visits | rows.begins) & (np.arange(len(subject)) < last[subject])
        return marks & ~opening

    def _columns(self, scored: Bools) -> dict[str, Floats]:
        dataset, rows, kinetic = self._dataset, self._rows, self._model.kinetics is not None
        records = rows.record[self._row]
        found = {x: values[records] for x, values in dataset.columns.items() if x not in COUNTERS}
        if "TIME" in found:
            found["TIME"] = (rows.until if self.continuous else rows.time)[self._row]
        if "MDV" in found or not scored.all():
            found["MDV"] = np.where(scored, 0, np.maximum(found.get("MDV", 1) * self._real, 1))
        if "EVID" in found or self.continuous:
            found["EVID"] = np.where(self._real, found.get("EVID", 0.0), 2)
        if self.continuous and not kinetic:  # No dose may enter the chain's compartments.
            found["EVID"] = np.where(np.isin(found["EVID"], RESETS), 3.0, 2 * (found["EVID"] != 0))
        for name in DOSING_ITEMS if kinetic else ():
            found[name] = np.where(self._real, found[name], 0)
        for name in {target.column.name for target in self._targets} if self.added else ():
            found[name] = np.where(self._real, found[name], np.nan)
        empty = [x for x in DOSING_ITEMS if x in dataset.implied and not found[x].any()]
        order = dict.fromkeys(x for x in ("ID", "TIME", *found) if x in found and x not in empty)
        return {name: found[name] for name in order}
