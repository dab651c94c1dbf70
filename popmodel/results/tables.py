"""`$TABLE` files in a result folder."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from popmodel.model.model import Model, Table
from popmodel.nonmem.table import table_cells, table_text
from popmodel.results.csv_text import as_text, read_ids
from popmodel.results.folder import RESULTS, UNFINISHED
from popmodel.results.nonmem_files import SUFFIXES
from popmodel.results.provenance import stem_of

SUMMARY = "summary.txt"
INDIVIDUALS = "individuals.csv"
STATES = "states.csv"
HISTORY = "history.csv"
DRAWS = "draws.csv"
SIMULATED = "simulated.csv"
_RESERVED = (RESULTS, UNFINISHED, SUMMARY, INDIVIDUALS, STATES, HISTORY, DRAWS, SIMULATED)


@dataclass(frozen=True)
class TableFile:
    name: str
    number: int
    table: Table

    def text(self, frame: pd.DataFrame) -> str:
        safe = frame.copy(deep=False)
        for k, (_, column) in enumerate(frame.items()):
            if not pd.api.types.is_numeric_dtype(column):
                safe.isetitem(k, column.map(as_text).to_numpy())
        return table_text(self.table, self.number, safe)


Tables: TypeAlias = list[tuple[TableFile, pd.DataFrame]]


def table_files(model: Model) -> list[TableFile]:
    """Each table under a name inside the result folder that nothing else there has."""
    # Some file systems ignore letter case.
    taken = {*_RESERVED, *(stem_of(model).lower() + suffix for suffix in (".mod", *SUFFIXES))}
    files = []
    for number, table in enumerate(model.tables, 1):
        name = re.split(r"[/\\:]", table.file or "")[-1].rstrip(". ") or f"table{number}.tab"
        while name.lower() in taken:
            name = f"table{number}_{name}"
        taken.add(name.lower())
        files.append(TableFile(name, number, table))
    return files


def renamed_tables(model: Model) -> Iterator[str]:
    for file in table_files(model):
        if file.table.file not in (None, file.name):
            yield f"The table FILE={file.table.file} is written as {file.name}, with the results."


def table_layout(frame: pd.DataFrame) -> dict[str, list[str]]:
    """What `read_table` needs to know, since a table's file may have no header."""
    identifiers = [str(name) for name, column in frame.items() if column.dtype != float]
    return {"columns": list(frame.columns), "identifiers": identifiers}


def read_table(text: str, columns: list[str], identifiers: list[str]) -> pd.DataFrame:
    cells = np.array(table_cells(text, columns), dtype=object).reshape(-1, len(columns))
    values = {
        k: read_ids(map(_plain, cells[:, k])) if name in identifiers else cells[:, k].astype(float)
        for k, name in enumerate(columns)
    }
    return pd.DataFrame(values).set_axis(columns, axis="columns")


def _plain(identifier: str) -> str:
    """An ID that was written like the table's numbers, as a whole number again."""
    formatted = re.fullmatch(r"\d+\.\d*E\+\d\d|\d+\.0*", identifier)
    return f"{float(identifier):.0f}" if formatted else identifier
