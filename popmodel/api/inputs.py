"""A model with its overrides and its data: what every command starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from popmodel.api.inits import Inits, read_inits
from popmodel.data.dataset import Dataset
from popmodel.data.read import header, read
from popmodel.language.parse import load, parse
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Model
from popmodel.model.overrides import override
from popmodel.results.provenance import Provenance, stem_of, versions
from popmodel.results.tables import renamed_tables

PathName: TypeAlias = str | PathLike[str]
ModelLike: TypeAlias = PathName | Model  # A string of several lines is the model's text.
DataLike: TypeAlias = PathName | pd.DataFrame
Values: TypeAlias = Mapping[str, float]


@dataclass(frozen=True)
class Inputs:
    model: Model  # With the overrides applied.
    data: Path | pd.DataFrame | None  # In place of `$DATA`.
    inits: Inits | None
    set: dict[str, float]
    fix: dict[str, float]
    model_notes: tuple[str, ...]

    @cached_property
    def dataset(self) -> Dataset:
        return read(self.model, self.data)

    def notes(self) -> list[str]:
        """What the user might not expect about the model and its data."""
        if self.dataset.subjects > 1:
            return list(self.model_notes)
        cause = "The data have one ID" if self.dataset.has_id else "The data have no ID column"
        return [f"{cause}, so all the records belong to one subject.", *self.model_notes]

    def provenance(self) -> Provenance:
        model, dataset = self.model, self.dataset
        return Provenance(
            model_text=model.source.text,
            stem=stem_of(model),
            model={"name": model.source.name, "path": _absolute(model.path)},
            data={"name": dataset.name, "path": self._data_path(), "sha256": dataset.digest},
            overrides={
                "inits": _absolute(self.inits.path if self.inits else None),
                "set": self.set,
                "fix": self.fix,
            },
            versions=versions(),
        )

    def _data_path(self) -> str | None:
        if self.data is not None:
            return _absolute(self.data if isinstance(self.data, Path) else None)
        folder = self.model.path.parent if self.model.path else Path()
        return _absolute(folder / (self.model.data.path or "").replace("\\", "/"))


def read_inputs(
    model: ModelLike,
    data: DataLike | None = None,
    inits: PathName | None = None,
    set: Values | None = None,
    fix: Values | None = None,
    *,
    estimating: bool = True,
    with_header: bool = True,
) -> Inputs:
    """Read and check the model. The data's records are read when they are first needed.

    Unless `estimating`, the values of `inits` are taken even where they lie on a bound.
    """
    source = data if data is None or isinstance(data, pd.DataFrame) else _path("data", data)
    parsed = _model(model, source, with_header)
    earlier = None if inits is None else read_inits(_path("inits", inits))
    parameters, notes = parsed.parameters, list[str]()
    if earlier:
        parameters, notes = earlier.parameters(parameters, estimating)
    set, fix = ({} if values is None else dict(values) for values in (set, fix))
    parsed = replace(parsed, parameters=override(parameters, set, fix))
    set, fix = ({name: float(values[name]) for name in values} for values in (set, fix))
    return Inputs(
        parsed, source, earlier, set, fix, (*parsed.notes, *notes, *renamed_tables(parsed))
    )


def _model(model: ModelLike, data: Path | pd.DataFrame | None, with_header: bool) -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, str) and "\n" in model:
        columns = (lambda spec: header(spec, Path(), data)) if with_header else None
        return parse(model, columns=columns)
    path = _path("model", model)
    return load(
        path, columns=(lambda spec: header(spec, path.parent, data)) if with_header else None
    )


def _path(argument: str, given: object) -> Path:
    if not isinstance(given, str | PathLike):
        raise InputError(Diagnostic(argument, f"this cannot be a {type(given).__name__}"))
    return Path(given).expanduser()


def _absolute(path: Path | None) -> str | None:
    return str(path.resolve()) if path else None
