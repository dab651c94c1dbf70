"""The kinds of record that a chain tells apart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from popmodel.compiler.graph import Node
from popmodel.data.dataset import Dataset
from popmodel.data.visits import record_times
from popmodel.model.arrays import Bools
from popmodel.translation.formulas import number
from popmodel.translation.lifting.code import LAYOUT, Code

_MOST_KINDS = 8


class Rows(NamedTuple):
    """Among the records that observe a chain."""

    all: Bools
    opens: Bools  # The first of a visit.
    early: Bools  # Those of a subject's first visit.

    @classmethod
    def of(cls, dataset: Dataset, rows: Bools) -> "Rows":
        time, subject = record_times(dataset)[rows], dataset.subject_of[rows]
        first = np.diff(subject, prepend=-1) != 0
        opens, early = rows.copy(), rows.copy()
        opens[rows] = first | (time != np.roll(time, 1))
        visit = np.cumsum(opens[rows])
        early[rows] = np.isin(visit, visit[first])
        return cls(rows, opens, early)


def first_records(dataset: Dataset) -> Bools:
    return np.isin(np.arange(dataset.records), dataset.starts)


def selections(code: Code, rows: Bools) -> Iterator[dict[str, Bools]]:
    """Each way to name exactly these observations: all at once, or by the values of a column."""
    others = code.dataset.observable & ~rows
    if not others.any():
        yield {"": rows}
    for column, values in selector_columns(code, rows):
        own = code.on_data(column)
        if not np.isin(own[others], values).any():
            yield {f"[{column.data.key}={number(x)}]": rows & (own == x) for x in values}


def selector_columns(code: Code, rows: Bools) -> Iterator[tuple[Node, list[float]]]:
    """The columns that the code tests, and that have only a few values on these rows."""
    for column in code.tested_columns():
        values = np.unique(code.on_data(column)[rows]).tolist()
        if column.data.key not in {*LAYOUT, "DV"} and len(values) <= _MOST_KINDS:
            yield column, values
