"""NONMEM's tables in place of an `mcmp`'s own fits and strata."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.nonmem import layout
from popmodel.results.document import reading


class Objectives(NamedTuple):
    path: Path
    ids: tuple[str, ...]
    values: Floats


def individual_objectives(path: Path) -> Objectives:
    """The IDs and the last column of a `.phi` file's last table."""
    with reading(path):
        table = _table(path)
        if table.names[:2] != ["SUBJECT_NO", "ID"]:
            raise ValueError("it has no SUBJECT_NO and ID columns, as a .phi file has")
        values = np.array([layout.number(row[-1]) for row in table.rows])
        if not np.isfinite(values).all():
            raise ValueError("a subject's objective function is not a number")
    return Objectives(path, tuple(row[1] for row in table.rows), values)


def strata_column(path: Path, name: str) -> Floats:
    """A column of a table that has a row for each subject, as FIRSTONLY gives."""
    with reading(path):
        table = _table(path)
        if name.upper() not in table.names:
            hint = f"it has {', '.join(table.names)}"
            raise InputError(Diagnostic(str(path), f"this table has no column {name}", hint))
        at = table.names.index(name.upper())
        return np.array([layout.number(row[at]) for row in table.rows])


def _table(path: Path) -> layout.Fields:
    """One table, however often its title and labels are repeated down the pages."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    titles = [line for line in text.splitlines() if line.startswith(layout.TITLE)]
    if titles and "SUBJECT_NO" not in text:
        text = text[text.find(titles[-1]) :].replace(titles[-1], "")
    table = layout.last_table(text)
    if not (rows := [row for row in table.rows if row != table.names]):
        raise ValueError("it has no rows")
    return layout.Fields(table.names, rows)
