"""Groups of subjects whose proportions a resampling keeps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popmodel.data.cells import as_text
from popmodel.data.dataset import Dataset
from popmodel.model.arrays import Floats, Ints
from popmodel.model.diagnostics import Diagnostic, InputError


@dataclass(frozen=True)
class Strata:
    of: Ints  # Each subject's, from 0.
    names: Sequence[str]  # Such as "DOSE=10"; none if the subjects are not stratified.

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.of)

    def shares(self, total: int) -> Ints:
        """How many of so many subjects each stratum gets. As in PsN, halves round up."""
        return (2 * total * self.sizes + len(self.of)) // (2 * len(self.of))

    def covariance(self, one: Floats, other: Floats) -> float:
        """That of the two sums over the subjects, if each stratum were drawn again."""
        one, other = (x - (np.bincount(self.of, x) / self.sizes)[self.of] for x in (one, other))
        return float(one @ other) * len(self.of) / max(len(self.of) - len(self.sizes), 1)


def strata_of(name: str, values: Sequence[object]) -> Strata:
    """From each subject's value. They are in ascending order, as numbers if they all are."""
    texts = pd.Series(list(map(as_text, values)))
    numbers = pd.to_numeric(texts, errors="coerce")
    codes, distinct = pd.factorize(numbers if numbers.notna().all() else texts, sort=True)
    if len(distinct) > len(values) / 2:
        message = f"this makes {len(distinct):,} strata of {len(values):,} subjects"
        hint = "stratify on a column with few values, such as the arm"
        raise InputError(Diagnostic(f"--stratify-on {name}", message, hint))
    return Strata(codes.astype(np.int64), [f"{name}={as_text(x)}" for x in distinct.tolist()])


def first_values(dataset: Dataset, name: str) -> tuple[list[object], bool]:
    """Each subject's first value in a column, and whether it changes for any."""
    if name.upper() in dataset.columns:
        cells = pd.Series(dataset.columns[name.upper()])
    elif (at := position_of(dataset, name)) is not None:
        cells = dataset.frame().iloc[:, at]
    else:
        raise InputError(Diagnostic(f"--stratify-on {name}", "the data have no such column"))
    codes, firsts = pd.factorize(cells)[0], dataset.starts[:-1]
    varies = bool((codes != codes[firsts][dataset.subject_of]).any())
    return list(cells.iloc[firsts].tolist()), varies


def position_of(dataset: Dataset, name: str) -> int | None:
    return dataset.origin.positions.get(name.upper()) if dataset.origin else None
