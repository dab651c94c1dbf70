"""Simulated entry into a state whose time of entry is exact.

The subject's next visit is moved to that time, and is its last.
"""

from collections.abc import Callable

import numpy as np

from popmodel.compiler.inputs import Inputs
from popmodel.compiler.record import observed_columns
from popmodel.data.dataset import Dataset
from popmodel.model.arrays import Bools, Floats
from popmodel.model.model import Model

_BISECTIONS = 30
# These say what kind of record it is, so the visit keeps its own.
_ITEMS = ("ID", "TIME", "MDV", "EVID", "AMT", "RATE", "SS", "II", "ADDL", "CMT", "PCMT", "L2")


class Entries:
    COLUMNS = ("TIME", "elapsed", "time")  # Those that `place` changes.

    def __init__(self, model: Model, inputs: Inputs, in_visit: Bools, chances: Floats) -> None:
        """`chances` has the probability of each row's move if it is such an entry, or else 0."""
        self._model, self._timeline, self._chances = model, inputs.timeline, chances
        rows, entering = inputs.timeline, np.flatnonzero(chances > 0)
        subjects, first = np.unique(
            np.searchsorted(rows.starts, entering, "right"), return_index=True
        )
        self.rows, closes = entering[first], np.flatnonzero(inputs.column("closes"))
        # For each row from an entry to the end of the visit after it, which entry that is.
        self._entry, self.lived = np.full(len(chances), -1), np.ones(len(chances), dtype=bool)
        ends = closes[np.searchsorted(closes, self.rows)] + 1
        for k, (row, end, last) in enumerate(
            zip(self.rows, ends, rows.starts[subjects], strict=True)
        ):
            self._entry[row:end], self.lived[end:last] = k, False
        self.kept = self.lived[rows.real] & (in_visit | (self._entry[rows.real] < 0))
        self._times = np.zeros(0)

    def place(
        self, column: Callable[[str], Floats], chances: Callable[[], Floats], shares: Floats
    ) -> None:
        """Cuts each interval where its chance of entry has reached a share of the whole."""
        rows, moved = self.rows, np.flatnonzero(self._entry >= 0)
        start = self._timeline.until[rows] - self._timeline.elapsed[rows]
        low, high = np.zeros(len(rows)), self._timeline.elapsed[rows]
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            self._times = start + middle
            column("elapsed")[moved] = 0
            column("elapsed")[rows] = middle
            column("time")[moved] = self._times[self._entry[moved]]
            column("TIME")[moved] = np.minimum(self._timeline.time[moved], column("time")[moved])
            early = chances()[rows] < shares[rows] * self._chances[rows]
            low, high = np.where(early, middle, low), np.where(early, high, middle)

    def applied(self, dataset: Dataset) -> Dataset:
        """The last visit takes the covariates of the record that closed the interval of entry."""
        if not len(self.rows):
            return dataset
        entry, statements = self._entry[self._timeline.real], self._model.observations
        own = {c.name for x in statements for target in x.targets for c, _ in target.selectors}
        source = self._timeline.record[self.rows][entry]
        columns = {
            name: np.where(entry >= 0, values[source], values)
            for name, values in dataset.columns.items()
            if name not in (*_ITEMS, *own, *observed_columns(self._model))
        }
        columns["TIME"] = np.where(entry >= 0, self._times[entry], dataset.columns["TIME"])
        return dataset.with_columns(columns).only(self.kept)
