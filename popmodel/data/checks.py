"""Whether a dataset's numbers make sense for its model."""

from collections.abc import Iterator

import numpy as np

from popmodel.data.dataset import Dataset
from popmodel.data.dosing import check_dosing
from popmodel.data.problems import each
from popmodel.data.selection import selected
from popmodel.model.diagnostics import Diagnostic
from popmodel.model.model import Model

CODES = {"MDV": (0, 1, 100, 101), "EVID": (0, 1, 2, 3, 4)}


def check(model: Model, dataset: Dataset, events: bool) -> Iterator[Diagnostic]:
    for name in ("MDV", "EVID") if events else ("MDV",):
        if name in dataset.columns:
            yield from _not_among(dataset, name, CODES[name], "is not allowed", f"{name} is one of")
    yield from _unknown_strata(model, dataset)
    yield from _unselected_values(model, dataset)
    if (model.chain or model.kinetics) and "TIME" in dataset.columns:
        yield from _steps_back(dataset, "the compartments" if model.kinetics else "the chain")
    if model.kinetics:
        yield from check_dosing(model.kinetics, dataset)


def _not_among(
    dataset: Dataset, name: str, allowed: tuple[float, ...], cause: str, hint: str
) -> Iterator[Diagnostic]:
    wrong = ~np.isin(dataset.columns[name], allowed)
    listed = ", ".join(f"{value:.15g}" for value in allowed)
    return dataset.problems(wrong, name, lambda value: f"{value:.15g} {cause}", f"{hint} {listed}")


def _unknown_strata(model: Model, dataset: Dataset) -> Iterator[Diagnostic]:
    strata: dict[tuple[str, str], tuple[float, ...]] = {}
    for matrix in model.parameters.matrices:
        if matrix.stratum:
            key = matrix.name, matrix.stratum[0]
            strata[key] = (*strata.get(key, ()), matrix.stratum[1])
    for (name, column), values in strata.items():
        hint = f"add a $PMATRIX {name} for it; there is one for {column} ="
        yield from _not_among(dataset, column, values, f"has no $PMATRIX {name}", hint)


def _unselected_values(model: Model, dataset: Dataset) -> Iterator[Diagnostic]:
    targets = [target for statement in model.observations for target in statement.targets]
    for name in dict.fromkeys(target.column.name for target in targets):
        if name == "DV" and model.y is not None:
            continue
        own = [target for target in targets if target.column.name == name]
        observed = dataset.observable & ~np.isnan(dataset.columns[name])
        selectors = sorted({column.name for target in own for column, _ in target.selectors})
        yield from dataset.problems(
            observed & ~selected(own, dataset),
            name,
            lambda value: f"{value:.15g} is observed, but no ~ statement selects its record",
            f"add a statement for this {' and '.join(selectors)}, or set MDV to 1",
        )


def _steps_back(dataset: Dataset, what: str) -> Iterator[Diagnostic]:
    time = dataset.columns["TIME"]
    return each(
        (time < np.roll(time, 1)) & ~dataset.restarts,
        lambda at: dataset.problem(
            at,
            "TIME",
            f"the time goes back from {time[at - 1]:.15g} to {time[at]:.15g}",
            f"sort each subject's records by TIME, or restart {what} with EVID 3 or 4"
            if dataset.has_id
            else "without an ID column the file is one subject; ID=name in $DATA names that column",
        ),
    )
