"""The corpus's manifest, and NONMEM's own result files."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

import popmodel
from popmodel.language.parse import load
from popmodel.model.model import Model
from popmodel.nonmem import layout

Result: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Case:
    folder: Path
    entry: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.entry[key]

    @property
    def classical(self) -> bool:
        return self["method"].removesuffix("-I") in ("FO", "FOCE", "LAPLACE")

    @property
    def evaluated_only(self) -> bool:
        return any(note.startswith("Evaluation only") for note in self["notes"])

    def file(self, kind: str) -> Path | None:
        return self.folder / self["results"][kind] if kind in self["results"] else None

    @property
    def tables(self) -> list[Path]:
        return [self.folder / path for path in self["results"].get("tables", ())]

    def model(self, tables: bool = False) -> Model:
        model = load(self.folder / self["model"])
        return model if tables else replace(model, tables=())

    def fit(self, model: Model, **options: Any) -> popmodel.Fit:
        return popmodel.fit(model, self.folder / self["data"], threads=1, quiet=True, **options)


def cases(shared: Path, kind: str) -> dict[str, Case]:
    """Those that the manifest lists as "solved", "predictions" or "syntax", by name."""
    folder = shared / "corpus" / "nonmem"
    entries = json.loads((folder / "manifest.json").read_text())[kind]
    return {x.get("case", Path(x["model"]).name): Case(folder, x) for x in entries}


def last_table(path: Path) -> pd.DataFrame:
    """Of an `.ext` or `.phi` file."""
    table = layout.last_table(path.read_text())
    return _frame(table.names, table.rows)


def whole_table(path: Path) -> pd.DataFrame:
    """A `$TABLE` file, whose header may repeat."""
    lines = (line for line in path.read_text().splitlines() if not line.startswith(layout.TITLE))
    names, *rows = map(layout.fields, lines)
    return _frame(names, [row for row in rows if row and row != names])


def _frame(names: list[str], rows: list[list[str]]) -> pd.DataFrame:
    numbers = np.array([[layout.number(cell) for cell in row] for row in rows])
    return pd.DataFrame(numbers, columns=[name.upper() for name in names])
