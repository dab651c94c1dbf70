"""The checks that involve the data alone, made without compiling."""

from collections.abc import Iterator, Sequence

import numpy as np

from popmodel.compiler.complaints import complain
from popmodel.compiler.graph import FOLDS, Node, ancestors, arguments
from popmodel.compiler.inputs import Inputs
from popmodel.compiler.likelihood import Likelihood
from popmodel.compiler.scope import Check, World
from popmodel.data.dataset import Dataset
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.model import Model


def validate(model: Model, dataset: Dataset) -> None:
    inputs = Inputs(model, dataset)
    refuse(data_mistakes(Likelihood(model, World.of(model, inputs.shape)).checks, inputs, dataset))


def data_mistakes(
    checks: Sequence[Check], inputs: Inputs, dataset: Dataset
) -> Iterator[Diagnostic]:
    reported = set()
    for check in checks:
        values = on_columns([check.fails, check.demand.value], inputs)
        if values and check.span not in reported:
            rows = np.flatnonzero(values[0])
            reported.update([check.span] * bool(len(rows)))
            yield from complain(check, dataset, inputs.timeline.record[rows], values[1][rows])


def on_columns(roots: Sequence[Node], inputs: Inputs) -> list[Floats] | None:
    """Constant folding on whole columns. None if that is not enough to know the roots."""
    nodes = ancestors(roots, arguments)
    if any(node.op not in (*FOLDS, "constant", "column", "covariate") for node in nodes):
        return None
    values: dict[Node, Floats] = {}
    with np.errstate(all="ignore"):
        for node in nodes:
            if node.args:
                value = FOLDS[node.op](*(values[arg] for arg in node.args))
            else:
                value = node.data if node.op == "constant" else inputs.column(node.data)
            values[node] = np.asarray(value, dtype=float)
    return [np.broadcast_to(values[root], inputs.starts[-1]) for root in roots]
