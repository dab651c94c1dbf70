"""A fit's folder back to a `Fit`."""

from dataclasses import MISSING, fields
from math import nan
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from popmodel.report.summary import Summary
from popmodel.results import tables
from popmodel.results.csv_text import read_csv
from popmodel.results.document import document_path, read_document, reading
from popmodel.results.draws import INDEX
from popmodel.results.fit import Fit
from popmodel.results.frames import COLUMNS, from_objects
from popmodel.results.provenance import read_provenance


def load(folder: str | PathLike[str]) -> Fit:
    """Open the results that `fit` or `Fit.save` wrote."""
    path = document_path(Path(folder).expanduser())
    document = read_document(path, "fit")
    with reading(path):
        return _fit(document, path.parent.absolute())


def _fit(document: dict[str, Any], folder: Path) -> Fit:
    def text(name: str) -> str:
        return (folder / name).read_text(encoding="utf-8-sig")

    # Names only, so that an edited list cannot make `save` write outside its folder.
    files = {Path(name).name: text(Path(name).name) for name in document["files"]}
    layouts = document["tables"].items()
    # A folder from before a figure was added has its default.
    defaults = {
        field.name: field.default for field in fields(Summary) if field.default is not MISSING
    }
    document = {"priors": [], "checks": [], **defaults, **document}
    return Fit(
        **{field.name: _value(field.name, field.type, document) for field in fields(Summary)},
        covariance=document["covariance"] and _covariance(**document["covariance"]),
        individuals=read_csv(text(tables.INDIVIDUALS)),
        states=read_csv(text(tables.STATES), ["STATE"]) if document["hidden_states"] else None,
        history=read_csv(text(tables.HISTORY), ["STEP", "ITERATION"]),
        draws=read_csv(text(tables.DRAWS), INDEX) if document["chains"] else None,
        tables={name: tables.read_table(files[name], **layout) for name, layout in layouts},
        files=files,
        provenance=read_provenance(document, text(Path(document["model"]["copy"]).name)),
        folder=folder,
    )


def _value(name: str, kind: object, document: dict[str, Any]) -> Any:
    value = document[name]
    if name in COLUMNS:
        return from_objects(name, value)
    if isinstance(value, list):
        return tuple(nan if item is None else item for item in value)
    return nan if value is None and kind is float else value


def _covariance(names: list[str], matrix: list[list[float | None]]) -> pd.DataFrame:
    values = np.array(matrix, dtype=float).reshape(len(names), len(names))
    return pd.DataFrame(values, names, names)
