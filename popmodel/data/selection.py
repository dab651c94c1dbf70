"""Which records the `~` statements select."""

from collections.abc import Iterable

import numpy as np

from popmodel.data.dataset import Dataset
from popmodel.model.arrays import Bools
from popmodel.model.statements import Observed


def selected(targets: Iterable[Observed], dataset: Dataset) -> Bools:
    """The observable records that match all the selectors of any target."""
    found = np.zeros(dataset.records, dtype=bool)
    for selectors in {target.selectors for target in targets}:
        matches = dataset.observable.copy()
        for column, value in selectors:
            matches &= dataset.columns[column.name] == value
        found |= matches
    return found
