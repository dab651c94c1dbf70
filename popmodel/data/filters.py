"""`RECORDS=`, `IGNORE=(...)` and `ACCEPT=(...)`."""

import operator
from collections.abc import Iterator

import numpy as np
import pandas as pd

from popmodel.data.cells import NULLS, Notation, converted
from popmodel.data.records import Records
from popmodel.model.arrays import Bools
from popmodel.model.data_spec import Filter
from popmodel.model.diagnostics import Diagnostic, refuse

_COMPARISONS = {
    "EQN": operator.eq,
    "NEN": operator.ne,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
}


def kept(records: Records) -> Records:
    """The records that `$DATA` keeps. Only a row whose fate is in doubt can be an error."""
    spec = records.spec
    if spec.records == "ID":
        records = records.only(slice(records.subjects().starts[1]))
    elif spec.records is not None:
        records = records.only(slice(spec.records))
    matched = np.zeros(len(records.rows), dtype=bool)
    undecided: dict[str, Bools] = {}
    for condition in spec.filters:
        name = condition.column
        true, unknown = _holds(condition, records.written(name), records.notation(name))
        matched |= true
        undecided[name] = unknown | undecided.get(name, False)
    keep = matched if spec.accept and spec.filters else ~matched
    refuse(_misread_rows(records, keep))
    refuse(
        problem
        for name, unknown in undecided.items()
        for problem in records.unreadable(unknown & ~matched, name)
    )
    return records.only(keep)


def _misread_rows(records: Records, keep: Bools) -> Iterator[Diagnostic]:
    """A misread field matters if it shifts a column that is used, or one that is filtered on."""
    named = records.named
    filtered = [named.positions[condition.column] for condition in records.spec.filters]
    last = max((*filtered, *(named.positions[name] for name in named.used)), default=0)
    reach = np.full(len(named.sheet.lines), -2)
    reach[records.rows] = np.where(keep, last, min(filtered, default=0) - 1)
    for misread in named.misreads:
        yield from misread.problems(named.sheet, reach)


def _holds(condition: Filter, cells: pd.Series, notation: Notation) -> tuple[Bools, Bools]:
    """Where a condition holds, and where text keeps it from being decided."""
    if condition.operator in ("EQ", "NE"):
        equal = _equal(cells, condition.value, notation)
        return equal == (condition.operator == "EQ"), np.zeros(len(cells), dtype=bool)
    limit = Notation(fortran=True).number(condition.value)
    values = notation.numbers(cells)
    if notation.missing == NULLS:
        values = np.where(np.isnan(values), 0, values)
    undecided = np.isinf(values)
    return _COMPARISONS[condition.operator](values, limit) & ~undecided, undecided


def _equal(cells: pd.Series, value: str, notation: Notation) -> Bools:
    """NM-TRAN compares text. Elsewhere the spelling is an accident of how the file was saved."""
    if notation.fortran and cells.dtype.kind == "O":
        return converted(cells, lambda text: (text or ".") == (value or ".")) > 0
    wanted = Notation().identity(value)
    return converted(cells, lambda text: notation.identity(text) == wanted) > 0
