"""The checks that can be made without compiling."""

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
    """Also makes those checks at the initial estimates that need only simple arithmetic."""
    inputs = Inputs(model, dataset)
    checks = Likelihood(model, World.of(model, inputs.shape)).checks
    refuse(data_mistakes(checks, inputs, dataset))
    refuse(data_mistakes(checks, inputs, dataset, model.parameters.values))


def data_mistakes(
    checks: Sequence[Check], inputs: Inputs, dataset: Dataset, parameters: Floats | None = None
) -> Iterator[Diagnostic]:
    when = "" if parameters is None else "this is at the initial estimates"
    reported = set()
    for check in checks:
        values = on_columns([check.fails, check.demand.value], inputs, parameters)
        if values and check.span not in reported:
            rows = np.flatnonzero(values[0])
            reported.update([check.span] * bool(len(rows)))
            records = inputs.timeline.record[rows]
            yield from complain(check, dataset, records, values[1][rows], when)


def on_columns(
    roots: Sequence[Node], inputs: Inputs, parameters: Floats | None = None
) -> list[Floats] | None:
    """Constant folding on whole columns. None if that is not enough to know the roots."""
    nodes = ancestors(roots, arguments)
    known = (*FOLDS, "constant", "column", "covariate", *["parameter"] * (parameters is not None))
    if any(node.op not in known for node in nodes):
        return None
    values: dict[Node, Floats] = {}
    with np.errstate(all="ignore"):
        for node in nodes:
            if node.args:
                value = FOLDS[node.op](*(values[arg] for arg in node.args))
            elif parameters is not None and node.op == "parameter":
                value = parameters[node.data]
            else:
                value = node.data if node.op == "constant" else inputs.column(node.data)
            values[node] = np.asarray(value, dtype=float)
    return [np.broadcast_to(values[root], inputs.starts[-1]) for root in roots]
