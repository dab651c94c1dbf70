"""`check`."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from popmodel.api.inputs import DataLike, ModelLike, PathName, Values, read_inputs
from popmodel.compiler.validate import validate
from popmodel.data.dataset import Dataset
from popmodel.data.timeline import timeline
from popmodel.model.model import Model
from popmodel.report.page import Part, count
from popmodel.report.shown import Shown, remarks


@dataclass(frozen=True, repr=False, eq=False)
class Check(Shown):
    """A model, and its data unless they were left out, in which no mistake was found."""

    model: Model
    dataset: Dataset | None
    notes: tuple[str, ...]

    @property
    def parameters(self) -> pd.DataFrame:
        """The initial estimates, under the names that `set` and `fix` take."""
        entries = [entry for entry in self.model.parameters.entries if not entry.structural]
        rows = [(e.name, e.nonmem, e.value, e.fixed, e.comment) for e in entries]
        columns = ["name", "nonmem", "initial", "fixed", "comment"]
        return pd.DataFrame(rows, columns=columns).set_index("name")

    def _page(self) -> Iterator[Part]:
        yield [f"{self.model.source.name}: no mistakes found.", self._model(), self._data()]
        yield list(remarks(self.notes, self.model.unused_options))

    def _model(self) -> str:
        fixed, chain = self.parameters["fixed"], self.model.chain
        parts = [
            count(len(fixed), "parameter") + (f" ({fixed.sum()} fixed)" if fixed.any() else "")
        ]
        parts.append(count(len(self.model.parameters.eta_names), "ETA"))
        if chain:
            parts.append(f"{count(len(chain.states), 'hidden state')} ({', '.join(chain.states)})")
        return f"Model: {', '.join(parts)}"

    def _data(self) -> str:
        if not (data := self.dataset):
            return "Data: not checked"
        sizes = f"{count(data.subjects, 'subject')}, {count(data.records, 'record')}"
        return f"Data: {sizes} in {data.name}"


def check(
    model: ModelLike,
    data: DataLike | None = None,
    *,
    no_data: bool = False,
    inits: PathName | None = None,
    set: Values | None = None,
    fix: Values | None = None,
) -> Check:
    """Check a model and its data without compiling. Raises `InputError` with every mistake.

    With `no_data`, only the model's text is checked. The other arguments are those of `fit`.
    """
    inputs = read_inputs(model, data, inits, set, fix, with_header=not no_data)
    if no_data:
        return Check(inputs.model, None, inputs.model_notes)
    if inputs.model.simulation:  # The observations will be replaced, so any value will do.
        timeline(inputs.model, inputs.dataset)
    else:
        validate(inputs.model, inputs.dataset)
    return Check(inputs.model, inputs.dataset, tuple(inputs.notes()))
