"""`--rawres-input`: a vector of parameters for each sample, from a raw results file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from popmodel.data.sheet import Sheet
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, InputError, refuse
from popmodel.model.overrides import ROW_SUM_TOLERANCE
from popmodel.model.parameters import Entry, Parameters
from popmodel.results.uncertainty import bounds
from popmodel.studies.psn_raw import passing
from popmodel.studies.scenarios import read_sheet


@dataclass(frozen=True)
class Vectors:
    path: Path
    offset: int  # How many rows to skip.
    conditions: str | None

    def read(self, parameters: Parameters, samples: int) -> Floats:
        """All the usable rows. Those without estimates, which are failed fits, are passed over."""
        entries = parameters.entries
        sheet = read_sheet(self.path, {x.upper() for entry in entries for x in _names(entry)})
        frame = sheet.written(range(len(sheet.headings))).set_axis(sheet.headings, axis="columns")
        frame = frame.loc[:, ~frame.columns.duplicated()].replace({"True": "1", "False": "0"})
        values = np.column_stack([_column(sheet, frame, entry) for entry in entries])
        kept = ~np.isnan(values).any(axis=1) & (np.arange(len(frame)) >= self.offset)
        if self.conditions:
            kept &= passing(frame, self.conditions, "in-filter")
        if kept.sum() < samples:
            message = f"there are {kept.sum()} usable rows, too few for {samples} samples"
            hint = f"--offset-rawres skips {self.offset}, and rows without estimates do not count"
            raise InputError(Diagnostic(sheet.name, message, hint))
        for row in np.flatnonzero(kept)[:samples]:
            refuse(Diagnostic(sheet.place(row), why) for why in _flaws(parameters, values[row]))
        return values[kept]


def _names(entry: Entry) -> list[str]:
    return [name for name in (entry.name, entry.comment, entry.nonmem) if name]


def _column(sheet: Sheet, frame: pd.DataFrame, entry: Entry) -> Floats:
    name = next((name for name in _names(entry) if name in frame), None)
    if name is None and not entry.fixed:
        hint = f"it may be headed {' or '.join(_names(entry))}"
        raise InputError(Diagnostic(sheet.name, f"there is no column for {entry.name}", hint))
    if name is None or entry.structural:
        return np.full(len(frame), entry.value)
    return pd.to_numeric(frame[name], errors="coerce").to_numpy(dtype=float)


def _flaws(parameters: Parameters, values: Floats) -> Iterator[str]:
    ends = bounds(parameters)
    for at in np.flatnonzero((values < ends[:, 0]) | (values > ends[:, 1]) | np.isinf(values)):
        yield f"{parameters.entries[at].name} is {values[at]:g}, which is outside its bounds"
    for kind in ("OMEGA", "SIGMA"):
        matrix = values[parameters.covariance_places(kind)]
        if np.linalg.eigvalsh(matrix).min(initial=0) < -1e-6 * matrix.max(initial=0):
            yield f"{kind} is not a covariance matrix"
    for probabilities, places in parameters.matrix_places():
        if np.abs(values[places].sum(axis=1) - 1).max() > ROW_SUM_TOLERANCE:
            yield f"a row of {probabilities.name} does not sum to 1"
