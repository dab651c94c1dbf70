"""The result of `fit`, and how it is saved."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from popmodel.report.estimates import fit_page
from popmodel.report.page import Part
from popmodel.report.shown import Shown
from popmodel.report.summary import Summary
from popmodel.results import tables
from popmodel.results.csv_text import csv_text
from popmodel.results.document import document_text
from popmodel.results.draws import for_arviz
from popmodel.results.folder import RESULTS, Folder, Out, claim
from popmodel.results.frames import COLUMNS, to_objects
from popmodel.results.provenance import Provenance
from popmodel.results.uncertainty import correlation_matrix


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Fit(Summary, Shown):
    """A fitted model: its figures, and DataFrames of estimates, subjects and hidden states."""

    covariance: pd.DataFrame | None
    individuals: pd.DataFrame
    states: pd.DataFrame | None
    history: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    files: dict[str, str]  # The text of each file in one of NONMEM's formats.
    provenance: Provenance
    draws: pd.DataFrame | None = None
    folder: Path | None = None

    @property
    def estimates(self) -> "pd.Series[float]":
        return self.parameters["estimate"]

    @property
    def estimate_correlations(self) -> pd.DataFrame | None:
        if self.covariance is None:
            return None
        names = self.covariance.index
        return pd.DataFrame(correlation_matrix(self.covariance.to_numpy()), names, names)

    def to_arviz(self) -> Any:
        """A Gibbs fit's draws as ArviZ holds them, with a variable for each column of `draws`."""
        return for_arviz(self.draws)

    def save(self, out: Out = True) -> Path:
        """Write the result files to a new or empty folder, by default the next numbered one."""
        with claim(out, f"{self.provenance.stem}_fit") as folder:
            write_fit(self, folder)
        return folder.path

    def _page(self) -> Iterable[Part]:
        return fit_page(self)


def write_fit(fit: Fit, folder: Folder) -> None:
    fit.provenance.copy_model(folder)
    folder.append(tables.SUMMARY, f"{fit}\n")
    folder.append(tables.INDIVIDUALS, csv_text(fit.individuals))
    folder.append(tables.HISTORY, csv_text(fit.history))
    if fit.states is not None:
        # Twelve digits format three times as fast as seventeen, and this file is the large one.
        folder.append(tables.STATES, csv_text(fit.states, "%.12g"))
    if fit.draws is not None:
        folder.append(tables.DRAWS, csv_text(fit.draws, "%.12g"))
    for name, text in fit.files.items():
        folder.append(name, text)
    folder.append(RESULTS, document_text("fit", _document(fit)))


def _document(fit: Fit) -> dict[str, object]:
    document = {field.name: getattr(fit, field.name) for field in fields(Summary)}
    document |= {table: to_objects(document[table]) for table in COLUMNS}
    document["covariance"] = None
    if fit.covariance is not None:
        matrix = fit.covariance.to_numpy().tolist()
        document["covariance"] = {"names": list(fit.covariance.index), "matrix": matrix}
    document["hidden_states"] = fit.states is not None
    document["files"] = list(fit.files)
    document["tables"] = {name: tables.table_layout(frame) for name, frame in fit.tables.items()}
    return document | fit.provenance.document()
