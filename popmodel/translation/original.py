"""The model that is being translated, with the records that its translations are proved on."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from popmodel.data.dataset import Dataset
from popmodel.data.read import header, read
from popmodel.language.parse import parse
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Model
from popmodel.translation.generated import candidates
from popmodel.translation.proof import Proof, Prover, engine_of


@dataclass(frozen=True)
class Result:
    text: str
    proof: Proof
    changes: list[str]
    notes: list[str] = field(default_factory=list)
    data: str | None = None  # The text of a new data file, if the layout had to change.


class Original:
    def __init__(self, model: Model, data: Path | pd.DataFrame | None) -> None:
        """`data` replaces the file of `$DATA`. With neither, records are generated."""
        self.model, self.folder = model, model.path.parent if model.path else Path()
        self.data = data_file(model) if data is None else data
        self.generated = self.data is None
        if self.generated:
            self._generate()
        self.dataset = self.read(model)
        self.prover = Prover(model, self.dataset)

    def parse(self, text: str) -> Model:
        """Another version of the model, as if it stood in the same folder."""
        return parse(
            text,
            name="the translation",
            path=self.model.path,
            columns=lambda spec: header(spec, self.folder, self.data),
        )

    def read(self, model: Model) -> Dataset:
        if self.generated:
            spec = replace(model.data, filters=(), records=None, translations=(), renames=())
            model = replace(model, data=spec)
        return read(model, self.data)

    def _generate(self) -> None:
        for frame in candidates(self.model):
            self.data = frame
            with suppress(InputError):
                engine = engine_of(self.model, self.read(self.model))
                values = self.model.parameters.values
                if np.isfinite(engine.log_likelihoods(values, engine.zero_etas())).all():
                    return
        message = "there are no data, and the model gives generated records no likelihood"
        where = self.model.data.span or self.model.source.name
        raise InputError(Diagnostic(where, message, "give the data, or a sample, with --data"))


def data_file(model: Model) -> Path | None:
    """The file of `$DATA`, if it is there."""
    folder = model.path.parent if model.path else Path()
    path = folder / (model.data.path or "").replace("\\", "/")
    return path if path.is_file() else None


def cause_of(error: Exception) -> str:
    return error.diagnostics[0].message if isinstance(error, InputError) else str(error)
